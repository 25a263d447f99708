"""What a rollback or an undo reports is true, and it never overwrites a later edit."""

import asyncio

from desk import Board, Note, with_components
from kit import Gate, answer, attended, ending, scripted, settle, started, statuses
from locum import Agent, Context, ModelError, ScriptedModel, ToolError, call, tool
from locum.controls import Panel
from locum.errors import Stale
from locum.host import install_host
from locum.storage.format import imported
from locum.storage.recovery import Past

OUTAGE = ModelError("The provider is down.")
UNKNOWN = "Its effects are unknown."
LATER_EDIT = "A later edit is in the way."


class Sheet:
    """`edit` restores the previous value without a check, as the manual's example does."""

    def __init__(self, *, declared=False, restore_gate=None):
        self.cells = {"a": 0, "b": 0}

        async def edit(cell: str, value: int):
            """Set a cell. A negative value fails."""
            if value == -1:
                raise ToolError("It is refused.")
            previous, self.cells[cell] = self.cells[cell], value
            if value == -2:
                raise ToolError("It failed midway.")
            return previous

        async def restore(cell, result):
            if restore_gate:
                await restore_gate
            self.cells[cell] = result

        options = {"writes": lambda cell: {cell: self.cells[cell]}} if declared else {}
        self.tools = [tool(edit, undo=restore, **options), tool(edit, name="overwrite")]

    def open_session(self, *script, tools=()):
        return scripted(*script, tools=[*self.tools, *tools])


async def run_edit(session, cell, value, name="edit"):
    run = session.call(name, {"cell": cell, "value": value})
    await run
    return run


def edit(cell, value):
    return call("edit", cell=cell, value=value)


def add(line, to="note"):
    return call(f"{to}_add", line=line)


def list_remaining(result):
    return [(each.tool, each.why) for each in result.remaining]


class OfflineHost:
    async def fetch(self, *arguments, **options):
        raise ToolError("The server could not be reached.")


def make_failing_tool(sheet):
    @tool(undo=lambda: None)
    async def save(ctx: Context, failure: str):
        sheet.cells["b"] = 7
        if failure == "fetch":
            await ctx.fetch("http://127.0.0.1/")
        raise (Stale if failure == "stale" else ToolError)("It failed midway.")

    return save


async def test_a_tool_that_raises_after_a_change_is_named():
    install_host(OfflineHost())
    for failure in ("fetch", "refusal", "stale"):
        sheet = Sheet()
        script = [edit("a", 1), call("save", failure=failure), OUTAGE]
        session = sheet.open_session(*script, tools=[make_failing_tool(sheet)])
        result = await session.send("Go.")
        assert (result.outcome, sheet.cells) == ("partial", {"a": 0, "b": 7})
        assert list_remaining(result) == [("save", UNKNOWN)]
        assert list(statuses(session).values()) == ["succeeded", "failed"]


async def test_a_question_that_is_declined_after_a_change_is_named():
    sheet = Sheet()

    @tool(undo=lambda: None)
    async def save(ctx: Context):
        sheet.cells["b"] = 7
        await ctx.ask(int)

    session = attended(sheet.open_session(edit("a", 1), call(save), OUTAGE, tools=[save]))
    run = await started(session)
    await answer(session, False)
    assert (run.result.outcome, list_remaining(run.result)) == ("partial", [("save", UNKNOWN)])


async def test_a_call_that_provably_changed_nothing_is_not_named():
    def refuse():
        raise ToolError("Not today.")

    sheet = Sheet(declared=True)
    guarded = tool(lambda: 1, name="guarded", risk=refuse)
    script = [edit("a", 1), edit("a", -1), edit("missing", 1), call(guarded), OUTAGE]
    result = await sheet.open_session(*script, tools=[guarded]).send("Go.")
    assert (result.outcome, result.remaining, sheet.cells["a"]) == ("rolled-back", (), 0)
    result = await sheet.open_session(edit("a", 1), edit("b", -2), OUTAGE).send("Go.")
    assert (list_remaining(result), sheet.cells) == ([("edit", UNKNOWN)], {"a": 0, "b": -2})


async def test_writes_that_returns_no_mapping_stops_the_call():
    calls = []
    wrong = tool(lambda: calls.append(1), name="wrong", writes=lambda: "a")
    result = await scripted(tools=[wrong]).call(wrong)
    assert "must return a mapping" in result.error and (calls, result.remaining) == ([], ())


async def test_an_act_that_raises_after_an_unrecorded_change_is_named():
    note = Note()

    def fail_before_recording(actor, line):
        note.made_by.pop()
        note.version -= 1
        raise RuntimeError("It broke.")

    note.on_change = fail_before_recording
    session = with_components(call("file", what="a"), add("a"), OUTAGE, on=[note])
    result = await session.send("Go.")
    assert (result.outcome, note.lines) == ("partial", ["a"])
    assert list_remaining(result) == [("note_add", UNKNOWN)]


