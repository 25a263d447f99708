"""Files, attachments and fetched bodies are decoded by one rule."""

import pytest

from kit import raises
from locum import Agent, File, InvalidValue
from locum.host import FetchResponse
from upstreams import Upstreams, say

# For a test that opens no session, and so has no log to compare.
without_parity = pytest.mark.locum(parity=False)

JAPANESE = "name,price\n緑茶,19\n"
WESTERN = "name;city;price\r\nJosé;São Paulo;3,50 €\r\nRenée Müller;Genève;2,00 €\r\n"
RUSSIAN = "товар,цена\r\nчай зелёный,19\r\n"  # noqa: RUF001
# The text, the codec that writes it, and the encoding that is reported.
UNDECLARED_SAMPLES = [
    (JAPANESE, "cp932", "shift_jis"),
    ("品名,価格\r\n緑茶,300\r\n①ほうじ茶,250\r\n", "cp932", "shift_jis"),
    (JAPANESE, "iso2022_jp", "iso-2022-jp"),
    (WESTERN, "cp1252", "windows-1252"),
    (RUSSIAN, "cp1251", "windows-1251"),
    ("名称,价格\r\n绿茶,19\r\n", "gbk", "gb18030"),
    ("이름,가격\r\n녹차,19\r\n", "cp949", "euc-kr"),
    ('<meta charset="windows-1252">\n£3\n', "cp1252", "windows-1252"),
    (JAPANESE, "utf-8", "utf-8"),
    (JAPANESE, "utf-8-sig", "utf-8"),
    (JAPANESE, "utf-16", "utf-16le"),
    (JAPANESE, "utf-16-be", "utf-16be"),
    (JAPANESE, "utf-32", "utf-32-le"),
    ("name,price\ntea,3", "ascii", "utf-8"),
    ("id\x01name\n\x1b[31mfailed\x1b[0m\n\x1a", "ascii", "utf-8"),
    ("", "ascii", "utf-8"),
]


def make_file_and_response(data, media_type):
    return File(data, "a.csv", media_type), FetchResponse(200, {"content-type": media_type}, data)


async def get_model_input(file):
    upstreams = Upstreams(say("Seen."))
    await Agent("chat:a").session().send("Look.", files=[file])
    return upstreams.bodies[0]["messages"][0]["content"]


@without_parity
async def test_an_undeclared_encoding_is_detected_whatever_the_media_type():
    for text, codec, expected in UNDECLARED_SAMPLES:
        for media_type in ("text/csv", "application/vnd.ms-excel"):
            for source in make_file_and_response(text.encode(codec), media_type):
                assert source.text == text
                assert source.encoding == expected


@without_parity
async def test_a_declared_charset_is_used_with_its_meaning_in_a_browser():
    for text, codec, parameter, expected in [
        ("£3", "cp1252", "charset=windows-1252", "windows-1252"),
        ("绿茶 €3", "gb18030", "charset=gb2312", "gbk"),
        ("Ł3", "cp1250", 'header=present; CHARSET="Windows-1250"', "windows-1250"),
        ("3 €", "cp1252", "charset=ISO-8859-1", "windows-1252"),
        ("①髙", "cp932", "charset=x-sjis", "shift_jis"),
        ("①髙", "cp932", "charset=cp932", "shift_jis"),
        ("Müller", "cp850", "charset=cp850", "cp850"),
        ("café", "utf-8-sig", "charset=shift_jis", "utf-8"),
    ]:
        for source in make_file_and_response(text.encode(codec), f"text/csv;{parameter}"):
            assert source.text == text
            assert source.encoding == expected


@without_parity
async def test_the_first_non_ascii_byte_may_come_late():
    ascii_rows = "1042,green tea,19.50\r\n" * 50_000
    for text, codec in [(JAPANESE, "cp932"), (RUSSIAN, "cp1251"), (WESTERN, "utf-8")]:
        file = File((ascii_rows + text).encode(codec), "a.csv", "text/csv")
        assert file.text[len(ascii_rows) :] == text


@without_parity
async def test_undecodable_data_is_refused_with_the_cause():
    for data, media_type, cause in [
        (bytes(range(256)), "text/csv", "is not text"),
        (b"PK\3\4\x14\0\0\0\x08\0\xe9", "text/csv; charset=latin1", "is not text"),
        (b"caf\xe9,19", "text/csv; charset=utf-8", "not valid utf-8: byte 0xe9 at offset 3"),
        (b"a", "text/csv; charset=klingon", "unsupported charset 'klingon'"),
        (b"\\ud800", "text/csv; charset=unicode_escape", "unsupported charset"),
        (b"a", "text/csv; charset=zlib", "unsupported charset"),
    ]:
        for source in make_file_and_response(data, media_type):
            with raises(InvalidValue, cause):
                _ = source.text
            assert source.encoding is None


@without_parity
async def test_with_encoding_replaces_the_declared_charset():
    file = File("£3".encode("cp1252"), "a.csv", "text/csv; charset=utf-8").with_encoding("latin1")
    assert (file.text, file.media_type) == ("£3", "text/csv; charset=windows-1252")
    with raises(InvalidValue, "unsupported charset 'klingon'"):
        file.with_encoding("klingon")


@without_parity
async def test_json_follows_the_declared_charset_and_is_otherwise_utf8():
    headers = {"content-type": "application/json; charset=shift_jis"}
    assert FetchResponse(200, headers, '"緑茶"'.encode("cp932")).json() == "緑茶"
    assert FetchResponse(200, {}, '"緑茶"'.encode("utf-8-sig")).json() == "緑茶"
    with raises(InvalidValue, "not valid utf-8"):
        FetchResponse(200, {}, '"緑茶"'.encode("cp932")).json()


async def test_the_model_gets_an_attachments_text_and_encoding_or_the_decoding_error():
    content = await get_model_input(File(JAPANESE.encode("cp932"), "a.csv", "text/csv"))
    assert JAPANESE in content and '"encoding":"shift_jis"' in content
    excel_file = File(WESTERN.encode("cp1252"), "a.csv", "application/vnd.ms-excel")
    assert WESTERN in await get_model_input(excel_file)
    content = await get_model_input(File(b"caf\xe9,19", "a.csv", "text/csv; charset=utf-8"))
    assert "'a.csv' is not valid utf-8" in content and '"encoding"' not in content
