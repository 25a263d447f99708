"""The examples in the README and the docs run as they are written."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from chat_events import calls_response, text_response
from support.docs import examples


def call_then_quote(tool, arguments):
    def answer(body):
        last = next((each for each in body["messages"] if each["role"] == "tool"), None)
        if last is None:
            return calls_response(("a", tool, arguments))
        return text_response(f"It is {last['content']}.")

    return answer


@pytest.mark.parametrize(
    "name",
    [
        "docs/python.md",
        "docs/jobs.md",
        "docs/delegation.md",
        "docs/components.md",
        "docs/models.md",
        "docs/proxy.md",
        "docs/cpu.md",
        "docs/storage.md",
        "docs/shell.md",
        "docs/host-jobs.md",
    ],
)
def test_a_python_example_runs(name, tmp_path):
    sources = examples(name, "python")
    assert "assert " in sources[0]
    for source in sources:
        (tmp_path / "example.py").write_text(source, "utf-8")
        subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("name", "call", "shown"),
    [
        ("README.md", ("price", {"sku": "A1"}), "It is 19.0."),
        ("docs/javascript.md", ("page_title", {}), "It is Shop."),
        ("docs/elements.md", ("price", {"sku": "A1"}), "It is 19.0."),
        ("docs/components.md", ("board_add", {"title": "Tea"}), "It is null."),
    ],
)
def test_a_page_example_runs_with_the_readmes_app(locum, model_server, page, name, call, shown):
    model_server.answer = call_then_quote(*call)
    app = locum.write("app.py", examples("README.md", "python")[0])
    script = examples(name, "js")[0]
    locum.write("index.html", f'<title>Shop</title><script type="module">{script}</script>')
    page.goto(locum.dev(app, model_server.env).url)
    expect(page.locator("body")).to_contain_text(shown, timeout=30_000)


def test_one_script_tag_and_one_element_embed_the_agent(locum, model_server, page):
    model_server.answer = call_then_quote("price", {"sku": "A1"})
    app = locum.write("app.py", examples("README.md", "python")[0])
    (embedding,) = examples("docs/elements.md", "html")
    locum.write("index.html", f"<!doctype html><h1>A shop</h1>{embedding}")
    page.goto(locum.dev(app, model_server.env).url)
    page.get_by_role("button", name="What is A1?").click()
    expect(page.get_by_role("log")).to_contain_text("It is 19.0.")
