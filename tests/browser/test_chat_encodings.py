"""The visitor sees the encoding of an attached text file, and can override it before sending."""

import pytest
from playwright.sync_api import expect

from support.panel import STARTING, Panel
from support.servers import FileServer

JAPANESE = "商品,数量\n緑茶,19\nほうじ茶,22\n抹茶のお菓子,41\n"


@pytest.fixture(scope="module")
def shared_talk_panel(browser, talk_site):
    """Has no content security policy, so that the page can reach a model server."""
    with FileServer(talk_site) as server, browser.new_context() as context:
        yield Panel(context.new_page()).open(server.url)


@pytest.fixture
def panel(talk_panel, model_server):
    talk_panel.js(
        """agent.runtime.setUpstream("openai", { baseUrl: argument });
        await session.setModel("chat:m");""",
        model_server.base_url,
    )
    return talk_panel


def send_and_get_prompt(panel, model_server):
    panel.say("Read it.")
    expect(panel.log.locator("locum-markdown")).to_have_text("Hello.", **STARTING)
    return str(model_server.requests[0]["messages"][-1]["content"])


def test_the_detected_encoding_is_shown_before_and_after_sending(panel, model_server):
    panel.choose("Attach files", "tea.csv", JAPANESE.encode("shift_jis"), "text/csv")
    expect(panel.page.get_by_label("Encoding of tea.csv")).to_have_value("shift_jis", **STARTING)
    expect(panel.page.get_by_text("商品,数量")).to_be_visible()
    panel.audit()
    assert "緑茶,19" in send_and_get_prompt(panel, model_server)
    expect(panel.button("Save tea.csv")).to_contain_text("SHIFT_JIS")


def test_the_model_gets_the_text_in_the_chosen_encoding(panel, model_server):
    content = "Łódź,19".encode("cp1250")
    panel.choose("Attach files", "towns.csv", content, "application/vnd.ms-excel")
    encoding = panel.page.get_by_label("Encoding of towns.csv")
    expect(encoding).to_be_visible(**STARTING)
    encoding.select_option("utf-8")
    expect(panel.page.get_by_text("cannot read this file as text")).to_be_visible()
    encoding.select_option("koi8-r")
    expected = content.decode("koi8-r")
    expect(panel.page.get_by_text(expected)).to_be_visible()
    assert expected in send_and_get_prompt(panel, model_server)


def test_utf_8_has_no_preview_and_an_image_has_no_encoding(panel):
    panel.choose("Attach files", "logo.png", b"\x89PNG\r\n\x1a\n", "image/png")
    panel.choose("Attach files", "tea.csv", JAPANESE.encode(), "text/csv")
    expect(panel.page.get_by_label("Encoding of tea.csv")).to_have_value("utf-8", **STARTING)
    expect(panel.page.get_by_label("Encoding of logo.png")).to_have_count(0)
    expect(panel.page.get_by_text("商品,数量")).to_have_count(0)
    assert '"files":0' in panel.js("return (await session.export()).text()")
    panel.button("Remove logo.png").click()
    panel.button("Remove tea.csv").click()
