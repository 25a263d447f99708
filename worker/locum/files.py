"""Bytes stay out of the log: a session keeps them, and values hold a small reference."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NotRequired

from pydantic_core import core_schema
from typing_extensions import TypedDict

from .charsets import DecodedText, decode_text, get_charset_label, lookup_charset, set_charset_label
from .errors import InvalidValue, LimitExceeded, NotFound
from .ids import new_id

MAX_SESSION_BYTES = 512 * 2**20
MAX_SESSION_FILES = 100_000
MAX_LABEL_CHARS = 4_096
MAX_INLINED_BYTES = 256 * 2**10
"""An attached text file up to this size is quoted to the model."""

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb"%PDF",
}


class FileRef(TypedDict):
    """Stands for a file in a JSON value."""

    file: str
    name: str
    media_type: str
    size: int
    encoding: NotRequired[str]
    """`File.encoding`. Only the reference to an uploaded text file has it."""


@dataclass(frozen=True)
class File:
    """Bytes with a name. A tool or job can take one as a parameter, or return one."""

    data: bytes = field(repr=False)
    name: str = ""
    media_type: str = "application/octet-stream"

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes | bytearray | memoryview):
            raise InvalidValue(f"A file's data is bytes, not a {type(self.data).__name__}.")
        object.__setattr__(self, "data", bytes(self.data))
        for label in ("name", "media_type"):
            if not isinstance(text := getattr(self, label), str):
                raise InvalidValue(f"A file's {label} is a string, not a {type(text).__name__}.")
            if len(text) > MAX_LABEL_CHARS:
                raise InvalidValue(f"A file's {label} is at most {MAX_LABEL_CHARS} characters.")
            # A name from the file system can hold lone surrogates.
            object.__setattr__(self, label, text.encode(errors="backslashreplace").decode())

    @property
    def text(self) -> str:
        """Decoded by its BOM, or else the `charset` in `media_type`, or else by detection.

        Raises InvalidValue if `data` is binary, or is invalid in that encoding.
        """
        return self._decode().text

    @cached_property
    def encoding(self) -> str | None:
        """The encoding that `text` uses, or None if `text` raises InvalidValue."""
        with suppress(InvalidValue):
            return self._decode().encoding
        return None

    def with_encoding(self, encoding: str) -> "File":
        """Return a copy whose `media_type` declares `encoding`, such as "shift_jis"."""
        charset = lookup_charset(encoding, f"The file {self.name!r}")
        return replace(self, media_type=set_charset_label(self.media_type, charset.name))

    def _decode(self) -> DecodedText:
        subject = f"The file {self.name!r}"
        if media_type := sniff_media_type(self.data):
            raise InvalidValue(f"{subject} is not text: its content is {media_type}.")
        return decode_text(self.data, get_charset_label(self.media_type), subject)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        reference = core_schema.typed_dict_schema(
            {"file": core_schema.typed_dict_field(core_schema.str_schema())},
            extra_behavior="ignore",
        )
        from_reference = core_schema.with_info_after_validator_function(_resolve, reference)
        return core_schema.json_or_python_schema(
            json_schema=from_reference,
            python_schema=core_schema.is_instance_schema(cls),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda file, info: info.context.put(file), info_arg=True, when_used="json"
            ),
        )


def sniff_media_type(data: bytes) -> str | None:
    """The type of an image or PDF, by its signature. A declared type comes from the file's name."""
    found = (name for name, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
    return next(found, None)


def add_encoding(reference: FileRef, encoding: str | None) -> FileRef:
    """Not part of every reference, since detection takes time and, in the Worker, a download."""
    return {**reference, "encoding": encoding} if encoding else reference


def _resolve(reference: dict[str, str], info: core_schema.ValidationInfo) -> File:
    files: Files | None = info.context
    try:
        return (files or Files()).get(reference["file"])
    except NotFound as error:
        raise ValueError(str(error)) from None


class Files:
    """The files of one session."""

    def __init__(self) -> None:
        self.kept: dict[str, File] = {}
        self.on_change: Callable[[str], None] | None = None
        self._size = 0

    def put(self, file: File, file_id: str | None = None) -> FileRef:
        if file_id in self.kept:
            return self.reference(file_id)
        size = len(file.data)
        if self._size + size > MAX_SESSION_BYTES:
            raise LimitExceeded(
                f"A session holds at most {MAX_SESSION_BYTES // 2**20} MiB of files, "
                f"and {size} more bytes do not fit."
            )
        if len(self.kept) >= MAX_SESSION_FILES:
            raise LimitExceeded(f"A session holds at most {MAX_SESSION_FILES} files.")
        file_id = file_id or new_id("file")
        self.kept[file_id] = file
        self._size += size
        if self.on_change:
            self.on_change(file_id)
        return self.reference(file_id)

    def reference(self, file_id: str) -> FileRef:
        file = self.get(file_id)
        size = len(file.data)
        return {"file": file_id, "name": file.name, "media_type": file.media_type, "size": size}

    def get(self, reference: FileRef | str) -> File:
        file_id = reference if isinstance(reference, str) else reference["file"]
        if file_id not in self.kept:
            raise NotFound(f"This session has no file {file_id!r}.")
        return self.kept[file_id]

    def referred_to_in(self, value: object) -> tuple[FileRef, ...]:
        """The files that a JSON value refers to."""
        found: dict[str, None] = {}
        unvisited = [value] if self.kept else []
        while unvisited:
            item = unvisited.pop()
            if isinstance(item, dict):
                if isinstance(file_id := item.get("file"), str) and file_id in self.kept:
                    found[file_id] = None
                item = list(item.values())
            if isinstance(item, list):
                unvisited += reversed(item)
        return tuple(map(self.reference, found))

    def remove(self, reference: FileRef | str) -> None:
        """Free a file. References to it stop working."""
        self._size -= len(self.get(reference).data)
        file_id = reference if isinstance(reference, str) else reference["file"]
        del self.kept[file_id]
        if self.on_change:
            self.on_change(file_id)

    def copy_from(self, other: "Files") -> None:
        self.kept.update(other.kept)
        self._size += other._size
