"""Decodes the bytes of files and HTTP responses: by their declared charset, or else by chardet."""

import codecs
import re
from typing import NamedTuple

from .errors import InvalidValue

# UTF-32LE precedes UTF-16LE, whose BOM is a prefix of its own.
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32le",
    codecs.BOM_UTF32_BE: "utf-32be",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_CHARSET_PARAMETER = re.compile(r""";\s*charset\s*=\s*["']?([^\s"',;]+)["']?""", re.IGNORECASE)
# Python's names for encodings that the WHATWG Encoding Standard names differently.
_WEB_LABELS = {
    "cp874": "windows-874",
    "cp932": "shift_jis",
    "cp949": "euc-kr",
    "utf-8-sig": "utf-8",
    "utf-16-be": "utf-16be",
    "utf-16-le": "utf-16le",
}
# A server chooses the label, and these codecs yield lone surrogates or take quadratic time.
_REFUSED_CODECS = {"idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7"}
# ASCII lines, except those with ESC, for ISO-2022-JP, or with "<", for <meta charset>.
_PLAIN_ASCII_LINES = re.compile(rb"^[\0-\x1a\x1c-;=-\x7f]*(?:\n|\Z)", re.MULTILINE)


class Charset(NamedTuple):
    name: str
    """Its WHATWG name, if it has one."""
    codec: str


class DecodedText(NamedTuple):
    text: str
    encoding: str


def decode_text(data: bytes, label: str | None, subject: str) -> DecodedText:
    """Decode by the BOM, or else by the declared `label`, or else by the detected encoding.

    Raises InvalidValue, which names `subject`, for binary data and for an invalid byte.
    """
    bom = next(filter(data.startswith, _BOMS), None)
    label = _BOMS[bom] if bom else label or _detect_encoding(data)
    if label is None:
        raise InvalidValue(
            f"{subject} is not text: it holds binary data, or else its encoding must be declared."
        )
    charset = lookup_charset(label, subject)
    try:
        text = data.decode(charset.codec)
    except UnicodeDecodeError as error:
        raise InvalidValue(
            f"{subject} is not valid {charset.name}: byte 0x{data[error.start]:02x} at offset "
            f"{error.start} cannot be decoded. Save it as UTF-8, or declare its encoding."
        ) from None
    if "\0" in text:
        raise InvalidValue(f"{subject} is not text: as {charset.name}, it holds NUL characters.")
    return DecodedText(text.removeprefix("\ufeff"), charset.name)


def lookup_charset(label: str, subject: str) -> Charset:
    """A WHATWG label means what it means in a browser. Any other names a Python codec."""
    import webencodings

    try:
        if not (web_encoding := webencodings.lookup(label)):
            codec = codecs.lookup(label).name
            if codec not in _WEB_LABELS and codec not in _REFUSED_CODECS:
                "a".encode(codec)  # Raises LookupError for a binary codec, such as zlib.
                return Charset(codec, codec)
            web_encoding = webencodings.lookup(_WEB_LABELS[codec])
        codec = codecs.lookup(web_encoding.codec_info.name).name
        return Charset(web_encoding.name, "gb18030" if codec == "gbk" else codec)  # As browsers do.
    except (LookupError, ValueError):
        raise InvalidValue(
            f"{subject} declares the unsupported charset {label[:100]!r}. "
            "Use a label such as 'utf-8', 'windows-1252' or 'shift_jis'."
        ) from None


def get_charset_label(media_type: str) -> str | None:
    match = _CHARSET_PARAMETER.search(media_type)
    return match[1] if match else None


def set_charset_label(media_type: str, label: str) -> str:
    return f"{_CHARSET_PARAMETER.sub('', media_type)}; charset={label}"


def _detect_encoding(data: bytes) -> str | None:
    import chardet  # The Worker downloads it here.

    # chardet reads only the first 200 kB, and scores ASCII as English: after some ASCII rows it
    # takes Shift_JIS for windows-1252. With a NUL, the data is UTF-16 or binary, and stays whole.
    sample = data if b"\0" in data else _PLAIN_ASCII_LINES.sub(b"", data)
    label = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
        no_match_encoding=None,
    )["encoding"]
    return "utf-8" if label == "ascii" else label  # As a WHATWG label, "ascii" is windows-1252.
