"""A run is one undo step, and undo never destroys the user's work."""

import asyncio

from desk import Board, Note, Office, with_components
from kit import Gate, Workshop, advance, ending, only_job, raises, settle, started, use
from locum import Closed, Context, ModelError, NotFound, call, tool

OUTAGE = ModelError("The provider is down.")


def add(line, to="note"):
    return call(f"{to}_add", line=line)


def typing(note, line="mine"):
    return lambda request: note.type(line)


def left(result):
    return [(each.tool, each.why) for each in result.remaining]


async def test_one_undo_reverts_a_run_across_components_and_tools_and_tells_the_model():
    note, board, office = Note(), Board(), Office()
    script = [
        add("kept"),
        "Done.",
        [add("a"), add("b", "board")],
        [call("file", what="c"), add("d")],
        "Done.",
        "Seen.",
    ]
    session = office.session(*script, components=[note.component, board.component])
    await session.send("First.")
    assert (await session.send("Second.")).undoable
    undone = await session.undo()
    assert (undone.outcome, len(undone.undone)) == ("undone", 4)
    assert (note.lines, board.lines, office.done) == (["kept"], [], [])
    await session.send("Well?")
    assert session.history[-3].text.startswith("The user undid a run.")
    await session.undo()
    with raises(NotFound, "anything to undo"):
        await session.undo()


async def test_a_failure_rolls_back():
    note = Note()
    session = with_components(add("a"), add("b"), OUTAGE, "Seen.", on=[note])
    result = await session.send("Go.")
    assert (result.outcome, result.reason, result.undoable) == ("rolled-back", "model-error", False)
    assert (note.lines, result.error) == ([], "The provider is down.")
    await session.send("Well?")
    assert "rolled back" in session.history[-3].text


async def test_a_rollback_stops_at_the_users_edit_and_names_what_remains():
    note = Note()
    session = with_components(add("a"), [typing(note), add("b")], OUTAGE, on=[note])
    run = session.send("Go.")
    result = await run
    assert (result.outcome, note.lines) == ("partial", ["a", "mine"])
    assert left(result) == [("note_add", "A later edit is in the way.")]
    assert result.remaining[0].call == session.history[2].calls[0].id
    note.undo()
    assert ((await session.undo(run)).outcome, note.lines) == ("undone", [])


async def test_a_history_that_can_skip_the_users_edit_does():
    board = Board()
    session = with_components(
        add("a", "board"), [typing(board), add("b", "board")], "Done.", on=[board]
    )
    await session.send("Go.")
    board.type("mine too")
    assert ((await session.undo()).outcome, board.lines) == ("undone", ["mine", "mine too"])


async def test_what_cannot_be_undone_is_named_running_jobs_included():
    office = Office()
    calls = [call("file", what="a"), call("plain", what="b"), use("background", "j")]
    session = office.session(calls, OUTAGE, tools=Workshop().tools)
    result = await session.send("Go.")
    assert (result.outcome, office.done) == ("partial", ["b"])
    assert left(result) == [
        ("plain", "It cannot be undone."),
        ("background", f"It started the job {only_job(session).id}, which is running."),
    ]


async def test_with_nothing_to_roll_back_a_failure_is_an_error():
    result = await Office().session(call("plain", what="a"), OUTAGE).send("Go.")
    assert (result.outcome, left(result)) == ("error", [("plain", "It cannot be undone.")])


async def test_an_act_that_accepts_a_partial_close_is_not_rolled_back():
    office = Office()
    session = office.session([call("file", what="a"), call("draft", what="b")], OUTAGE)
    assert ((await session.send("Go.")).outcome, office.done) == ("partial", ["a", "b"])
    assert ((await session.undo()).outcome, office.done) == ("undone", [])


async def test_an_interrupt_keeps_what_was_applied_as_one_undo_step():
    note = Note()
    session = with_components(add("a"), add("b"), Gate(), on=[note])
    run = await started(session)
    with raises(Closed, "still under way"):
        await session.undo(run)
    run.interrupt()
    assert (ending(run), note.lines) == (("aborted", "interrupted"), ["a", "b"])
    await session.undo(run)
    assert note.lines == []


async def test_a_call_that_finishes_after_an_interrupt_can_still_be_undone():
    shop, undone = Workshop(), []
    slow = tool(shop.tools[0].function, name="slow", undo=lambda result: undone.append(result))
    session = Office().session(use("slow", "a", stubborn=True), tools=[slow])
    run = await started(session)
    run.interrupt()
    assert left(await session.undo(run)) == [("slow", "Its effects are unknown.")]
    await shop.finish("a")
    assert ((await session.undo(run)).outcome, undone) == ("undone", ["A"])


async def test_an_undo_that_raises_stops_there_and_spares_the_other_histories():
    note, office = Note(), Office()
    note.undo = lambda: 1 / 0
    board = Board()
    session = office.session(components=[note.component, board.component])
    files = [call("file", what=what) for what in ("a", "stuck", "b")]
    await session.perform([add("n"), add("b", "board"), *files])
    result = await session.undo()
    assert (note.lines, board.lines, office.done) == (["n"], [], ["a", "stuck"])
    assert left(result) == [
        ("note_add", "The undo failed: ZeroDivisionError: division by zero"),
        ("file", "A later edit is in the way."),
        ("file", "The undo failed: It has been edited since."),
    ]


