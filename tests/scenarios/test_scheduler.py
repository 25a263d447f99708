"""Which calls overlap, and that each gets exactly one result."""

import asyncio
import re

from kit import (
    Gate,
    Workshop,
    advance,
    logged,
    requests,
    results,
    roles,
    scripted,
    settle,
    started,
    statuses,
    told,
    use,
)
from locum import Context, ModelError, ToolCall, ToolError, call, tool


async def test_parallel_calls_overlap():
    shop = Workshop()

    def add(request):
        first, second = (int(result.text) for result in request.messages[-2:])
        return f"{first} + {second} = {first + second}"

    run = await started(shop.session([use("shared", "a"), use("shared", "b")], add))
    assert shop.running == ["a", "b"]
    await shop.finish("b", 22)
    await shop.finish("a", 19)
    assert (await run).text == "19 + 22 = 41"


async def test_tools_are_exclusive_by_default_even_reads():
    shop = Workshop()
    await started(shop.session([use("alone", "a"), use("alone", "b")]))
    assert shop.running == ["a"]
    await shop.finish("a")
    assert shop.running == ["b"]


async def test_an_exclusive_call_waits_for_all_before_it_and_is_never_overtaken():
    shop = Workshop()
    calls = [use("shared", "a"), use("shared", "b"), use("alone", "x"), use("shared", "c")]
    await started(shop.session([*calls, use("shared", "d")]))
    for finished, then_running in [("b", ["a"]), ("a", ["x"]), ("x", ["c", "d"])]:
        await shop.finish(finished)
        assert shop.running == then_running


async def test_a_cancelled_admission_frees_nobody_elses_place():
    shop = Workshop()
    session = shop.session([use("alone", "x"), use("alone", "y"), use("shared", "a")], "Done.")
    run = await started(session)
    run.cancel_call("y")
    await settle()
    assert shop.running == ["x"]
    await shop.finish("x")
    await shop.finish("a")
    assert shop.began == ["x", "a"]
    assert statuses(session) == {"x": "succeeded", "y": "skipped", "a": "succeeded"}


async def test_completion_is_announced_at_once_and_stored_in_call_order():
    shop = Workshop()
    session = shop.session([use("shared", name) for name in "abc"], "Done.")
    await started(session)
    await shop.finish("c")
    assert list(statuses(session)) == ["c"]
    await shop.finish("b")
    await shop.finish("a")
    assert list(told(session).items()) == [("a", "A"), ("b", "B"), ("c", "C")]


async def test_every_kind_of_failure_is_one_result_and_spares_the_siblings():
    shop = Workshop()
    session = shop.session(
        [
            use("shared", "raises"),
            use("nonesuch", "unknown"),
            ToolCall("bad_json", "shared", '{"name": '),
            ToolCall("not_object", "shared", "[1]"),
            ToolCall("wrong_type", "shared", '{"name": 7}'),
            use("shared", "extra", colour="red"),
            use("shared", "refuses"),
            use("shared", "fine"),
        ],
        "Done.",
    )
    run = await started(session)
    await shop.finish("raises", ZeroDivisionError("no crates"))
    await shop.finish("refuses", ToolError("Ask for a smaller one."))
    await shop.finish("fine")
    assert (await run).outcome == "completed"
    texts = told(session)
    assert texts["raises"] == "ZeroDivisionError: no crates"
    assert "no tool named 'nonesuch'. Available tools: shared, alone" in texts["unknown"]
    assert "Invalid JSON" in texts["bad_json"]
    assert "should be an object" in texts["not_object"]
    assert "name: Input should be a valid string" in texts["wrong_type"]
    assert "colour: Extra inputs are not permitted" in texts["extra"]
    assert (texts["refuses"], texts["fine"]) == ("Ask for a smaller one.", "FINE")
    assert [result.is_error for result in results(session)] == [True] * 7 + [False]
    assert shop.began == ["raises", "refuses", "fine"]


