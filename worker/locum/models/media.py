"""Which of a message's files a model is shown, and how."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..delegation.origins import Source, delimited
from ..errors import InvalidValue, NotFound
from ..files import MAX_INLINED_BYTES, FileRef, Files, add_encoding, sniff_media_type
from ..values import as_text

# Anthropic's limit of 5 MiB counts an image as base64.
MAX_SHOWN_BYTES = 5 * 2**20 * 3 // 4


@dataclass(slots=True)
class Media:
    name: str
    media_type: str
    base64: str

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def media_in(references: Iterable[FileRef], files: Files) -> Iterator[Media]:
    """A file that a provider would refuse is left out, or it would fail every later request."""
    for reference in references:
        data = _data(reference, files)
        if len(data) <= MAX_SHOWN_BYTES and (media_type := sniff_media_type(data)):
            yield Media(reference["name"] or "file", media_type, b64encode(data).decode())


def attachment_text(reference: FileRef, files: Files, sources: Iterable[Source]) -> str:
    """Every attachment is named, so that the model can pass it to a tool. A text file is quoted."""
    if (file := files.kept.get(reference["file"])) is None:
        return delimited(f"Attached: {as_text(reference)}", sources)
    text = f"Attached: {as_text(add_encoding(reference, file.encoding))}"
    if 0 < len(file.data) <= MAX_INLINED_BYTES and not sniff_media_type(file.data):
        try:
            text += f"\n{file.text}"
        except InvalidValue as error:
            text += f"\nIts content is not quoted. {error}"
    return delimited(text, sources)


def _data(reference: FileRef, files: Files) -> bytes:
    try:
        return files.get(reference).data
    except NotFound:
        return b""