async def test_a_rollback_that_is_cut_short_names_what_is_not_yet_undone():
    gate = Gate()
    sheet = Sheet(restore_gate=gate)
    run = await started(sheet.open_session(edit("a", 1), OUTAGE))
    run.interrupt()
    assert ending(run) == ("partial", "model-error")
    assert list_remaining(run.result) == [("edit", "The undo has not finished.")]
    await gate.open()
    assert sheet.cells["a"] == 0


async def test_a_failure_rolls_back_a_sub_agent_that_is_still_working():
    sheet, gate = Sheet(), Gate()
    helper = Agent(ScriptedModel([edit("a", 1), Gate()]), tools=sheet.tools).as_tool("helper", "")

    async def delegate_and_fail(macro):
        task = asyncio.ensure_future(macro.call("helper", {"task": "Edit."}))
        await gate
        task.cancel()
        raise ToolError("It failed.")

    run = scripted(tools=[helper]).macro(delegate_and_fail)
    await settle()
    assert sheet.cells["a"] == 1
    await gate.open()
    assert (run.result.outcome, sheet.cells["a"]) == ("rolled-back", 0)


async def test_what_a_sub_agent_leaves_is_named_by_its_change():
    sheet = Sheet()
    script = [edit("a", 1), call("overwrite", cell="b", value=2), "Done."]
    helper = Agent(ScriptedModel(script), tools=sheet.tools).as_tool("helper", "")
    session = scripted(call("helper", task="Edit."), OUTAGE, tools=[helper])
    result = await session.send("Go.")
    assert (list_remaining(result), sheet.cells) == (
        [("overwrite", "It cannot be undone.")],
        {"a": 0, "b": 2},
    )
    assert result.remaining[0].call == session.history[1].calls[0].id


async def test_a_nested_run_is_part_of_its_callers_undo_step():
    note = Note()

    @tool(effect="read")
    async def nest(ctx: Context):
        await ctx.session.call("note_add", {"line": "b"})

    session = with_components(add("a"), call(nest), add("c"), OUTAGE, on=[note], tools=[nest])
    assert ((await session.send("Go.")).outcome, note.lines) == ("rolled-back", [])


async def test_two_runs_on_one_cell_are_undone_only_newest_first():
    sheet = Sheet()
    session = sheet.open_session()
    older, newer = await run_edit(session, "a", 1), await run_edit(session, "a", 2)
    refused = await session.undo(older)
    assert (refused.outcome, refused.undone, sheet.cells["a"]) == ("partial", (), 2)
    assert list_remaining(refused) == [("edit", LATER_EDIT)]
    assert ((await session.undo(newer)).outcome, sheet.cells["a"]) == ("undone", 1)
    assert ((await session.undo(older)).outcome, sheet.cells["a"]) == ("undone", 0)


async def test_a_later_edit_that_cannot_be_undone_is_kept():
    for name, value in [("overwrite", 2), ("edit", -2)]:
        sheet = Sheet()
        session = sheet.open_session()
        older = await run_edit(session, "a", 1)
        await run_edit(session, "a", value, name)
        assert ((await session.undo(older)).outcome, sheet.cells["a"]) == ("partial", value)


async def test_an_edit_in_another_session_is_kept_unless_each_has_its_own_deps():
    sheet = Sheet()
    session = sheet.open_session()
    await run_edit(session, "a", 1)
    await run_edit(session.agent.session(), "a", 2)
    assert ((await session.undo()).outcome, sheet.cells["a"]) == ("partial", 2)
    own = session.agent.session(deps=[])
    await run_edit(own, "b", 1)
    await run_edit(session.agent.session(deps=[]), "a", 3)
    assert ((await own.undo()).outcome, sheet.cells) == ("undone", {"a": 3, "b": 0})


async def test_a_call_waits_for_an_undo_function_that_is_running():
    gate = Gate()
    sheet = Sheet(restore_gate=gate)
    session = sheet.open_session()
    await run_edit(session, "a", 1)
    undoing = asyncio.ensure_future(session.undo())
    await settle()
    session.call("edit", {"cell": "a", "value": 2})
    await settle()
    await gate.open()
    assert ((await undoing).outcome, sheet.cells["a"]) == ("undone", 2)


