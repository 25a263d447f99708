"""Each link and image in a model's answer shows its real destination."""

import pytest
from playwright.sync_api import expect

LABEL = "https://bank.example/login"
# The visual order of the destination's characters, from their positions on the screen.
READ_LEFT_TO_RIGHT = """(destination) => {
    const text = destination.firstChild, range = new Range();
    const boxes = [...text.data].map((character, index) => {
        range.setStart(text, index);
        range.setEnd(text, index + 1);
        return { character, box: range.getBoundingClientRect() };
    });
    boxes.sort((a, b) => a.box.top - b.box.top || a.box.left - b.box.left);
    return boxes.map(({ character }) => character).join("");
}"""


def render_answer(panel, markdown):
    panel.run(f"say {markdown} End.")
    answer = panel.log.locator("locum-markdown")
    expect(answer).to_contain_text("End.")
    return answer


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        (f"[{LABEL}](https://other.example/?q=SECRET)", "other.example"),
        (f'[{LABEL}](https://other.example:8443/ "bank.example")', "other.example:8443"),
        (f"![{LABEL}](https://other.example/a.png)", "other.example"),
        ("<https://bank.example:login@other.example/>", "other.example"),
        ("https://bank.example@other.example/login", "other.example"),
        (f"[{LABEL}](https://b\u0430nk.example/)", "xn--bnk-6cd.example"),
        (f"[{LABEL}](https://other。example/)", "other.example"),
        (f"[{LABEL}\u2069\u202e](https://elpmaxe.knab.example/)", "elpmaxe.knab.example"),
        ("\u202e<https://other.example/elpmaxe.knab>", "other.example"),
        ("[help@bank.example](mailto:a@other.example?body=SECRET)", "mailto:a@other.example"),
        (
            "[Write](mailto:help@bank.example?subject=Hi&BCC=a@other.example)",
            "mailto:help@bank.example BCC=a@other.example",
        ),
        ("[Write](mailto:\u202ea@other.example)", "mailto:%E2%80%AEa@other.example"),
    ],
)
def test_a_link_shows_its_destination(talk_panel, markdown, expected):
    link = render_answer(talk_panel, markdown).get_by_role("link")
    assert link.inner_text().endswith(f" {expected}")
    assert link.locator(".destination").evaluate(READ_LEFT_TO_RIGHT) == expected
    assert link.evaluate("(link) => link.username + link.password") == ""
    assert link.get_attribute("title") == link.get_attribute("href")


@pytest.mark.parametrize(
    "url",
    [
        "/login",
        "login",
        "//other.example/",
        "#top",
        "https:login",
        "h&#1;ttps://other.example/",
        "https://",
        "mailto://other.example/",
    ],
)
def test_a_relative_or_malformed_url_is_not_a_link(talk_panel, url):
    answer = render_answer(talk_panel, f"[Log in]({url})")
    assert answer.inner_text().strip() == "Log in End."
    assert answer.locator("a").count() == 0


@pytest.mark.parametrize("padding", ["\n\u2800" * 60, "\u2800" * 3000], ids=["lines", "blanks"])
def test_a_label_that_could_hide_the_destination_is_not_clickable(talk_panel, padding):
    answer = render_answer(talk_panel, f"[Log in{padding}](https://other.example/)")
    expect(answer.get_by_role("link")).to_have_text("other.example")


def test_a_linked_image_shows_both_destinations(talk_panel):
    answer = render_answer(talk_panel, "[![Logo](https://a.example/a.png)](https://b.example/)")
    expect(answer.get_by_role("link")).to_have_text(["b.example", "Image: Logo a.example"])


def test_a_long_host_is_not_clipped(talk_panel):
    host = f"bank.example.{'a' * 60}.{'b' * 60}.other.example"
    answer = render_answer(talk_panel, f"[Log in](https://{host}/)")
    expect(answer.get_by_text(host)).to_be_in_viewport(ratio=1)
    talk_panel.audit()
