"""The `@job` decorator. To a model, a job is a tool that returns an id at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack, get_args, overload

from ..activity import enter
from ..context import Context
from ..delegation.origins import TRUSTED
from ..errors import DefinitionError
from ..files import Files
from ..homes import importing_module
from ..signatures import Shape
from ..tools import CommonOptions, FunctionTool, P, R
from .context import JobContext

if TYPE_CHECKING:
    from .registry import Executor

Place: TypeAlias = Literal["cpu", "host", "shell", "temporal"]

MADE_HERE = "__locum_cpu_jobs__"


class JobOptions(CommonOptions, total=False):
    input: Any
    on: Place | None
    grace: float
    repeatable: bool


@dataclass(frozen=True, slots=True)
class Address:
    """Where another interpreter finds a CPU job: among those that importing a module makes."""

    module: str
    file: str
    in_package: bool
    index: int
    name: str


class Arguments(dict[str, Any]):
    """Validated, and with their JSON text, for a job that runs elsewhere."""

    text = "{}"


class JobTool(FunctionTool[P, R]):
    context_type = JobContext
    executor: "Executor | None" = None
    """For a job that only this one can run."""

    def __init__(self, function: Callable[P, R], **options: Unpack[JobOptions]) -> None:
        if unsuited := options.keys() - JobOptions.__annotations__.keys():
            raise DefinitionError(f"A job does not take the option `{min(unsuited)}`.")
        common: dict[str, Any] = dict(options)
        input_type = common.pop("input", None)
        self.on: Place | None = common.pop("on", None)
        self.grace: float = common.pop("grace", 1.0)
        """For a process or a Worker: the seconds between asking it to stop and ending it."""
        self.repeatable: bool = common.pop("repeatable", False)
        self.outlives_runtime = self.on not in (None, "cpu")
        super().__init__(function, **common)
        if self.on is not None and self.on not in get_args(Place):
            raise DefinitionError(f"{self.name}: on is one of {get_args(Place)}, not {self.on!r}.")
        if not self.grace >= 0:
            raise DefinitionError(f"{self.name}: grace is a number of seconds.")
        if self.blocks and self.on is None:
            raise DefinitionError(
                f"The job {self.name} would block the agent. "
                'Make it `async def`, or say @job(on="cpu").'
            )
        try:
            subject = f"input for {self.name}"
            self.input = None if input_type is None else Shape(input_type, subject, for_form=True)
        except Exception as error:
            raise DefinitionError(
                f"JSON cannot express the input of {self.name}: {error}"
            ) from None
        self.address = self._register() if self.on == "cpu" else None
        self.result_origin = TRUSTED  # Its `origin` marks what is read from the job, not its id.
        note = "Starts a background job and returns its id at once. You are told when it ends."
        self.description = f"{self.description}\n\n{note}".lstrip()

    def validate(self, arguments: str, files: Files) -> Arguments:
        valid = Arguments(super().validate(arguments, files))
        valid.text = arguments
        return valid

    def label_for(self, arguments: Arguments) -> str:
        return ""

    def required_input(self) -> Shape:
        if self.input is None:
            raise DefinitionError(f"To receive input, declare {self.name} as @job(input=TYPE).")
        return self.input

    async def perform(self, context: JobContext, arguments: dict[str, Any]) -> object:
        """Run the function in this process."""
        enter(self.name)
        invoke = partial(self.invoke, context, arguments)
        return await self._settle(invoke, lambda: context.cancelling)

    async def execute(self, context: Context, arguments: Any) -> object:
        started = context.session.jobs.submit(self, arguments, context.run)
        if entry := context.run.journal.entries.get(context.call_id):
            entry.job = started
        accepts = {"input_schema": self.input.schema} if self.input else {}
        return {"job": started.id, **accepts}

    def _register(self) -> Address:
        home = importing_module()
        if "__file__" not in home:
            raise DefinitionError(f"Define the CPU job {self.name} at the top level of a file.")
        made = home.setdefault(MADE_HERE, [])
        made.append(self)
        in_package = bool(home.get("__package__"))
        module = home["__spec__"].name if in_package else home["__name__"]
        return Address(module, home["__file__"], in_package, len(made) - 1, self.name)


@overload
def job(function: Callable[P, R], /, **options: Unpack[JobOptions]) -> JobTool[P, R]: ...
@overload
def job(**options: Unpack[JobOptions]) -> Callable[[Callable[P, R]], JobTool[P, R]]: ...
def job(function: Any = None, /, **options: Unpack[JobOptions]) -> Any:
    """Make a job from a function. With `input=TYPE` it can `await ctx.receive()`.

    It runs on the agent's event loop, unless `on` names another place.
    """
    return partial(JobTool, **options) if function is None else JobTool(function, **options)
