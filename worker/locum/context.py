"""What a tool can reach through its first parameter."""

from typing import TYPE_CHECKING, Any, Generic, NoReturn

from typing_extensions import TypeVar

from .delegation.actors import ActorToken
from .delegation.origins import Source
from .errors import DefinitionError, InvalidValue
from .events import CallProgress
from .fetching.fetcher import Fetcher, create_request
from .host import FetchResponse
from .outcomes import Progress
from .values import portable_text

if TYPE_CHECKING:
    from .run import Run

Deps = TypeVar("Deps", default=Any)
T = TypeVar("T")

_ROUNDING = 1e-6


def checked_progress(fraction: float | None, message: str) -> Progress:
    if fraction is not None:
        if not -_ROUNDING <= fraction <= 1 + _ROUNDING:
            raise InvalidValue(f"Progress is a fraction from 0 to 1, not {fraction!r}.")
        fraction = min(1.0, max(0.0, float(fraction)))
    return Progress(fraction, portable_text(message))


class BaseContext(Generic[Deps]):
    """What tools and jobs have in common."""

    __slots__ = ("deps", "sources")
    deps: Deps
    sources: tuple[Source, ...]

    def progress(self, fraction: float | None = None, message: str = "") -> None:
        """Tell observers how far the work is, from 0 to 1. The model is not woken."""
        self._report(checked_progress(fraction, message))

    def mark(self, source: Source) -> None:
        """Say that what this returns holds untrusted content from the source."""
        previous = next((each for each in self.sources if each.name == source.name), None)
        if previous is None:
            self.sources += (source,)
        elif previous.digest not in ("", source.digest):
            # A mix of contents is new content, and gets the digest of the result.
            mixed = Source(source.name, source.origin)
            self.sources = tuple(mixed if each is previous else each for each in self.sources)

    async def fetch(
        self,
        url: str,
        *,
        method: str = "GET",
        headers: dict[str, str] | None = None,
        body: bytes | None = None,
    ) -> FetchResponse:
        """An HTTP request, with no credentials. It marks the result as `third-party`."""
        request = create_request(url, method, headers, body)
        return await self._create_fetcher().fetch(request)

    def _report(self, progress: Progress) -> None:
        raise NotImplementedError

    def _create_fetcher(self) -> Fetcher:
        raise NotImplementedError


class Context(BaseContext[Deps]):
    """Annotate a tool's first parameter with it, as `Context` or `Context[MyDeps]`."""

    __slots__ = ("call_id", "run", "session")

    def __init__(self, run: "Run", call_id: str) -> None:
        self.run = run
        self.session = run.session
        self.deps = run.session.deps
        self.call_id = call_id
        self.sources = ()

    @property
    def actor(self) -> ActorToken:
        """Pass it to whatever records who made a change."""
        return self.run.actor

    async def ask(self, answer_type: type[T], message: str = "") -> T:
        """Ask the user for a value of this type. Raises Declined if they will not answer."""
        answer: T = await self.run.escalations.question(answer_type, message)
        return answer

    def was_stopped(self) -> bool:
        """Whether the call has been answered without it, after an interrupt or a timeout."""
        call = self.run.step and self.run.step.calls.get(self.call_id)
        return not call or call.result is not None

    def _report(self, progress: Progress) -> None:
        event = CallProgress(self.run.id, self.call_id, progress)
        self.run.home.call(self.session.log.publish, event, self.run.id)

    def _create_fetcher(self) -> Fetcher:
        authority = self.run.authority
        return Fetcher(self.session, authority.untrusted, authority.review_fetch, self.mark)


class ThreadContext(Context[Deps]):
    """For a sync tool, which natively runs in a thread and so must keep off the session."""

    __slots__ = ("_context",)

    def __init__(self, context: Context[Deps]) -> None:
        self._context = context
        self.deps = context.deps
        self.call_id = context.call_id

    def __getattr__(self, name: str) -> NoReturn:
        if name in Context.__slots__:
            raise DefinitionError(f"To use ctx.{name}, make the tool `async def`.")
        raise AttributeError(name)

    @property
    def actor(self) -> ActorToken:
        return self._context.actor

    def mark(self, source: Source) -> None:
        self._context.mark(source)

    def was_stopped(self) -> bool:
        return self._context.was_stopped()

    def _report(self, progress: Progress) -> None:
        self._context._report(progress)
