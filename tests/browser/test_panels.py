"""Controls and cells on a real page: following Python's, and publishing a store's own."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from support.docs import examples
from support.processes import Locum
from support.servers import STRICT_POLICY, FileServer

# It never forgets an evaluation, and so shows whichever one ended last.
STORE = """
    await import("./locum/presence.js");
    window.controls = await import("./locum/controls.js");
    const { actorOf } = await import("./locum/components.js");
    window.session = await runtime.session();
    const presence = Object.assign(document.createElement("locum-presence"), { session });
    document.body.replaceChildren(presence);
    const listeners = new Set();
    window.store = {
        dataset: "none", gain: 1, actors: [],
        mean: { state: "ready", inputs: { dataset: "none" }, value: 0 },
        change(values) {
            Object.assign(store, values);
            for (const listener of listeners) listener();
        },
        finish: (dataset, value) =>
            store.change({ mean: { state: "ready", inputs: { dataset }, value } }),
    };
    window.withdraw = controls.registerPanel({
        id: "lab",
        controls: {
            dataset: { type: "choice", options: ["none", "A", "B"], get: () => store.dataset },
            gain: { type: "number", min: 0, max: 2, step: 0.5, get: () => store.gain },
        },
        cells: { mean: { inputs: ["dataset"], get: () => store.mean } },
        set(values, { actor }) {
            store.actors.push(actorOf(actor).run ?? "user");
            store.change(values);
            window.onWritten?.();
        },
        subscribe: (listener) => (listeners.add(listener), () => listeners.delete(listener)),
    });
    // Resolves once the write is made, while its wait goes on.
    window.begin = (values, options = { observe: ["mean"] }) => new Promise((resolve) => {
        window.onWritten = () => setTimeout(resolve);
        window.run = session.call("lab_set", { values, ...options });
    });
    window.output = async () => (await run.result).output ?? (await run.result).error;
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("panels")) as locum:
        built = locum.build(locum.write("app.py", examples("docs/controls.md", "python")[0]))
    (built / "index.html").write_text("<!doctype html><title>Panels</title>")
    return built


@pytest.fixture(scope="module")
def running(browser, site, tab_type):
    with FileServer(site, policy=STRICT_POLICY) as server, browser.new_context() as context:
        yield tab_type(context.new_page(), server.url).start()


@pytest.fixture
def tab(running):
    running(STORE)
    yield running
    running("withdraw(); await session.close();")


def test_a_stores_write_is_snapped_attributed_observed_and_undone(tab):
    tab("await begin({ dataset: 'A', gain: 1.4 }); store.finish('A', 11);")
    reading = tab("return output();")
    assert (reading["outcome"], reading["results"]) == ("ready", {"mean": 11})
    assert reading["receipts"]["gain"] == {"requested": 1.4, "accepted": 1.5, "changed": True}
    assert tab("return store.actors[0] === run.id;")
    assert tab("return [(await session.undo()).outcome, store.dataset, store.gain];") == [
        *("undone", "none", 1)
    ]
    refused = tab("return (await session.call('lab_set', { values: { gain: '2' } }).result).error;")
    assert "takes a finite number" in refused


def test_undo_goes_past_a_control_that_was_set_since(tab):
    tab("""const write = (values) => ({ tool: "lab_set", arguments: { values } });
        await session.perform([write({ dataset: "A" }), write({ gain: 2 })]).result;
        store.change({ gain: 0.5 });""")
    assert tab("return [(await session.undo()).outcome, store.dataset, store.gain];") == [
        *("partial", "none", 0.5)
    ]


def test_a_write_that_the_store_does_not_take_back_is_not_reported_as_undone(tab):
    tab("await session.call('lab_set', { values: { gain: 2 } }).result; store.change = () => {};")
    assert tab("return [(await session.undo()).outcome, store.gain];") == ["partial", 2]


