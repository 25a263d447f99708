"""The Worker reports an upload's encoding, and downloads chardet only to detect one."""

import re

from support.servers import STRICT_POLICY, FileServer

APP = """
from locum import Agent, Context, File, ScriptedModel, job

def read_file(file: File) -> str:
    return file.text

@job(on="cpu")
def read_file_on_cpu(file: File) -> str:
    return file.text

async def fetch_text(ctx: Context, url: str) -> list[str]:
    response = await ctx.fetch(url)
    return [response.text, response.encoding]

agent = Agent(ScriptedModel([]), tools=[read_file, read_file_on_cpu, fetch_text])
"""
OFFLINE_HEADER = "# /// script\n# [tool.locum]\n# offline = true\n# ///\n"
TEXT = "name,price\n緑茶,300\n"
SHIFT_JIS_BYTES = list(TEXT.encode("cp932"))

UPLOAD = """
const [bytes, type] = argument;
window.session = await runtime.session();
window.file = await session.upload(new Blob([new Uint8Array(bytes)], { type }), "tea.csv");
return file;"""
READ = 'return (await session.call("read_file", { file }).result).output'
READ_ON_CPU = """
const { output } = await session.call("read_file_on_cpu", { file }).result;
return (await session.jobs.get(output.job).wait()).result;"""


def build_site(locum, source):
    locum.write("index.html", "<!doctype html>")
    return locum.build(locum.write("app.py", source))


def get_lazy_downloads(server):
    return set(re.findall(r"/(rest|chardet)\.\w+\.zip", " ".join(server.requested)))


def test_an_upload_reports_its_encoding_and_downloads_chardet_only_to_detect(locum, open_tab):
    with FileServer(build_site(locum, APP), policy=STRICT_POLICY) as server:
        tab = open_tab(server.url).start()
        assert "encoding" not in tab(UPLOAD, [list(b"\x89PNG\0"), "image/png"])
        assert tab(UPLOAD, [list(TEXT.encode()), "text/csv; charset=utf-8"])["encoding"] == "utf-8"
        assert get_lazy_downloads(server) == set()

        declared = tab(UPLOAD, [list("Ł3".encode("cp1250")), "text/csv; charset=windows-1250"])
        assert (declared["encoding"], tab(READ)) == ("windows-1250", "Ł3")
        assert "chardet" not in get_lazy_downloads(server)

        server.intercept = lambda handler: not handler.send_error(404)
        failed_upload = f"return failure((async () => {{ {UPLOAD} }})())"
        assert "chardet could not be downloaded" in tab(failed_upload, [SHIFT_JIS_BYTES, ""])
        server.intercept = lambda handler: False
        detected = tab(UPLOAD, [SHIFT_JIS_BYTES, "application/vnd.ms-excel"])
        assert (detected["encoding"], tab(READ), tab(READ_ON_CPU)) == ("shift_jis", TEXT, TEXT)


def test_a_fetched_body_is_decoded_by_its_declared_charset(locum, open_tab):
    def send_body(handler):
        if handler.path.endswith("/price"):
            handler.send_response(200)
            handler.send_header("Content-Type", "text/plain; charset=ISO-8859-1")
            handler.end_headers()
            return handler.wfile.write(b"\xa33")

    with FileServer(build_site(locum, APP)) as server:
        server.intercept = send_body
        output = open_tab(server.url).start()(
            """const session = await runtime.session();
            return (await session.call("fetch_text", { url: argument }).result).output""",
            f"{server.url}price",
        )
    assert output == ["£3", "windows-1252"]


def test_an_offline_site_detects_an_encoding_with_no_server(locum, context, open_tab):
    with FileServer(build_site(locum, OFFLINE_HEADER + APP), policy=STRICT_POLICY) as server:
        tab = open_tab(server.url).start()
        tab("await navigator.serviceWorker.ready")
        server.intercept = lambda handler: True
        context.new_cdp_session(tab.page).send("Network.clearBrowserCache")
        tab.page.close()
        tab = open_tab(server.url).start()
        tab(UPLOAD, [SHIFT_JIS_BYTES, "text/csv"])
        assert (tab(READ), tab(READ_ON_CPU)) == (TEXT, TEXT)
