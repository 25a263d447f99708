"""Builds a user's message, with the marks of its attachments and of an import."""

from collections.abc import Iterable
from dataclasses import replace

from .delegation.origins import IMPORT_PREFIX, Source
from .events import StoredEvent
from .files import File, FileRef, Files
from .messages import UserMessage


def store_attachments(files: Iterable[File | FileRef], store: Files) -> tuple[FileRef, ...]:
    """Put each `File` in `store`, and check that `store` has each reference."""
    return tuple(
        store.put(each) if isinstance(each, File) else store.reference(each["file"])
        for each in files
    )


def build_user_message(text: str, files: tuple[FileRef, ...]) -> UserMessage:
    """Each attachment has the origin `imported`, so it is untrusted."""
    sources = tuple(Source(f"file:{each['file']}", "imported") for each in files)
    return UserMessage(text, files, sources)


def mark_if_imported(
    messages: list[UserMessage], later_events: Iterable[StoredEvent]
) -> list[UserMessage]:
    """A message that was queued before an import is the exporter's, whoever sends it."""
    notices = (event.notice for event in later_events if event.type == "notice_queued")
    sources = [each for notice in notices for each in notice.sources]
    imports = [source for source in sources if source.name.startswith(IMPORT_PREFIX)]
    return [replace(message, sources=(*message.sources, *imports)) for message in messages]