async def test_an_undo_that_hangs_still_returns_control():
    async def never():
        await Gate()

    session = Office().session(
        call("hangs"), OUTAGE, tools=[tool(lambda: 1, name="hangs", undo=never)]
    )
    run = await started(session)
    await advance(30)
    assert run.result.outcome == "partial" and "did not finish" in run.result.remaining[0].why


async def test_an_interrupt_during_a_rollback_returns_at_once_and_the_rollback_finishes():
    office, gate = Office(), Gate()
    slow = tool(lambda: 1, name="slow", undo=lambda: gate)
    session = office.session([call("file", what="a"), call(slow)], OUTAGE, tools=[slow])
    run = await started(session)
    with raises(Closed, "can be paused"):
        run.pause()
    run.interrupt()
    assert (ending(run), run.result.undoable) == (("partial", "model-error"), False)
    await gate.open()
    assert office.done == []


async def test_a_cascaded_change_is_undone_or_named():
    note, mirror = Note(), Note("mirror", type="mirror")
    note.on_change = mirror.add
    session = with_components(on=[note, mirror])
    await session.call("note_add", {"line": "a"})
    assert ((await session.undo()).outcome, mirror.lines) == ("undone", [])
    await session.call("note_add", {"line": "b"})
    mirror.type("mine")
    (remaining,) = (await session.undo()).remaining
    assert (note.lines, mirror.lines, remaining.component) == ([], ["b", "mine"], "mirror")
    assert (await session.undo()).remaining == (remaining,)
    mirror.undo()
    assert ((await session.undo()).outcome, mirror.lines) == ("undone", [])


async def test_undo_never_claims_what_it_could_not_reach():
    gone, forgetful, careless = (
        Note(),
        Note("forgetful", type="forgetful"),
        Note("careless", type="careless"),
    )
    careless.on_change = lambda actor, line: careless.made_by.clear()
    session = with_components(on=[forgetful, careless])
    unmount = session.page.mount(gone.component)
    await session.perform([add("a"), add("b", "forgetful"), add("c", "careless")])
    unmount()
    forgetful.made_by.clear()
    assert [why for _, why in left(await session.undo())] == [
        "The component is no longer on the page.",
        "Not all of it is in the history: some was undone already, or dropped.",
        "It cannot be undone.",
    ]


async def test_a_failing_plan_rolls_back_and_two_undos_at_once_undo_once():
    note, office = Note(), Office()
    session = office.session(components=[note.component])
    failed = await session.perform([add("a"), add("explode")])
    assert (failed.outcome, failed.reason, note.lines) == ("rolled-back", "call-failed", [])
    run = session.call("file", {"what": "a"})
    await run
    first, second = await asyncio.gather(session.undo(run), session.undo(run))
    assert (len(first.undone), second.undone, office.done) == (1, (), [])


async def test_a_history_that_drops_or_groups_entries_is_reported_truthfully():
    bounded, grouping = Note(), Note()
    bounded.on_change = lambda actor, line: bounded.made_by.__delitem__(slice(None, -2))
    grouping.on_change = lambda actor, line: grouping.made_by.__delitem__(slice(1, None))
    grouping.undo = lambda: (grouping.lines.clear(), grouping.made_by.clear())
    grouping.component.manifest["history_groups"] = True
    for note, outcome, lines in [(bounded, "partial", ["a"]), (grouping, "undone", [])]:
        session = with_components(on=[note])
        await session.perform([add("a"), add("b"), add("c")])
        assert ((await session.undo()).outcome, note.lines) == (outcome, lines)


async def test_a_change_made_with_the_runs_token_is_undone_or_named_wherever_it_went():
    note, gone = Note(), Note("gone")

    @tool(undo=lambda: None)
    def write(ctx: Context):
        note.add(ctx.actor, "a")
        gone.add(ctx.actor, "a")

    session = with_components(on=[note], tools=[write])
    unmount = session.page.mount(gone.component)
    await session.call(write)
    unmount()
    (remaining,) = (await session.undo()).remaining
    assert (note.lines, remaining.component) == ([], "gone")
    session.page.mount(gone.component)
    assert ((await session.undo()).outcome, gone.lines) == ("undone", [])


async def test_nothing_more_runs_once_a_rollback_has_begun():
    note = Note()

    async def all_at_once(macro):
        lines = ["a", "explode", "c", "d", "e"]
        await asyncio.gather(*(macro.call("note_add", {"line": line}) for line in lines))

    result = await with_components(on=[note]).macro(all_at_once)
    await settle()
    assert (result.outcome, note.lines) == ("rolled-back", [])


async def test_two_undos_at_once_take_two_runs_and_a_fork_is_told():
    office = Office()
    session = office.session("Seen.")
    for what in "ab":
        await session.call("file", {"what": what})
    await asyncio.gather(session.undo(), session.undo())
    fork = session.fork()
    await fork.send("Well?")
    assert office.done == [] and "undid" in fork.history[0].text
