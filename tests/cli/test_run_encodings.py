"""How `locum run` decodes attachments and stdin."""

import pytest

APP = """
from locum import Agent
agent = Agent("chat:test-model")
"""


@pytest.fixture
def run_app(locum, model_server):
    app = locum.write("app.py", APP)
    return lambda *arguments, **env: locum("run", app, *arguments, env=model_server.env | env)


def get_prompts(model_server):
    return [str(body["messages"][-1]["content"]) for body in model_server.requests]


def test_a_detected_encoding_is_used_and_reported(locum, model_server, run_app):
    locum.write("tea.csv", "name,price\n緑茶,300\n".encode("cp932"))
    done = run_app("Read it.", "--file", "tea.csv")
    assert "緑茶,300" in get_prompts(model_server)[0]
    assert "tea.csv is read as shift_jis" in done.stderr


def test_the_encoding_option_overrides_detection_and_skips_images(locum, model_server, run_app):
    locum.write("tea.csv", "Tea,£3\n".encode("cp1252"))
    locum.write("tea.png", b"\x89PNG\0")
    done = run_app("Read it.", "--file", "tea.csv", "--file", "tea.png", "--encoding", "latin1")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Tea,£3" in get_prompts(model_server)[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--file", "tea.csv", "--encoding", "utf-8"], "not valid utf-8: byte 0xa3 at offset 4"),
        (["--file", "tea.csv", "--encoding", "klingon"], "unsupported charset 'klingon'"),
        (["--encoding", "utf-8"], "no --file was given"),
    ],
)
def test_a_wrong_encoding_option_fails_early(locum, model_server, run_app, arguments, cause):
    locum.write("tea.csv", "Tea,£3\n".encode("cp1252"))
    done = run_app("Read it.", *arguments)
    assert cause in done.stderr
    assert (done.returncode, model_server.requests) == (1, [])


def test_a_line_of_stdin_that_is_not_utf8_is_refused(locum, model_server):
    lines = locum.write("lines.txt", "緑茶\n".encode("cp932") + "緑茶\n".encode())
    with lines.open() as stdin:
        child = locum.start("run", locum.write("app.py", APP), env=model_server.env, stdin=stdin)
    assert child.wait(60) == 1
    assert get_prompts(model_server) == ["緑茶"]
    assert "A line of stdin is not valid utf-8" in child.err.whole()


def test_chardet_is_imported_only_to_detect(locum, run_app):
    locum.write("tea.csv", "Tea,3\n")
    arguments = ["Read it.", "--file", "tea.csv"]
    assert "chardet" in run_app(*arguments, PYTHONVERBOSE="1").stderr
    assert "chardet" not in run_app(*arguments, "--encoding", "utf-8", PYTHONVERBOSE="1").stderr