async def test_an_undo_function_can_make_calls_while_another_call_waits():
    sheet, gate = Sheet(), Gate()

    async def clear(ctx):
        await gate
        await run_edit(ctx.session, "b", 0, "overwrite")

    fill = tool(lambda: sheet.cells.update(b=5), name="fill", undo=clear)
    session = sheet.open_session(tools=[fill])
    await session.call(fill)
    undoing = asyncio.ensure_future(session.undo())
    await settle()
    session.call("edit", {"cell": "a", "value": 2})
    await settle()
    await gate.open()
    assert (undoing.result().outcome, sheet.cells) == ("undone", {"a": 2, "b": 0})


async def test_declared_writes_are_undone_independently_and_spare_the_users_edit():
    sheet = Sheet(declared=True)
    session = sheet.open_session()
    older = session.perform([edit("b", 1), edit("a", 1)])
    await older
    newer = await run_edit(session, "a", 1)
    assert ((await session.undo(older)).outcome, sheet.cells) == ("partial", {"a": 1, "b": 0})
    sheet.cells["a"] = 9
    assert list_remaining(await session.undo(newer)) == [("edit", LATER_EDIT)]
    assert sheet.cells["a"] == 9


async def test_a_blocked_control_does_not_block_an_earlier_write_to_another():
    panel = Panel("mixer")
    panel.integer("bass", 0)
    panel.integer("treble", 0)
    session = scripted(components=[panel])
    older = session.perform([call("mixer_set", values={name: 1}) for name in ("bass", "treble")])
    await older
    await session.call("mixer_set", {"values": {"treble": 2}})
    result = await session.undo(older)
    assert panel.of(session).values == {"bass": 0, "treble": 2}
    assert [each.summary for each in result.remaining] == ["Set controls (treble: 0 → 1)"]
    await session.undo()
    await session.undo()
    assert panel.of(session).values == {"bass": 0, "treble": 0}


async def test_a_blocked_entry_does_not_block_older_ones_and_is_named_by_its_change():
    board = Board()
    undo_at = board.undo_at
    board.undo_at = lambda index: board.lines[index] != "b" and undo_at(index)
    session = with_components(on=[board])
    await session.perform([add(line, "board") for line in "abc"])
    board.type("mine")
    result = await session.undo()
    assert (board.lines, len(result.undone)) == (["b", "mine"], 2)
    (remaining,) = result.remaining
    assert (remaining.label, remaining.summary) == ("Board", "Add a line (line: b)")
    assert (remaining.reason, remaining.uncertain) == ("later-edit", False)


async def test_a_run_that_the_component_undid_itself_has_nothing_remaining():
    for undo_count in (1, 2):
        note = Note()
        session = with_components(on=[note])
        await session.perform([add("a"), add("b")])
        for _ in range(undo_count):
            note.undo()
        result = await session.undo()
        assert (result.outcome, result.remaining, note.lines) == ("undone", (), [])


async def test_after_a_further_edit_only_the_history_can_tell_what_it_undid():
    for lists_undone, expected in [(True, []), (False, [True])]:
        note = Note()
        session = with_components(on=[note])
        await session.perform([add("a")])
        redo_stack = list(note.made_by)
        note.undo()
        note.type("mine")
        if lists_undone:
            note.undone = redo_stack.copy
        result = await session.undo()
        assert [getattr(each, "uncertain", False) for each in result.remaining] == expected
        assert note.lines == ["mine"]


async def test_a_preview_names_a_change_also_after_a_crash():
    @tool(preview=lambda cents: {"summary": f"Pay ${cents / 100:.2f}"})
    def pay(cents: int): ...

    session = scripted(call(pay, cents=250), OUTAGE, tools=[pay])
    (remaining,) = (await session.send("Go.")).remaining
    assert remaining.summary == "Pay $2.50"
    (orphan,) = Past(imported(session.export()).events[:-1]).orphans.values()
    *_, ended = orphan.closing_events()
    assert [each.summary for each in ended.result.remaining] == ["Pay $2.50"]


async def test_an_undo_function_that_leaves_the_written_values_is_reported():
    cells = {"A1": 0}

    @tool(writes=lambda: cells, undo=lambda: False)
    async def set_cell():
        cells["A1"] = 1

    session = scripted(tools=[set_cell])
    await session.call(set_cell)
    result = await session.undo()
    assert (result.outcome, result.remaining[0].reason) == ("partial", "undo-failed")


async def test_a_tool_can_undo_earlier_runs_one_after_another():
    cards = []

    @tool(undo=lambda: cards.pop())
    async def add_card():
        cards.append("Tea")

    async def undo_latest(ctx: Context):
        return (await ctx.session.undo()).outcome

    session = scripted(tools=[add_card, undo_latest])
    tools = (add_card, add_card, undo_latest, undo_latest)
    assert [(await session.call(each)).output for each in tools][2:] == ["undone"] * 2
    assert cards == []
