"""The job service of a real `locum dev`, asked over HTTP as its page would ask."""

import json
import signal
from contextlib import closing
from http.client import HTTPConnection

import pytest
from websockets.sync.client import connect

from shell_kit import is_alive, pids_in, wait_until_gone
from support.processes import PATIENCE

APP = """
import os
from locum import Agent, JobContext, ScriptedModel, job
from locum.shell import shell
from words import WORD

open(f"imported-{os.getpid()}", "w").close()

@job(on="host")
async def word():
    return WORD

@job(on="host", input=int)
async def later(ctx: JobContext):
    await ctx.receive()
    return WORD

agent = Agent(ScriptedModel([]), tools=[word, later, shell()])
"""


class Dev:
    def __init__(self, locum, *options):
        locum.write("app.py", APP)
        locum.write("words.py", "WORD = 'one'")
        self.child = locum.start("dev", "app.py", "--port", "0", *options)
        url = self.child.out.wait_for("http://")
        self.address, _, self.token = url.removeprefix("http://").partition("/#locum-token=")
        self.epoch = ""

    def begin(self, message, **headers):
        connection = HTTPConnection(self.address, timeout=PATIENCE)
        headers = {"Content-Type": "application/json", "X-Locum-Token": self.token, **headers}
        connection.request("POST", "/locum/jobs", json.dumps(message), headers)
        return closing(connection)

    def ask(self, message):
        with self.begin(message) as connection:
            return json.loads(connection.getresponse().read())

    def order(self, job, **parts):
        order = {"job": job, "marks": {}, "cancel": False, **parts}
        return self.ask({"type": "orders", "orders": [order]})[0]

    def start(self, job, name, **arguments):
        return self.order(job, start={"name": name, "arguments": {"value": arguments}})

    def poll(self, job, cursor):
        return {"type": "poll", "epoch": self.epoch, "cursors": {job: cursor}, "wait": True}

    def first(self, job, part):
        report = {"cursor": 0, part: None}
        while not report[part]:
            answer = self.ask(self.poll(job, report["cursor"]))
            self.epoch, report = answer["epoch"], answer["reports"][job]
        return report

    def result(self, job):
        return self.first(job, "end")["end"]["result"]["value"]


def test_jobs_need_the_token_and_commands_need_the_flag(locum):
    dev = Dev(locum)
    for headers, status in [({"X-Locum-Token": "wrong"}, 401), ({"Origin": "null"}, 403)]:
        with dev.begin(dev.poll("a", 0), **headers) as connection:
            assert connection.getresponse().status == status
    assert "--shell" in dev.start("a", "shell", command="touch ran")["refusal"]
    assert dev.ask(dev.poll("a", 0))["reports"] == {"a": None}


def test_the_app_is_imported_for_the_first_job_and_again_after_a_change(locum):
    dev = Dev(locum)
    imported = locum.folder / f"imported-{dev.child.pid}"
    with connect(f"ws://{dev.address}/locum/dev", subprotocols=["locum", dev.token]) as page:

        def save(text):
            locum.write("draft", text).replace(locum.folder / "words.py")
            assert page.recv(PATIENCE) == "reload"

        save("WORD = 'old'")
        assert not imported.exists()
        dev.start("live", "later")
        dev.start("a", "word")
        assert dev.result("a") == "old" and imported.exists()
        save("WORD = ")
        assert "SyntaxError" in dev.start("b", "word")["refusal"]
        save("WORD = 'new'")
        dev.start("c", "word")
        assert dev.result("c") == "new"
    dev.order("live", inputs={"input_1": {"value": 1}})
    assert dev.result("live") == "old"


def test_after_a_kill_of_dev_finished_jobs_are_readable_and_nothing_starts_again(locum):
    dev = Dev(locum, "--shell")
    command = "echo >> starts; echo pid=$$; sleep 100"
    dev.start("ended", "word")
    dev.result("ended")
    dev.start("live", "shell", command=command)
    pids = pids_in(dev.first("live", "events")["events"][0][1]["value"]["text"])
    dev.child.kill()
    dev.child.wait()
    wait_until_gone(pids)
    dev = Dev(locum, "--shell")
    dev.start("live", "shell", command=command)
    assert dev.result("ended") == "one"
    assert dev.first("live", "end")["end"]["state"] == "lost"
    assert (locum.folder / "starts").read_text() == "\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_stopping_dev_ends_its_commands_and_answers_its_polls(locum, ending):
    dev = Dev(locum, "--shell")
    dev.start("a", "shell", command="sleep 100 & echo pid=$! pid=$$; wait")
    report = dev.first("a", "events")
    pids = pids_in(report["events"][0][1]["value"]["text"])
    assert all(map(is_alive, pids))
    with dev.begin(dev.poll("a", report["cursor"])) as polling:
        dev.ask(dev.poll("other", 0))  # By now the server has read the poll.
        dev.child.send_signal(ending)
        assert polling.getresponse().status in (200, 503)
    dev.child.wait(PATIENCE)
    wait_until_gone(pids)
    assert "Traceback" not in dev.child.err.whole()
