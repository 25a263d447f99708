"""No text from a model, tool, file or server can control the terminal."""

import os
import shlex
import subprocess
import sys

import pytest

# It sets the window's title, and clears the screen by the 8-bit CSI.
PAYLOAD = "\x1b]0;title\x07\x9b2J"
ESCAPED_PAYLOAD = r"\x1b]0;title\x07\x9b2J"

APP = f"""
import asyncio, logging, threading, warnings
from locum import Agent, ScriptedModel, call, job

def raise_error(text: str):
    raise ValueError(text)

@job
async def raise_in_job(text: str):
    raise ValueError(text)

@job(on="cpu")
def raise_on_cpu(text: str):
    print(text)
    raise ValueError(text)

def raise_in_thread(text: str):
    thread = threading.Thread(target=raise_error, args=[text])
    thread.start()
    thread.join()

async def raise_in_callback(text: str):
    asyncio.get_running_loop().call_soon(raise_error, text)

def log_text(text: str):
    logging.basicConfig()
    logging.getLogger("library").error(text)

def warn_text(text: str):
    warnings.warn(text)

def print_text(text: str):
    print("Printed", text)

def reply(request):
    last = request.messages[-1]
    return call(last.text, text={PAYLOAD!r}) if last.role == "user" else "Done."

tools = [raise_error, raise_in_job, raise_on_cpu, raise_in_thread, raise_in_callback]
agent = Agent(ScriptedModel(reply), tools=[*tools, log_text, warn_text, print_text])
"""


def assert_escaped(output, prefix):
    assert not set(output) & set("\x1b\x07\x9b")
    assert prefix + ESCAPED_PAYLOAD in output


@pytest.mark.parametrize(
    ("tool_name", "prefix"),
    [
        ("raise_error", "\nValueError: "),
        ("raise_in_job", "\nValueError: "),
        ("raise_on_cpu", "\nValueError: "),
        ("raise_in_thread", "\nValueError: "),
        ("raise_in_callback", "\nValueError: "),
        ("log_text", "ERROR:library:"),
        ("warn_text", "UserWarning: "),
        ("print_text", "Printed "),
    ],
    ids=lambda value: value.strip(),
)
def test_run_escapes_what_a_tool_raises_logs_or_prints(locum, tool_name, prefix):
    done = locum("run", locum.write("app.py", APP), tool_name)
    assert_escaped(done.stdout + done.stderr, prefix)


def test_run_escapes_an_mcp_servers_stderr(locum):
    server = locum.write("server.py", f"import sys\nsys.exit('Server: ' + {PAYLOAD!r})")
    app = """
        from locum import Agent, ScriptedModel
        from locum.mcp import MCPServer
        agent = Agent(ScriptedModel(["Done."]), tools=[MCPServer("docs")])
    """
    env = {"MCP_DOCS_COMMAND": shlex.join([sys.executable, str(server)])}
    assert_escaped(locum("run", locum.write("app.py", app), "Go.", env=env).stderr, "Server: ")


def test_serve_escapes_what_the_app_logs(locum):
    app = locum.write("app.py", f"{APP}\nlog_text({PAYLOAD!r})")
    child = locum.start("serve", app, "--port", "0")
    assert_escaped(child.err.wait_for("ERROR:library:"), "ERROR:library:")


def test_a_tools_traceback_is_escaped_in_a_program_that_embeds_the_agent(locum):
    main = """
async def main():
    await agent.session().send("raise_error")
asyncio.run(main())"""
    command = [sys.executable, locum.write("app.py", APP + main)]
    env = {**os.environ, "PYTHONUTF8": "1"}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=env, timeout=60)
    assert_escaped(done.stderr, "\nValueError: ")
