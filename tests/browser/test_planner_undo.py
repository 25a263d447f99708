"""Undo in the Planner, beside the page's own undo and the visitor's edits."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.pages import WIDE, Watched
from support.processes import Locum
from support.servers import STRICT_POLICY, FileServer

APP = Path(__file__).parents[2] / "web" / "planner" / "app.py"
TO_DO = ["Draft the programme", "Design the poster", "Compare venue quotes"]


class Planner(Watched):
    def __init__(self, page):
        super().__init__(page)
        self.log = page.get_by_role("log")

    def get_titles(self, part):
        return self.page.locator(f"[data-part={part}] .title")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("planner")) as locum:
        site = locum.build(APP)
    with FileServer(site, policy=STRICT_POLICY) as server:
        yield server


@pytest.fixture
def planner(server, page):
    """Three bookings and a moved card, from one run."""
    page.set_viewport_size(WIDE)
    planner = Planner(page)
    page.goto(server.url)
    expect(planner.button("Plan my week")).to_be_enabled(timeout=30_000)
    planner.press(page.get_by_label("Ask before changes"), "Space")
    planner.press("Plan my week")
    expect(planner.log).to_contain_text("I made 4 of 4 changes")
    expect(planner.button("Undo")).to_be_visible()
    yield planner
    assert planner.errors == []


def expect_complete_undo(planner):
    expect(planner.log).to_contain_text("The agent's changes were undone.")
    expect(planner.page.get_by_text("applied")).to_have_count(0)
    for title in TO_DO:
        expect(planner.button(f"Cancel {title}")).to_have_count(0)


def test_nothing_remains_after_the_pages_own_undo(planner):
    planner.press("Undo edit")
    planner.enter("New card", "Mine")
    planner.press("Undo")
    expect_complete_undo(planner)
    expect(planner.get_titles("todo")).to_have_text([*TO_DO, "Mine"])


def test_a_cancelled_booking_does_not_block_the_others(planner):
    planner.press(f"Cancel {TO_DO[2]}")
    planner.press("Undo")
    expect_complete_undo(planner)


def test_a_remaining_change_is_named_in_the_planners_words(planner):
    planner.press(f"Move {TO_DO[0]} to Done")
    planner.press("Undo")
    presence = planner.page.locator("locum-presence")
    expected = f"Still applied: Board: Move “{TO_DO[0]}” to Doing."
    expect(presence).to_contain_text(expected)
    expect(planner.log).to_contain_text(expected)
    expect(planner.get_titles("done")).to_contain_text([TO_DO[0]])
    expect(planner.get_titles("Mon")).to_have_text(["Team meeting"])
    planner.page.evaluate("document.documentElement.lang = 'es'")
    expect(presence).to_contain_text("podría sobrescribir una edición posterior")


def test_an_event_whose_time_is_taken_does_not_block_older_changes(planner):
    result = planner.page.evaluate("""async () => {
        const { session } = document.querySelector("locum-agent");
        const events = (await session.call("calendar_events").result).output;
        const [first, second] = events;
        const cancel = ({ id }) => ({ tool: "calendar_cancel", arguments: { event: id } });
        const older = session.perform([cancel(first), cancel(second)]);
        await older.result;
        const { day, start, hours } = second;
        await session.call("calendar_book", { title: "Lunch", day, start, hours }).result;
        const { remaining } = await session.undo(older.id);
        const titles = (await session.call("calendar_events").result).output.map((e) => e.title);
        return [remaining.length, titles.includes(first.title), titles.includes("Lunch")];
    }""")
    assert result == [1, True, True]
