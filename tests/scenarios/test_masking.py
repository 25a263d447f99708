"""Secrets in a tool's error reach neither the model nor the log."""

import os

import pytest

from kit import only_job, results, scripted
from locum import ToolError, call, job

SECRET = "s3cr3t/value+1"


@pytest.fixture
def configured_secret():
    os.environ["WEATHER_API_KEY"] = SECRET
    yield
    del os.environ["WEATHER_API_KEY"]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ValueError(f"Bad key {SECRET}."), "ValueError: Bad key [WEATHER_API_KEY]."),
        (ToolError("No /s3cr3t%2Fvalue%2B1/a"), "No /[WEATHER_API_KEY]/a"),
        (
            ToolError("401 at 'https://a.example/x?appid=K&q=1'."),
            "401 at 'https://a.example/x?[omitted]'.",
        ),
        (
            ToolError("Retries exceeded: /x?appid=K (refused)"),
            "Retries exceeded: /x?[omitted] (refused)",
        ),
        (ToolError("GET /x?q=New York&appid=K gave 404"), "GET /x?[omitted] gave 404"),
        (ToolError("At https://a.example/#access_token=K."), "At https://a.example/#[omitted]."),
        (ToolError("postgresql://ana:p@ss@db/shop is down"), "postgresql://db/shop is down"),
        (ToolError("Which one? a=1, or b@c.example?"), "Which one? a=1, or b@c.example?"),
    ],
)
async def test_errors_of_tools_and_jobs_are_masked(configured_secret, error, expected):
    async def fail():
        raise error

    session = scripted(call(fail), "It failed.", tools=[fail, job(fail, name="fail_later")])
    await session.send("Go.")
    session.jobs.start("fail_later")
    assert (results(session)[0].text, (await only_job(session).wait()).error) == (expected,) * 2
