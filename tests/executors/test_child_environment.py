"""Shell commands and stdio MCP servers inherit only an allowlist of environment variables."""

import os

import pytest

from locum import Agent, ScriptedModel
from locum.shell import shell
from locum_host.mcp.settings import server_from_environment

CREDENTIAL_NAMES = ["AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "DATABASE_URL", "OPENAI_API_KEY"]


@pytest.fixture(autouse=True)
def set_variables(monkeypatch):
    for name in CREDENTIAL_NAMES:
        monkeypatch.setenv(name, f"secret-of-{name}")
    monkeypatch.setenv("TZ", "Asia/Tokyo")


async def run_env_command(**options):
    """Return the job's error and its output."""
    async with Agent(ScriptedModel([]), tools=[shell(effect=None, **options)]).session() as session:
        job = session.jobs.start("shell", {"command": "env"})
        output = "".join([event.data["text"] async for event in job if event.type == "output"])
        return job.status().error, output


async def get_command_environment(**options):
    _, output = await run_env_command(**options)
    return dict(line.split("=", 1) for line in output.splitlines())


async def test_a_command_inherits_no_credential():
    environment = await get_command_environment()
    assert [name for name in CREDENTIAL_NAMES if name in environment] == []
    assert (environment["PATH"], environment["TZ"]) == (os.environ["PATH"], "Asia/Tokyo")


async def test_the_operator_and_the_app_can_pass_more_and_the_app_has_precedence(monkeypatch):
    monkeypatch.setenv("LOCUM_SHELL_ENV", "GITHUB_TOKEN, DATABASE_URL,NOT_SET")
    environment = await get_command_environment(env={"DATABASE_URL": None, "MAPS_API_KEY": "given"})
    assert environment["GITHUB_TOKEN"] == "secret-of-GITHUB_TOKEN"
    assert environment["MAPS_API_KEY"] == "given"
    assert not environment.keys() & {"AWS_SECRET_ACCESS_KEY", "DATABASE_URL", "NOT_SET"}


@pytest.mark.parametrize("entry", ["AWS_*", "TOKEN=hunter2"])
async def test_an_entry_that_is_not_a_name_is_an_error_that_does_not_quote_it(monkeypatch, entry):
    monkeypatch.setenv("LOCUM_SHELL_ENV", f"TZ,{entry}")
    error, output = await run_env_command()
    assert output == ""
    assert "LOCUM_SHELL_ENV" in error and "Entry 2" in error and entry not in error


def test_an_mcp_server_has_its_own_list_and_its_secrets_are_masked(monkeypatch):
    monkeypatch.setenv("LOCUM_SHELL_ENV", "DATABASE_URL")
    monkeypatch.setenv("MCP_DOCS_COMMAND", "some-server")
    monkeypatch.setenv("MCP_DOCS_ENV", "GITHUB_TOKEN")
    program = server_from_environment("docs")
    assert [name for name in CREDENTIAL_NAMES if name in program.environment] == ["GITHUB_TOKEN"]
    assert program.secrets == ["secret-of-GITHUB_TOKEN"]
