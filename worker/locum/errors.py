"""The errors that Locum raises on purpose. Each message is written for a person or a model."""


class LocumError(Exception):
    """The base of every error below."""


class DefinitionError(LocumError):
    """An agent, tool or job is declared in a way that cannot work."""


class InvalidValue(LocumError, ValueError):
    """Arguments, an input or a value failed validation."""


class NotFound(LocumError, LookupError):
    """No session, run, job or file has that id."""


class Closed(LocumError):
    """The session, run, job or connection has ended."""


class LimitExceeded(LocumError):
    """A stated limit was reached. Nothing was dropped to make room."""


class StorageError(LocumError):
    """A session cannot be saved or read. What was stored before is left as it is."""


class Busy(StorageError):
    """Another tab or process has the session open."""


class ToolError(LocumError):
    """Raise it in a tool or job to fail: the message is reported, with no traceback."""


class NotExecuted(ToolError):
    """Locum itself refused the call before any of the app's code ran, so it had no effect."""


class Declined(ToolError):
    """The user dismissed a question, or rejected a request."""


class FetchError(ToolError):
    """A `ctx.fetch` was refused, or got no complete response."""


class Stale(NotExecuted):
    """The component changed after it was read, so the act was not applied."""


class ArgumentsRejected(InvalidValue):
    """From a tool that validates elsewhere, such as on the page, before it does anything."""


class CallFailed(LocumError):
    """A macro's call did not succeed."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class JobLost(LocumError):
    """An executor raises it when it cannot know how a job ended."""


class ModelError(LocumError):
    """A model request failed, or its stream broke."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        retryable: bool = False,
        retry_after: float | None = None,
        overflow: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retryable = retryable
        self.retry_after = retry_after
        self.overflow = overflow
        """The request was too long for the model's context."""