async def test_a_siblings_crash_leaves_a_waiting_call_its_place():
    shop = Workshop()
    session = shop.session([use("shared", "b"), use("alone", "a")], "Done.")
    await started(session)
    await shop.finish("b", RuntimeError("crash"))
    await shop.finish("a")
    assert statuses(session) == {"b": "failed", "a": "succeeded"}


async def test_a_tool_that_exits_or_cancels_itself_still_gets_a_result():
    shop = Workshop()
    session = shop.session([use("shared", "exits"), use("shared", "cancels")], "Done.")
    run = await started(session)
    await shop.finish("exits", SystemExit(2))
    await shop.finish("cancels", asyncio.CancelledError())
    assert (await run).outcome == "completed"
    assert statuses(session) == {"exits": "failed", "cancels": "failed"}


async def test_a_timeout_is_a_result_and_the_next_call_runs():
    shop = Workshop()
    session = shop.session([use("timed", "slow"), use("alone", "next")])
    await started(session)
    await advance(9)
    assert statuses(session) == {}
    await advance(1)
    assert "timed out after 10 s" in logged(session, "call_ended")[0].text
    assert (shop.asked_to_stop, shop.running) == (["slow"], ["next"])


async def test_a_timeout_counts_from_the_start_and_not_from_the_queue():
    shop = Workshop()
    session = shop.session([use("alone", "first"), use("timed", "second")], "Done.")
    await started(session)
    await advance(60)
    await shop.finish("first")
    await advance(9)
    await shop.finish("second")
    assert statuses(session)["second"] == "succeeded"


async def test_a_timed_out_call_keeps_its_place_until_it_stops():
    shop = Workshop()
    await started(shop.session([use("timed", "slow", stubborn=True), use("alone", "next")]))
    await advance(10)
    assert shop.running == ["slow"]
    await shop.finish("slow")
    assert shop.running == ["next"]


async def test_a_call_that_never_stops_does_not_hang_those_behind_it():
    shop = Workshop()
    session = shop.session([use("timed", "slow", stubborn=True), use("alone", "next")], "Done.")
    run = await started(session)
    await advance(10)
    await advance(5)
    assert run.result.outcome == "completed"
    assert statuses(session) == {"slow": "abandoned", "next": "skipped"}
    assert shop.began == ["slow"]
    await shop.finish("slow")


async def test_an_interrupt_keeps_finished_results_and_is_honest_about_the_rest():
    shop = Workshop()
    calls = [use("shared", "done"), use("shared", "in_flight"), use("alone", "waiting")]
    session = shop.session(calls, "Next.")
    run = await started(session)
    await shop.finish("done")
    run.interrupt()
    texts = told(session)
    assert texts["done"] == "DONE"
    assert "effects are unknown" in texts["in_flight"]
    assert "never started" in texts["waiting"]
    assert [event.call for event in logged(session, "call_started")] == ["done", "in_flight"]
    assert len(logged(session, "call_accepted")) == 3

    await session.send("Go on.")
    assert roles(requests(session)[1].messages) == ["user", "assistant", *["tool"] * 3, "user"]
    assert (shop.began, shop.asked_to_stop) == (["done", "in_flight"], ["in_flight"])


async def test_a_call_that_was_admitted_but_had_not_begun_says_so():
    shop = Workshop()

    def interrupt(request):
        session.current.interrupt()

    session = shop.session([use("shared", "a"), interrupt])
    await started(session)
    assert (statuses(session), shop.began) == ({"a": "skipped"}, [])


async def test_a_late_outcome_goes_to_the_log_and_not_the_history():
    shop = Workshop()
    session = shop.session([use("shared", "a", stubborn=True), use("shared", "b", stubborn=True)])
    (await started(session)).interrupt()
    await settle()
    before = session.history
    await shop.finish("a")
    await shop.finish("b", ToolError("No."))
    late = [
        (event.call, event.status, event.output) for event in logged(session, "call_ended_late")
    ]
    assert late == [("a", "succeeded", "A"), ("b", "failed", "No.")]
    assert session.history == before