@pytest.mark.parametrize(
    "meanwhile",
    [
        "store.change({ dataset: 'B' }); store.finish('B', 22);",
        "store.change({ dataset: 'B' }); store.finish('B', 22); store.change({ dataset: 'A' });",
    ],
)
def test_a_stores_dataset_b_is_never_the_result_for_a_and_undo_keeps_it(tab, meanwhile):
    reading = tab(f"await begin({{ dataset: 'A' }}); {meanwhile} return output();")
    assert reading["outcome"] == "superseded" and "results" not in reading
    assert tab("return (await session.undo()).outcome;") == "partial"
    assert tab("return store.dataset;") == reading["controls"]["dataset"] != "none"


def test_a_stores_late_value_for_other_inputs_is_only_the_last_good_one(tab):
    tab("await begin({ dataset: 'A' }); store.finish('B', 22);")
    cells = tab("return (await session.call('lab_read').result).output.cells;")
    earlier = {"value": 22, "inputs": {"dataset": "B"}}
    assert cells == {"mean": {"state": "running", "last_good_for_earlier_inputs": earlier}}
    tab("store.change({ mean: { state: 'failed', inputs: { dataset: 'A' }, error: 'No.' } });")
    assert tab("return [(await output()).errors, store.dataset];") == [{"mean": "No."}, "A"]


def test_the_wait_ends_if_the_panel_leaves_or_a_cell_does_not_name_its_inputs(tab):
    tab("await begin({ dataset: 'A' }); store.change({ mean: { state: 'ready', value: 5 } });")
    assert "the `inputs` that it is for" in tab("return output();")
    tab("store.finish('none', 0); await begin({ dataset: 'B' }); withdraw();")
    assert "no longer on the page" in tab("return output();")


def test_a_drag_logs_nothing_is_never_pulled_back_and_ends_at_the_newest_value(tab):
    seen = tab("""
        const loan = await controls.followPanel(session, "loan");
        const showing = (test) => new Promise((done) => loan.subscribe(() => test() && done()));
        await showing(() => loan.cells.debt.state === "ready");
        const seen = { events: 0, rates: [], states: [] };
        session.subscribe(() => seen.events++);
        loan.subscribe(({ controls, cells }) => {
            seen.rates.push(controls.rate);
            seen.states.push(cells.debt);
        });
        let last;
        for (let pixel = 0; pixel <= 400; pixel++) {
            last = loan.set({ rate: 3 + Math.floor(pixel / 50) / 4 });
            if (pixel % 10 === 0) await new Promise((resolve) => setTimeout(resolve));
        }
        await last;
        await showing(() => loan.cells.debt.state === "ready");
        return { ...seen, refusal: await failure(loan.set({ rate: "high" })), now: loan.controls };
    """)
    assert seen["events"] == 0 and seen["rates"] == sorted(seen["rates"])
    assert (seen["states"][-1]["value"], seen["now"]) == (1629, {"rate": 5, "years": 10})
    running = [state for state in seen["states"] if state["state"] == "running"]
    assert any("progress" in state for state in running)
    assert all("value" not in state and state["last_good"]["value"] >= 1344 for state in running)
    assert "takes a finite number" in seen["refusal"]


def test_the_controls_outlast_a_restart_and_following_ends_with_the_session(tab):
    assert tab("""
        await session.close();
        const stored = await runtime.session({ id: "kept" });
        const loan = await controls.followPanel(stored, "loan");
        const showing = (test) => new Promise((done) => loan.subscribe(() => test() && done()));
        await loan.set({ rate: 5 });
        // This write reaches the new Worker before the view has heard from it.
        await Promise.all([runtime.restart(), loan.set({ years: 1 })]);
        await loan.set({});
        await showing(() => loan.controls.years !== 1 || loan.cells.debt.value === 1050);
        await stored.close();
        await showing(() => loan.ended);
        return loan.controls;
    """) == {"rate": 5, "years": 1}


def test_the_examples_in_the_docs_run(site, page):
    subprocess.run([sys.executable, site.parent / "app.py"], check=True)
    with FileServer(site) as server:
        for script, shown in zip(examples("docs/controls.md", "js"), ("1344", "144"), strict=True):
            (site / "example.html").write_text(f'<script type="module">{script}</script>')
            page.goto(f"{server.url}example.html?{shown}")
            expect(page.locator("body")).to_contain_text(f"It is {shown}.", timeout=60_000)
