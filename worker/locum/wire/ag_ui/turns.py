"""Lines the client's messages up with the log, which is believed wherever both have a turn.

A turn is a user's message and all that follows it. The id of its first run begins with a hash of
that message, so the log alone tells which messages are new, also after a restart.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

from pydantic_core import to_json

from ...delegation.origins import Source
from ...errors import InvalidValue
from ...events import Compacted, StoredEvent
from ...files import File, FileRef, Files
from ...history import History, checked_history
from ...ids import new_id
from ...loop import converse
from ...messages import AssistantMessage, Message, Notice, ToolCall, ToolResult, UserMessage
from ...session import Session
from ...storage.recovery import IMPORTED
from .request import FromTool, FromUser, Request, Said, calls_in
from .translation import id_of_message

_TURN = "turn_"
_EFFECTS_LISTED = 20
_ARGUMENTS_QUOTED = 300


@dataclass(slots=True)
class NewTurn:
    key: str
    text: str
    """Empty if the history that was brought ends with results for the model to go on from."""
    attached: list[File]
    brought: tuple[Message, ...]
    brought_files: Files
    rewind_to: int | None
    """How many of the log's events describe the conversation that the client still has."""

    def begin(self, session: Session) -> None:
        """No run may have the model."""
        events, history = session.log.events, session.log.history
        kept = history.messages
        if self.rewind_to is not None:
            kept = _history_of(events[: self.rewind_to])
            if effects := _effects_in(events[self.rewind_to :]):
                session.notices.keep(effects)
        rewritten = self.brought or self.rewind_to is not None
        sources = (Source(new_id("import"), "imported"),)
        brought = [
            replace(each, sources=each.sources + sources) if each.role == "user" else each
            for each in self.brought
        ]
        replacement = checked_history([*kept, *brought]) if rewritten else None
        for file_id, file in self.brought_files.kept.items():
            session.files.put(file, file_id)
        if self.brought:
            session.notices.keep(Notice(IMPORTED, sources))
        run_id = new_id(self.key)
        if self.text:
            session.send(self.text, files=self.attached, run_id=run_id)
        else:
            go_on(session, run_id)
        if replacement is not None:
            session.log.append(Compacted(run_id, len(history.messages), replacement))


class Alignment:
    def __init__(self, request: Request, events: list[StoredEvent]) -> None:
        starts = [
            (event.run.rpartition("_")[0], index)
            for index, event in enumerate(events)
            if event.type == "run_started" and event.run.startswith(_TURN)
        ]
        turn_of = {key: number for number, (key, _) in enumerate(starts)}
        messages = request.conversation
        asked = [index for index, each in enumerate(messages) if each["role"] == "user"]
        # A last message with no reply is to be answered, even if it has been before.
        wants_reply = not request.resume and messages[-1]["role"] == "user"
        turn, known_at = -1, -1
        for index in reversed(asked[:-1] if wants_reply else asked):
            if (turn := turn_of.get(_key_of(messages[index]), -1)) >= 0:
                known_at = index
                break
        new_at = next((index for index in asked if index > known_at), None)
        left_behind = starts[turn + 1][1] if turn + 1 < len(starts) else None

        self.last_turn = events[starts[-1][1] :] if starts else []
        self.replies: list[Said] = []
        """What the client has of the last turn."""
        self.new: NewTurn | None = None
        unknown = [] if new_at is None else messages[new_at if turn >= 0 else 0 :]
        if left_behind is None and turn >= 0:
            # While a new message waits for a review, more of the last turn arrives behind it.
            own = {id_of_message(each) for each in self.last_turn if each.type == "step_started"}
            own |= {each.call for each in self.last_turn if each.type == "call_accepted"}
            self.replies = messages[known_at + 1 : new_at]
            self.replies += [each for each in unknown if _subject_of(each) in own]
            unknown = [each for each in unknown if _subject_of(each) not in own]
        if new_at is not None:
            self.new = _new_turn(request, unknown, _key_of(messages[asked[-1]]), left_behind)
        elif left_behind is not None and not request.resume:
            raise InvalidValue("The messages go back to an earlier turn, and add no user message.")


def go_on(session: Session, run_id: str | None = None) -> None:
    """A run with no message of its own."""
    run = session.runs.add(run_id, converse, {}, has_model=True)
    run.output_tool = session.agent.output


def _subject_of(message: Said) -> str | None:
    if message["role"] == "user":
        return None
    return message["toolCallId"] if message["role"] == "tool" else message["id"]


def _key_of(message: Said) -> str:
    return _TURN + sha256(to_json([message["id"], message.get("content")])).hexdigest()[:24]


def _new_turn(request: Request, unknown: list[Said], key: str, rewind_to: int | None) -> NewTurn:
    asking: list[FromUser] = []
    while unknown and (last := unknown[-1])["role"] == "user":
        asking.append(last)
        unknown.pop()
    contents = [request.read(each) for each in reversed(asking)]
    attached = [file for _, files in contents for file in files]
    text = "\n\n".join(text for text, _ in contents if text.strip())
    if asking and not text and not attached:
        raise InvalidValue("A message cannot be empty.")
    if not asking and unknown[-1]["role"] != "tool" and not request.resume:
        raise InvalidValue("The messages end with the assistant's, so there is nothing to answer.")
    files = Files()
    brought = checked_history(_as_history(request, unknown, files))
    text = text or ("See what is attached." if attached else "")
    return NewTurn(key, text, attached, brought, files, rewind_to)


def _as_history(request: Request, messages: list[Said], files: Files) -> Iterator[Message]:
    """Front ends keep calls that were cut off, and a provider would reject those unanswered."""

    def read(message: FromUser | FromTool) -> tuple[str, tuple[FileRef, ...]]:
        text, attached = request.read(message)
        return text, tuple(map(files.put, attached))

    results: dict[str, list[FromTool]] = {}
    for message in reversed(messages):
        if message["role"] == "tool":
            results.setdefault(message["toolCallId"], []).append(message)
    for message in messages:
        if message["role"] == "user":
            text, attached = read(message)
            if text.strip() or attached:
                yield UserMessage(text, attached)
        elif message["role"] == "assistant":
            calls = [
                ToolCall(each["id"], each["function"]["name"], each["function"]["arguments"])
                for each in calls_in(message)
            ]
            if calls or message.get("content"):
                yield AssistantMessage(message.get("content") or "", tuple(calls))
            for call in calls:
                if not results.get(call.id):
                    yield ToolResult(call.id, "No result is known.", is_error=True)
                    continue
                result = results[call.id].pop()
                text, attached = read(result)
                error = result.get("error") or ""
                yield ToolResult(call.id, f"{error}\n{text}".strip(), bool(error), files=attached)


def _history_of(events: list[StoredEvent]) -> list[Message]:
    history = History()
    for event in events:
        history.apply(event)
    return history.messages


def _effects_in(events: list[StoredEvent]) -> Notice | None:
    """Taking back a message undoes nothing, and the model must not repeat what was done."""
    accepted = {event.call: event for event in events if event.type == "call_accepted"}
    made = [
        f"{accepted[event.call].tool}({accepted[event.call].arguments[:_ARGUMENTS_QUOTED]})"
        for event in events
        if event.type == "call_started" and event.changes and event.call in accepted
    ]
    if not made:
        return None
    return Notice(
        "The user took back a later part of this conversation. Calls that had started in it "
        f"were not undone ({len(made)} in all): {'; '.join(made[-_EFFECTS_LISTED:])}"
    )