async def test_a_step_uses_the_tools_that_its_request_advertised():
    gate = Gate()
    both = [call("old"), call("new")]
    session = scripted([gate, both], both, "Done.", tools=[tool(lambda: "old", name="old")])
    run = await started(session)
    session.tools.remove("old")
    session.tools.add(tool(lambda: "new", name="new"))
    await gate.open()
    await run
    assert [list(request.tools) for request in requests(session)] == [["old"], ["new"], ["new"]]
    assert [result.is_error for result in results(session)] == [False, True, True, False]


async def test_a_parallel_call_starts_while_the_response_streams():
    shop, gate = Workshop(), Gate()
    calls = [use("shared", "a"), use("alone", "x"), use("shared", "b")]
    await started(shop.session([*calls, gate]))
    assert shop.running == ["a"]
    await shop.finish("a")
    assert shop.running == []
    await gate.open()
    assert shop.running == ["x"]


async def test_a_stream_that_breaks_after_a_call_started_goes_on_from_the_results():
    shop, gate = Workshop(), Gate()
    session = shop.session([use("shared", "a"), use("alone", "x"), gate], "Done.")
    run = await started(session)
    await gate.open(ModelError("Cut."))
    await shop.finish("a")
    assert (await run).outcome == "completed"
    assert shop.began == ["a"]
    assert statuses(session) == {"a": "succeeded", "x": "skipped"}
    assert roles(requests(session)[1].messages) == ["user", "assistant", "tool", "tool"]


async def test_a_stream_that_breaks_before_any_call_started_runs_none():
    shop = Workshop()
    session = shop.session([use("alone", "x"), ModelError("Cut.")])
    assert (await session.send("Go.")).outcome == "error"
    assert (shop.began, statuses(session), roles(session.history)) == (
        [],
        {"x": "skipped"},
        ["user"],
    )


async def test_a_repeated_call_id_gets_a_fresh_one_and_both_run():
    def echo(word: str):
        return word

    def zero(word):
        return ToolCall("0", "echo", f'{{"word": "{word}"}}')

    session = scripted([zero("a"), zero("b")], zero("c"), "Done.", zero("d"), "Done.", tools=[echo])
    await session.send("Go.")
    fork = session.fork()
    await fork.send("Again.")
    assert list(told(fork).values()) == ["a", "b", "c", "d"]
    assert next(iter(told(fork))) == "0"


async def test_a_large_result_is_shortened_and_readable_in_pages():
    whole = "".join(f"line {number} é\n" for number in range(500))
    pages = []

    def read_on(request):
        text = request.messages[-1].text
        if "Shortened" in text:
            return call("read_result", call="big", offset=0)
        pages.append(text.rpartition("\n\n[Characters")[0])
        following = re.search(r"next offset is (\d+)", text)
        return call("read_result", call="big", offset=int(following[1])) if following else "Read."

    dump = tool(lambda: whole, name="dump")
    script = [ToolCall("big", "dump", "{}"), *[read_on] * 20]
    session = scripted(*script, tools=[dump], max_result_chars=1_000)
    assert (await session.send("Go.")).text == "Read."
    shown = told(session)["big"]
    assert shown.startswith("line 0 ") and shown.endswith("line 499 é\n")
    assert max(len(result.text) for result in results(session)) <= 1_000
    assert "".join(pages) == logged(session, "call_ended")[0].output == whole
    assert session.fork().log.history.long_results["big"].whole_text == whole


async def test_a_calls_progress_is_streamed_and_not_stored():
    def work(ctx: Context):
        ctx.progress(0.5, "Half.")

    session = scripted(call("work"), "Done.", tools=[work])
    reports = [
        event.progress async for event in session.send("Go.") if event.type == "call_progress"
    ]
    assert [(report.fraction, report.message) for report in reports] == [(0.5, "Half.")]
    assert not logged(session, "call_progress")


async def test_an_error_inside_a_task_group_reaches_the_model_in_its_own_words():
    async def lookup():
        raise ToolError("No such city.")

    async def gather():
        async with asyncio.TaskGroup() as group:
            group.create_task(lookup())

    assert (await scripted(tools=[gather]).call(gather)).error == "No such city."
