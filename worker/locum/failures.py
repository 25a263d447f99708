"""Turns an exception from the app's code into a message, and shows its traceback."""

import logging
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from .control_chars import escape_log_record
from .errors import InvalidValue, LocumError
from .masking import mask_error
from .values import portable_text

logger = logging.getLogger("locum")
logger.addFilter(escape_log_record)

_PROBLEMS_LISTED = 10
_PROBLEMS_READ = 10_000
_PROBLEM_CHARS = 1_000


def report(error: BaseException, where: str) -> str:
    """Describe an error. The traceback goes to the developer, never to the model or the log."""
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(report(each, where) for each in error.exceptions[:_PROBLEMS_LISTED])
    if isinstance(error, LocumError):
        return portable_text(mask_error(str(error)))
    logger.error("%s raised an exception", where, exc_info=error)
    try:
        detail = str(error)
    except Exception:
        # A broken __str__ must not cost the call its result.
        detail = ""
    name = type(error).__name__
    return portable_text(f"{name}: {mask_error(detail)}" if detail else name)


def invalid(subject: str, error: ValidationError) -> InvalidValue:
    """List what failed validation, without echoing a possibly huge input."""
    if error.error_count() > _PROBLEMS_READ:
        return InvalidValue(f"Invalid {subject}: {error.error_count()} parts of it are wrong.")
    problems = error.errors(include_url=False, include_input=False, include_context=False)
    lines = [_problem(problem["loc"], problem["msg"]) for problem in problems[:_PROBLEMS_LISTED]]
    if len(problems) > _PROBLEMS_LISTED:
        lines.append(f"and {len(problems) - _PROBLEMS_LISTED} more")
    return InvalidValue(f"Invalid {subject}: {'; '.join(lines)}.")


def failing_fast(schema: Any) -> SchemaValidator:
    """It stops at a collection's first bad item. Each error takes far more memory than its item."""

    def hastened(part: Any) -> Any:
        if type(part) is not dict:
            return list(map(hastened, part)) if type(part) is list else part
        is_schema = isinstance(part.get("type"), str)
        copy = {
            key: value if is_schema and key in ("default", "expected") else hastened(value)
            for key, value in part.items()
        }
        is_collection = part.get("type") in ("list", "tuple", "set", "dict")
        return copy | {"fail_fast": True} if is_collection else copy

    return SchemaValidator(hastened(schema))


def _problem(location: tuple[Any, ...], message: str) -> str:
    place = ".".join(map(str, location))[:_PROBLEM_CHARS]
    return f"{place}: {message[:_PROBLEM_CHARS]}" if location else message[:_PROBLEM_CHARS]
