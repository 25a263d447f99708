"""`.env`: where it is found, how it is read, and where its values must not go."""

import json
import os
import subprocess
import sys
from urllib.request import Request, urlopen

import pytest

from chat_events import calls_response, text_response
from locum import ModelError
from locum_host import env_file
from locum_host.bundling.app_bundle import bundle_app
from locum_host.bundling.page import page_files
from locum_host.bundling.site import write_site
from locum_host.errors import HostError
from locum_host.upstreams import upstream_from_environment
from support.docs import examples
from support.servers import KEY

APP = 'from locum import Agent\nagent = Agent("chat:small")\n'
OTHER_KEY = "sk-from-the-shell-0123456789"
ELSEWHERE = "https://models.example/v1"  # Only compared, and never connected to.


@pytest.fixture(autouse=True)
def new_process(tmp_path, monkeypatch):
    """As far as .env can tell."""
    before = dict(os.environ)
    os.environ.pop(env_file.SETTING, None)
    monkeypatch.setattr(env_file, "_loaded", None)
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


def settings_for(server):
    return f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={server.base_url}\n"


@pytest.mark.parametrize(
    ("content", "key"),
    [
        (b"\xef\xbb\xbfOPENAI_API_KEY=sk-1\r\nOTHER=2\r\n", "sk-1"),
        (b"\n# A comment\n  export OPENAI_API_KEY = 'sk-1'  # Mine.", "sk-1"),
        (b'OPENAI_API_KEY="sk#1 2"\rOTHER=', "sk#1 2"),
        (b"OPENAI_API_KEY=old\nOPENAI_API_KEY=sk-1==\t\n", "sk-1=="),
        (b"OPENAI_API_KEY=sk$HOME${PATH}$$", "sk$HOME${PATH}$$"),
        (b'OPENAI_API_KEY="sk-${UNSET:-x}"', "sk-${UNSET:-x}"),
    ],
)
def test_a_key_is_read_as_it_is_written(locum, content, key):
    locum.write(".env", content)
    assert upstream_from_environment("openai").key == key


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"OPENAI_API_KEY={KEY}".encode("utf-16"), " is not UTF-8"),
        (f"OPENAI_API_KEY={KEY}".encode("utf-16-le"), " is not UTF-8"),
        (f"OPENAI_API_KEY={KEY}\n# Café".encode("cp1252"), " is not UTF-8"),
        (f"A=1\r\n\r\n\r\nOPENAI_API_KEY: {KEY}".encode(), ", line 4, is not NAME=value"),
        (f'\nOPENAI_API_KEY="{KEY}\nB=2', ", line 2, is not NAME=value"),
        (KEY, ", line 1, is not NAME=value"),
        (f"$env:OPENAI_API_KEY='{KEY}'", ", line 1, is not NAME=value"),
    ],
)
def test_a_bad_file_is_named_and_never_quoted(locum, content, cause):
    path = locum.write(".env", content)
    with pytest.raises(ModelError) as refusal:
        upstream_from_environment("openai")
    assert f"{path}{cause}" in str(refusal.value)
    assert KEY[3:12] not in str(refusal.value)
    assert "OPENAI_API_KEY" not in os.environ


@pytest.mark.parametrize(
    ("files", "chosen", "found"),
    [
        (["shop/.env", ".env"], "", "shop/.env"),
        (["shop/.env/pyvenv.cfg", ".env"], "", ".env"),
        (["shop/.env", "staging"], "staging", "staging"),
        (["shop/.env"], os.devnull, None),
        (["shop/.env.local", "../.env"], "", None),
    ],
)
def test_where_it_is_looked_for(locum, monkeypatch, files, chosen, found):
    for name in files:
        locum.write(f"here/{name}", f"FOUND={name}")
    monkeypatch.chdir(locum.folder / "here")
    os.environ[env_file.SETTING] = chosen
    env_file.load_env_file(locum.folder / "here/shop/app.py")
    assert os.environ.get("FOUND") == found


def test_a_chosen_file_must_exist():
    os.environ[env_file.SETTING] = "staging"
    with pytest.raises(HostError, match="staging cannot be read: No such file"):
        env_file.load_env_file()


def test_the_example_in_the_manual(locum):
    locum.write(".env", examples("docs/install.md", "dotenv")[0])
    upstream = upstream_from_environment("openai")
    assert (upstream.base_url, upstream.key) == ("http://127.0.0.1:8080/v1", "sk-...")


@pytest.mark.parametrize("own_key", ["", f"OPENAI_API_KEY={KEY}"])
def test_a_key_from_the_environment_does_not_follow_the_file_to_another_machine(locum, own_key):
    path = locum.write(".env", f"OPENAI_BASE_URL={ELSEWHERE}\n{own_key}")
    os.environ["OPENAI_API_KEY"] = OTHER_KEY
    with pytest.raises(ModelError) as refusal:
        upstream_from_environment("openai")
    assert str(refusal.value).startswith(
        f"OPENAI_API_KEY comes from the environment, and OPENAI_BASE_URL from {path}, "
        "so the key is not sent to models.example."
    )


