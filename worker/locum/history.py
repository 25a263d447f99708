"""Folds the event log into the history that a model is shown."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import overload

from .delegation.origins import Marks, bind_sources, delimited
from .errors import InvalidValue
from .events import ResponseEnded, StoredEvent
from .files import MAX_INLINED_BYTES
from .messages import AssistantMessage, Message, Notice, ToolCall, ToolResult, UserMessage
from .values import as_text

CHARS_PER_TOKEN = 3

_CHARS_AROUND_A_MESSAGE = 30
_TOKENS_PER_FILE = 1_500


class History:
    """A step enters whole, when it ends, so every call has its result at every moment."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        self.long_results: dict[str, ToolResult] = {}
        self.marks = Marks()
        """The untrusted sources of everything in the history."""
        self.tokens = 0
        """The provider's last count, and an estimate of what has been added since."""
        self._run: str | None = None
        self._response: ResponseEnded | None = None
        self._calls: list[ToolCall] = []
        self._results: dict[str, ToolResult] = {}

    def apply(self, event: StoredEvent) -> None:
        """Only a run with a model has steps, so the calls of the others are left out."""
        if event.type == "call_accepted":
            self.call_ids.add(event.call)
            if event.run == self._run:
                self._calls.append(ToolCall(event.call, event.tool, event.arguments))
        elif event.type == "call_ended":
            if event.run == self._run:
                whole_text = as_text(event.output) if event.shortened else None
                self._results[event.call] = ToolResult(
                    event.call,
                    delimited(event.text, event.sources) if event.sources else event.text,
                    event.status not in ("succeeded", "proposed"),
                    whole_text,
                    event.sources and bind_sources(event.sources, whole_text or event.text),
                    event.files,
                )
        elif event.type == "step_started":
            self._run, self._response, self._calls, self._results = event.run, None, [], {}
        elif event.type == "response_ended":
            self._response = event
        elif event.type == "step_ended":
            self._end_step()
        elif event.type == "message_added":
            self._add(event.message)
        elif event.type == "notice_queued":
            self.marks.update(bind_sources(event.notice.sources, event.notice.text))
        elif event.type == "compacted":
            # A new list, since requests hold views of the old one.
            kept, self.messages, self.tokens = self.messages[event.replaced :], [], 0
            for message in (*event.replacement, *kept):
                self._add(message, is_new_content=False)
        elif event.type == "history_seeded":
            for message in event.messages:
                self._add(message)

    def unused_call_id(self) -> str:
        return _unused_call_id(self.call_ids)

    def _end_step(self) -> None:
        response, calls, results = self._response, self._calls, self._results
        self._run, self._response, self._calls, self._results = None, None, [], {}
        # A failed response is no answer, and providers reject an empty one.
        if response is None or response.stop == "failed":
            return
        if not (response.text or calls or response.stop == "paused"):
            return
        self._add(
            AssistantMessage(response.text, tuple(calls), response.reasoning, response.native)
        )
        if response.usage.input_tokens:
            self.tokens = response.usage.input_tokens + (response.usage.output_tokens or 0)
        for call in calls:
            self._add(results[call.id])

    def _add(self, message: Message, *, is_new_content: bool = True) -> None:
        self.messages.append(message)
        self.tokens += estimated_tokens(message)
        if message.role == "tool":
            self.call_ids.add(message.call)
            if message.whole_text is not None:
                self.long_results[message.call] = message
        if message.role != "assistant" and message.sources:
            self.marks.update(
                source
                for source in bind_sources(message.sources, message.text)
                if is_new_content or source.name not in self.marks.by_name
            )


def estimated_tokens(message: Message) -> int:
    characters = len(message.text) + _CHARS_AROUND_A_MESSAGE
    if message.role == "assistant":
        characters += sum(len(call.arguments) + _CHARS_AROUND_A_MESSAGE for call in message.calls)
    elif message.role != "notice":
        for file in message.files:
            is_media = file["media_type"].startswith(("image/", "application/pdf"))
            is_quoted = (
                message.role == "user" and not is_media and file["size"] <= MAX_INLINED_BYTES
            )
            characters += file["size"] if is_quoted else _TOKENS_PER_FILE * CHARS_PER_TOKEN
    return characters // CHARS_PER_TOKEN


def checked_history(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Refuse a history that a provider would reject on every later request."""
    history = tuple(messages)
    unanswered: Counter[str] = Counter()
    for index, message in enumerate(history):
        if not isinstance(message, UserMessage | Notice | AssistantMessage | ToolResult):
            raise InvalidValue(
                f"history[{index}] is a {type(message).__name__}, "
                "not a UserMessage, AssistantMessage, ToolResult or Notice."
            )
        if isinstance(message, ToolResult):
            if message.call not in unanswered:
                raise InvalidValue(f"history[{index}] answers {message.call!r}, which is not open.")
            unanswered[message.call] -= 1
            if not unanswered[message.call]:
                del unanswered[message.call]
        elif unanswered:
            break
        elif isinstance(message, AssistantMessage):
            unanswered = Counter(call.id for call in message.calls)
    if unanswered:
        raise InvalidValue(
            f"In the history, no result follows the call {next(iter(unanswered))!r}."
        )
    return tuple(_with_unique_call_ids(history))


def _with_unique_call_ids(history: Sequence[Message]) -> Iterator[Message]:
    """Some servers number each response's calls anew, and others refuse such a history."""
    used: set[str] = set()
    unanswered: defaultdict[str, deque[str]] = defaultdict(deque)
    for message in history:
        if message.role == "assistant":
            calls = []
            for call in message.calls:
                calls.append(replace(call, id=_unused_call_id(used)) if call.id in used else call)
                used.add(calls[-1].id)
                unanswered[call.id].append(calls[-1].id)
            if calls != list(message.calls):
                # The provider's own items name the old ids.
                message = replace(message, calls=tuple(calls), native=None)
        elif message.role == "tool":
            new = unanswered[message.call].popleft()
            if not unanswered[message.call]:
                del unanswered[message.call]
            message = message if message.call == new else replace(message, call=new)
        yield message


def _unused_call_id(used: set[str]) -> str:
    # Nine letters and digits, the strictest form that any provider asks for.
    return next(name for number in count(len(used)) if (name := f"c{number:08d}") not in used)


class HistoryView(Sequence[Message]):
    """The history as it stood at one moment. It only grows, so a length replaces a copy."""

    __slots__ = ("_length", "_messages")

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages
        self._length = len(messages)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Message]:
        return islice(self._messages, self._length)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            return [self._messages[position] for position in range(self._length)[index]]
        return self._messages[range(self._length)[index]]

    def __repr__(self) -> str:
        return repr(list(self))
