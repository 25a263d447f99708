"""An agent is configuration. All state lives in its sessions."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from . import sub_agents
from .delegation.terms import DEFAULT_STEPS, LEVELS, Autonomy, Budget, checked
from .errors import DefinitionError
from .fetching.urls import parse_url_pattern
from .history import checked_history
from .homes import importing_module
from .jobs.registry import JobRegistry
from .messages import Message
from .models import resolve_model
from .models.base import Model
from .output import output_tool
from .session import Session
from .toolbox import ToolSource, checked_tool
from .tools import Tool, ToolLike, Toolset, by_name

if TYPE_CHECKING:
    from .components.python import Component
    from .storage.sessions import StoredSessions
    from .storage.store import Store

_MIN_RESULT_CHARS = 1_000


class Agent:
    def __init__(
        self,
        model: Model | str,
        *,
        instructions: str = "",
        tools: Iterable[ToolLike | ToolSource] = (),
        components: Iterable["Component"] = (),
        output: Any = None,
        history: Iterable[Message] = (),
        deps: Callable[[], Any] | None = None,
        jobs: JobRegistry | None = None,
        autonomy: Autonomy = "auto",
        budget: Budget | None = None,
        review_timeout: float = 300,
        known_urls: Iterable[str] = (),
        retries: int = 2,
        fallback: Model | str | None = None,
        max_result_chars: int = 40_000,
        store: "Store | None" = None,
    ) -> None:
        """
        Args:
            model: `"openai:NAME"`, `"anthropic:NAME"`, `"chat:NAME"` or a model object.
            instructions: The system prompt.
            tools: Functions, `@tool`s, `@job`s and `MCPServer`s.
            components: Python objects that every session can read and act on.
            output: A type for `result.output`, which the model has to fill.
            history: What each session begins with, such as worked examples.
            deps: Makes each session's `ctx.deps`.
            jobs: A registry for the sessions to share. By default each has its own.
            autonomy: The ceiling, which users, runs and tools can only lower.
            budget: The most that one run may use. By default, 50 steps.
            review_timeout: A run ends if a review or question is open for this many seconds.
            known_urls: Patterns, as `[METHOD ]URL[*]`, for requests that `ctx.fetch` sends with no
                review. Without a method, a pattern covers only a GET with no headers or body.
            retries: How often a request that failed for a passing reason is made again.
            fallback: The model for the rest of a run, once the retries are used up.
            max_result_chars: A longer result is shortened for the model.
            store: Where `agent.sessions` are kept. By default SQLite, or IndexedDB in a page.
        """
        for wrong, problem in [
            (not isinstance(instructions, str), "instructions is a string."),
            (
                not callable(deps or dict),
                "deps is a function or class that makes each session's value.",
            ),
            (
                not isinstance(jobs, JobRegistry | None),
                "jobs is a JobRegistry. A @job goes in tools.",
            ),
            (autonomy not in LEVELS, f"autonomy is one of {LEVELS}, not {autonomy!r}."),
            (not review_timeout > 0, "review_timeout is a positive number of seconds."),
            (isinstance(known_urls, str), "known_urls is a list."),
            (
                max_result_chars < _MIN_RESULT_CHARS,
                f"max_result_chars is at least {_MIN_RESULT_CHARS}.",
            ),
        ]:
            if wrong:
                raise DefinitionError(problem)
        self.model = resolve_model(model)
        self.retries = retries
        self.fallback = None if fallback is None else resolve_model(fallback)
        self.instructions = instructions
        given = list(tools)
        self.sources = tuple(each for each in given if isinstance(each, ToolSource))
        self.tools: Toolset = by_name(
            checked_tool(each) for each in given if not isinstance(each, ToolSource)
        )
        self.components = tuple(components)
        self.output = None if output is None else output_tool(output)
        self.history = checked_history(history)
        self.deps = deps
        self.jobs = jobs
        self.autonomy = autonomy
        self.budget: Budget = {
            "steps": DEFAULT_STEPS,
            **(checked(budget, Budget, "budget") if budget else {}),
        }
        self.review_timeout = review_timeout
        self.known_urls = tuple(map(parse_url_pattern, known_urls))
        self.max_result_chars = max_result_chars
        self.disabled = False
        self.on_session: list[Callable[[Session], None]] = []
        """Called with each new session, and those of its sub-agents, to attach a log's reader."""
        self._sessions: WeakKeyDictionary[Session, None] = WeakKeyDictionary()
        self._store = store
        self.home: str | None = importing_module().get("__file__")

    @cached_property
    def sessions(self) -> "StoredSessions":
        """The stored sessions: open, list, export, import and delete them."""
        from .storage.sessions import StoredSessions

        return StoredSessions(self, self._store, self.home)

    def session(
        self,
        *,
        history: Iterable[Message] | None = None,
        deps: Any = None,
        jobs: JobRegistry | None = None,
    ) -> Session:
        """Start a conversation that lives in memory. What is given replaces the agent's own."""
        session = Session(
            self,
            history=self.history if history is None else history,
            deps=deps,
            registry=jobs or self.jobs,
        )
        self._sessions[session] = None
        for attach in self.on_session:
            attach(session)
        return session

    def as_tool(self, name: str, description: str, *, parallel: bool = False) -> Tool:
        """For another agent to hand a task to. Each call has a session of its own."""
        return sub_agents.as_tool(self, name, description, parallel=parallel)

    def as_job(self, name: str, description: str) -> Tool:
        return sub_agents.as_job(self, name, description)

    def disable(self) -> None:
        """The kill switch: abort every run of every session, and refuse new ones."""
        self.disabled = True
        for session in list(self._sessions):
            session.runs.drop_all("killed")

    def enable(self) -> None:
        self.disabled = False
