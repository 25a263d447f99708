"""Logs which model a session uses, and finds that model again when the session is reopened."""

from collections.abc import Iterable

from ..errors import ModelError
from ..events import ModelChanged
from . import resolve_model
from .base import Model, ModelRequest, ResponseEnd, ResponseWriter


def describe_model(model: Model, *, is_named: bool) -> ModelChanged:
    return ModelChanged(model.name, getattr(model, "upstream", None), is_named)


def restore_model(event: ModelChanged, candidates: Iterable[Model | None]) -> Model:
    """Never another model, since the conversation may have been moved to keep it private."""
    if event.is_named:
        return resolve_model(event.model)
    for model in filter(None, candidates):
        if (model.name, getattr(model, "upstream", None)) == (event.model, event.upstream):
            return model
    return _UnavailableModel(event.model, event.upstream)


class _UnavailableModel:
    def __init__(self, name: str, upstream: str | None) -> None:
        self.name = name
        self.upstream = upstream

    async def respond(self, request: ModelRequest, writer: ResponseWriter) -> ResponseEnd:
        raise ModelError(
            f"This session was set to the model object {self.name!r}, which cannot be stored. "
            "Pass it to session.set_model() again after opening the session."
        )