@pytest.mark.parametrize(
    ("in_file", "in_environment", "note"),
    [
        ({"BASE_URL": "http://[::1]/v1", "API_KEY": KEY}, {"API_KEY": OTHER_KEY}, "sent to ::1"),
        ({"API_KEY": KEY}, {"BASE_URL": ELSEWHERE}, "sent to models.example"),
        ({"BASE_URL": ELSEWHERE, "API_KEY": KEY}, {}, ""),
        ({"BASE_URL": ELSEWHERE, "API_KEY": KEY}, {"API_KEY": KEY}, ""),
        ({"BASE_URL": ELSEWHERE}, {"BASE_URL": ELSEWHERE, "API_KEY": OTHER_KEY}, ""),
        ({"BASE_URL": "https://api.openai.com/v1/"}, {"API_KEY": OTHER_KEY}, ""),
    ],
)
def test_the_environment_wins_and_a_mixed_pair_is_told_once(
    locum, capsys, in_file, in_environment, note
):
    locum.write(".env", "".join(f"OPENAI_{name}={value}\n" for name, value in in_file.items()))
    os.environ.update({f"OPENAI_{name}": value for name, value in in_environment.items()})
    for _ in range(2):
        upstream = upstream_from_environment("openai")
    assert {"BASE_URL": upstream.base_url, "API_KEY": upstream.key} == in_file | in_environment
    told = capsys.readouterr().err
    assert note in told and told.count("\n") == bool(note) and upstream.key not in told


def test_a_run_gives_it_to_the_app_and_the_model_server_and_not_to_the_shell(locum, model_server):
    locum.write("shop é/.env", f"{settings_for(model_server)}DATABASE=hunter2\nREGION=file")
    app = """
        import os
        from locum import Agent
        from locum.shell import shell
        agent = Agent("chat:small", instructions=os.environ["DATABASE"], tools=[shell()])
    """
    answers = [calls_response(("1", "shell", {"command": "env"})), text_response("Done.")]
    model_server.answer = lambda body: answers.pop(0)
    env = {"REGION": "real", "LOCUM_SHELL_ENV": "REGION"}
    done = locum("run", locum.write("shop é/app.py", app), "Go.", "--yes", env=env)
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    assert model_server.headers[0]["Authorization"] == f"Bearer {KEY}"
    instructions, *_, printed = (each["content"] for each in model_server.requests[1]["messages"])
    assert "hunter2" in instructions and "REGION=real" in printed
    assert "hunter2" not in printed and "OPENAI_" not in printed


def test_a_plain_program_reads_it(locum, model_server):
    locum.write(".env", settings_for(model_server))
    program = """
        import asyncio
        async def main():
            print((await agent.session().send("Hi.")).text)
        asyncio.run(main())
    """.replace("\n        ", "\n")
    printed = subprocess.check_output([sys.executable, locum.write("app.py", APP + program)])
    assert printed.strip() == b"Hello."
    assert model_server.headers[0]["Authorization"] == f"Bearer {KEY}"


def test_the_proxy_reads_its_key_and_its_token(locum, model_server):
    locum.write(".env", f"{settings_for(model_server)}LOCUM_PROXY_TOKEN=let-me-in")
    url = locum.start("proxy", "--model", "small", "--port", "0").out.wait_for("http://")
    body = json.dumps({"model": "small", "messages": []}).encode()
    request = Request(f"{url}openai/chat/completions", body, {"Content-Type": "application/json"})
    with pytest.raises(OSError, match="401") as refusal:
        urlopen(request)
    refusal.value.close()
    request.add_header("Authorization", "Bearer let-me-in")
    with urlopen(request) as response:
        assert b"Hello." in response.read()
    assert model_server.headers[0]["Authorization"] == f"Bearer {KEY}"


def test_no_pattern_or_reference_publishes_it(locum):
    names = [".env", ".env.local", "data/.env", "data/production.env"]
    for name in [*names, "data/rows.csv"]:
        locum.write(name, "A=1")
    (locum.folder / "data/link.txt").symlink_to("../.env.local")
    locum.write("index.html", "".join(f'<a href="{name}">' for name in [*names, "%2Eenv"]))
    header = '# /// script\n# [tool.locum]\n# data = ["data/*"]\n# static = ["**/*"]\n# ///\n'
    app = locum.write("app.py", header + APP)
    assert sorted(bundle_app(app).files) == ["app.py", "data/rows.csv"]
    assert sorted(page_files(app)) == ["app.py", "data/rows.csv", "index.html"]


@pytest.mark.parametrize(
    ("link", "make", "target"),
    [
        ("settings.py", "symlink_to", ".env"),
        ("index.html", "symlink_to", ".env.local"),
        ("data/values.txt", "hardlink_to", ".env"),
        (".env", "symlink_to", "data/values.txt"),
    ],
)
def test_under_another_name_it_fails_the_build(locum, link, make, target):
    locum.write("data/rows.csv", "")
    getattr(locum.folder / link, make)(locum.write(target, 'PASSWORD="hunter2"'))
    header = '# /// script\n# [tool.locum]\n# data = ["data"]\n# ///\n'
    app = locum.write("app.py", f"{header}{APP}def later(): import settings")
    with pytest.raises(HostError, match=r"is the same file as .*\.env.*never published"):
        write_site(app, locum.folder / "site")


def test_its_key_fails_the_build_even_while_the_environment_overrides_it(locum):
    locum.write(".env", f"OPENAI_API_KEY={KEY}")
    locum.write("app.py", f"{APP}# {KEY}")
    done = locum("build", "app.py", "-o", "site", env={"OPENAI_API_KEY": OTHER_KEY})
    assert done.returncode == 1 and "app.py contains the value of OPENAI_API_KEY" in done.stderr


def test_an_accent_reaches_the_environment_in_an_ascii_locale(locum):
    locum.write(".env", "GREETING=café")
    app = "import os\nfrom locum import Agent, ScriptedModel\n"
    app += "agent = Agent(ScriptedModel([os.environb[b'GREETING'].hex()]))"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = locum("run", locum.write("app.py", app), "Hi.", env=ascii_only)
    assert bytes.fromhex(done.stdout).decode() == "café", done.stderr
