"""Derives a JSON Schema and a validator from a function's signature and docstring."""

import inspect
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from .context import BaseContext
from .docstrings import split_docstring
from .errors import DefinitionError
from .failures import failing_fast, invalid
from .files import Files
from .values import Json, portable

_FULLY_REPORTED_CHARS = 100_000


class _SchemaWithoutTitles(GenerateJsonSchema):
    """A title repeats the field's name, and costs tokens on every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _FormSchema(_SchemaWithoutTitles):
    """Marks a `default_factory`, so that a form does not omit that field when it is blank."""

    def default_schema(self, schema: Any) -> Any:
        marker = {"x-default-factory": True} if "default_factory" in schema else {}
        return super().default_schema(schema) | marker


class Shape:
    """A type that JSON text is validated against."""

    def __init__(self, annotation: Any, subject: str, *, for_form: bool = False) -> None:
        adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        generator = _FormSchema if for_form else _SchemaWithoutTitles
        schema = adapter.json_schema(schema_generator=generator)
        schema.pop("title", None)
        self.schema: dict[str, Json] = portable(schema, Files())
        self._validator, self._core_schema = adapter.validator, adapter.core_schema
        self._subject = subject

    @classmethod
    def of_schema(cls, schema: dict[str, Json]) -> "Shape":
        """Describes a value that is validated by whoever it is passed on to."""
        shape = cls(Any, "value")
        shape.schema = schema
        return shape

    def validate(self, text: str, files: Files) -> Any:
        is_long = len(text) > _FULLY_REPORTED_CHARS
        validator = failing_fast(self._core_schema) if is_long else self._validator
        try:
            return validator.validate_json(text, context=files)
        except ValidationError as error:
            raise invalid(self._subject, error) from None


class Signature:
    def __init__(self, function: Callable[..., Any], name: str, context: type) -> None:
        self._name = name
        self._source = inspect.unwrap(function.func if isinstance(function, partial) else function)
        if not inspect.isroutine(self._source) and not isinstance(self._source, type):
            call_method = type(self._source).__call__
            self._source = call_method if call_method.__doc__ else self._source
            self._namespace = getattr(call_method, "__globals__", None)
        else:
            self._namespace = getattr(self._source, "__globals__", None)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise self._unusable("it is a generator. Return one value")
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError, NameError) as error:
            raise self._unusable(f"its signature cannot be read ({error})") from None
        if isinstance(function, partial):
            # What the app has bound is not the model's to override.
            parameters = [each for each in parameters if each.name not in function.keywords]

        self._context: inspect.Parameter | None = None
        if parameters and _is(self._type_of(parameters[0]), context):
            self._context = parameters.pop(0)
        fields = {each.name: self._field(each, context) for each in parameters}
        self.parameter_names = list(fields)
        self.arguments = self._shape(fields)
        self.description, described = split_docstring(inspect.getdoc(self._source) or "", fields)
        # By position, because a field with an alias has another name in the schema.
        for parameter, schema in zip(
            fields, self.arguments.schema["properties"].values(), strict=False
        ):
            if parameter in described:
                schema.setdefault("description", described[parameter])

    def call(self, function: Callable[..., Any], context: object, arguments: dict[str, Any]) -> Any:
        if self._context is None:
            return function(**arguments)
        if self._context.kind is self._context.KEYWORD_ONLY:
            return function(**arguments, **{self._context.name: context})
        return function(context, **arguments)

    def _type_of(self, parameter: inspect.Parameter) -> Any:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise self._unusable(f"a model cannot fill `{parameter}`. Name each parameter")
        if parameter.name == "self" and parameter.annotation is parameter.empty:
            raise self._unusable("it is an unbound method. Pass `tool(instance.method)` instead")
        if parameter.annotation is parameter.empty:
            raise self._unusable(f"the parameter {parameter.name!r} has no type annotation")
        holder = SimpleNamespace(__annotations__={"type": parameter.annotation})
        try:
            return get_type_hints(holder, self._namespace, include_extras=True)["type"]
        except Exception as error:
            problem = f"the type of {parameter.name!r} cannot be resolved ({error})"
            raise self._unusable(problem) from None

    def _field(self, parameter: inspect.Parameter, context: type) -> Any:
        annotation = self._type_of(parameter)
        if _is(annotation, BaseContext):
            raise self._unusable(f"{parameter.name!r} must come first and be a {context.__name__}")
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise self._unusable(f"{parameter.name!r} is positional-only, and a model passes names")
        default = parameter.default
        if default is parameter.empty:
            return annotation
        return Annotated[annotation, default if isinstance(default, FieldInfo) else Field(default)]

    def _shape(self, fields: dict[str, Any]) -> Shape:
        try:
            return _arguments_shape(self._name, fields)
        except Exception as error:
            # pydantic's error does not say which parameter it is about.
            for name, annotation in fields.items():
                try:
                    _arguments_shape(self._name, {name: annotation})
                except Exception as cause:
                    reason = str(cause).partition("\n")[0].partition(". Set ")[0]
                    raise self._unusable(f"JSON cannot express {name!r} ({reason})") from None
            raise self._unusable(str(error)) from None

    def _unusable(self, problem: str) -> DefinitionError:
        code = getattr(self._source, "__code__", None)
        place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
        return DefinitionError(f"{self._name}{place} cannot be offered to a model: {problem}.")


def _is(annotation: Any, base: type) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        return any(_is(member, base) for member in get_args(annotation))
    origin = get_origin(annotation) or annotation
    return isinstance(origin, type) and issubclass(origin, base)


def _arguments_shape(name: str, fields: dict[str, Any]) -> Shape:
    # A TypedDict, because a model class would reserve names such as `copy` and `schema`.
    make_type: Any = TypedDict
    arguments = make_type("Arguments", fields)
    arguments.__pydantic_config__ = ConfigDict(extra="forbid")
    return Shape(arguments, f"arguments for {name}")
