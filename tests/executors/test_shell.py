"""Real processes, started through the tool as a model would start them."""

import asyncio
import os
import shlex
import signal
import sys
from contextlib import asynccontextmanager

import pytest

from locum import Agent, DefinitionError, JobRegistry, ScriptedModel, call, job
from locum.jobs.model_tools import wait_for
from locum.shell import shell
from shell_kit import is_alive, pids_in

SLEEPER = "sh -c 'echo pid=$$ >&2; exec sleep 100'"


class Desk:
    def __init__(self, session):
        self.session = session
        session.reviews.handle(lambda review: True)

    async def call(self, tool, **arguments):
        self.session.set_model(ScriptedModel([call(tool, **arguments), "Done."]))
        run = self.session.send("Go on.")
        (ended,) = [event async for event in run if event.type == "call_ended"]
        assert ended.status == "succeeded", ended
        return ended.output

    async def run(self, command, **arguments):
        self.last = await self.call("shell", command=command, **{"wait": 25, **arguments})
        self.job = self.session.jobs[self.last["job"]]
        return self.last

    async def read_on(self, until="", **given):
        if given:
            await self.call("send_job", job=self.job.id, input=given)
        after = self.last["cursor"]
        self.last = await self.call("wait_job", job=self.job.id, after=after, until=until)
        return self.last

    def written(self, stream):
        events = self.job.read(limit=10**6).events
        outputs = [event.data for event in events if event.type == "output"]
        return "".join(each["text"] for each in outputs if each["stream"] == stream)


@asynccontextmanager
async def desk(*script, jobs=None, **options):
    async with Agent(ScriptedModel(script), tools=[shell(**options)], jobs=jobs).session() as made:
        yield Desk(made)


def python(source):
    return shlex.join([sys.executable, "-c", source])


async def test_one_call_gives_the_output_and_no_notice_follows(tmp_path):
    folder = tmp_path / "Zoë's $HOME"
    folder.mkdir()
    async with desk(cwd=folder, env={"GREETING": "a b"}) as d:
        done = await d.run('pwd -P; echo "$GREETING"; echo warning >&2')
        assert (done["state"], done["result"]) == ("succeeded", {"exit_code": 0})
        assert d.written("stdout") == f"{folder.resolve()}\na b\n"
        assert d.written("stderr") == "warning\n"
        assert sorted(done["output"].splitlines()) == [str(folder.resolve()), "a b", "warning"]
        assert not any("has ended" in message.text for message in d.session.history)


async def test_a_command_needs_review_and_its_output_is_untrusted(tmp_path):
    touch = call("shell", command="touch made; echo hi")
    agent = Agent(ScriptedModel([touch, touch, "Done."]), tools=[shell(cwd=tmp_path)])
    async with agent.session() as session:
        assert (await session.send("Go.")).reason == "review-unavailable"
        assert not os.listdir(tmp_path)
        session.reviews.handle(lambda review: True)
        await session.send("Go.")
        assert os.listdir(tmp_path) == ["made"]
        assert session.log.history.marks.by_name["tool:shell"].origin == "third-party"


async def test_a_wait_that_runs_out_leaves_the_command_running():
    async with desk() as d:
        first = await d.run("echo one; read line; echo $line; cat", until="one")
        assert (first["state"], first["output"]) == ("running", "one\n")
        idle = await d.call("wait_job", job=d.job.id, after=first["cursor"], timeout=0.01)
        assert idle == {"job": d.job.id, "state": "running", "cursor": first["cursor"]}
        assert (await d.read_on("two", text="two\n"))["output"] == "two\n"
        last = await d.read_on(text="three", eof=True)
        assert (last["state"], last["output"]) == ("succeeded", "three")


async def test_an_interrupted_wait_keeps_the_process_and_its_output():
    async with desk(call("shell", command="echo one; read line; echo two"), "Seen.") as d:
        run = d.session.send("Go.")
        async for event in d.session.events():
            if event.type == "job_changed":
                break
        (d.job,) = d.session.jobs
        await wait_for(d.job, 25, 0, "one")
        run.interrupt()
        d.job.send({"text": "\n"})
        assert (await d.job.wait()).state == "succeeded"
        assert d.written("stdout") == "one\ntwo\n"
        await d.session.send("And?")
        texts = [message.text for message in d.session.history]
        assert sum(f"command is the job {d.job.id}" in text for text in texts) == 1
        assert sum(f"{d.job.id} (shell) has ended: succeeded" in text for text in texts) == 1


async def test_a_timeout_ends_a_whole_pipeline_and_keeps_the_partial_output():
    async with desk() as d:
        done = await d.run(f"{SLEEPER} | sh -c 'echo pid=$$; exec cat'", timeout=1)
        assert done["state"] == "failed" and "timeout of 1 s" in done["error"]
        assert [is_alive(pid) for pid in pids_in(done["output"])] == [False, False]


@pytest.mark.parametrize("pty", [False, True])
async def test_a_grandchild_that_holds_the_output_does_not_hold_up_the_end(pty):
    async with desk() as d:
        done = await d.run("trap '' HUP; sleep 100 & echo hi pid=$!", pty=pty)
        assert done["state"] == "succeeded" and done["output"].startswith("hi ")
        assert "background was ended" in done["result"]["note"]
        assert not any(map(is_alive, pids_in(done["output"])))


async def test_a_daemon_that_has_left_the_session_does_not_hold_up_the_end():
    daemon = 'import subprocess as s; print(f\'pid={s.Popen(["sleep", "100"], start_new_session=True).pid}\')'  # noqa: E501
    async with desk() as d:
        done = await d.run(python(daemon))
        (pid,) = pids_in(done["output"])
        os.kill(pid, signal.SIGKILL)
        assert done["state"] == "succeeded"


@pytest.mark.parametrize("pty", [False, True])
@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_term_comes_first_and_kill_ends_what_ignores_it(how, pty):
    stubborn = python(
        "import os, signal, time\n"
        "os.setpgid(0, 0)\n"
        "signal.signal(signal.SIGHUP, signal.SIG_IGN)\n"
        "signal.signal(signal.SIGTERM, lambda *_: os.write(1, b'heard TERM'))\n"
        "os.write(1, f'pid={os.getpid()} pid={os.getppid()} ready '.encode()); time.sleep(100)"
    )
    async with desk(grace=0.5) as d:
        started = await d.run(f"trap '' HUP; {stubborn}; true", until="ready", pty=pty)
        pids = pids_in(started["output"])
        assert all(map(is_alive, pids))
        await (d.session.close() if how == "close" else d.call("cancel_job", job=d.job.id))
        await asyncio.wait([d.job.task])
        assert d.job.state == "cancelled" and not any(map(is_alive, pids))
        assert "heard TERM" in d.written("terminal" if pty else "stdout")


@pytest.mark.parametrize("pty", [False, True])
async def test_ctrl_c_reaches_the_command(pty):
    async with desk() as d:
        await d.run("exec 2>&1; " + SLEEPER, until="pid=", pty=pty)
        done = await d.read_on(interrupt=True)
        assert done["state"] == "failed" and "signal 2" in done["error"]


async def test_a_terminal_has_a_size_job_control_and_any_number_of_watchers():
    async def watch(started):
        return "".join([event.data["text"] async for event in started if event.type == "output"])

    async with desk() as d:
        await d.run("PS1='> ' exec sh -i", pty=True, until="> ")
        early = asyncio.create_task(watch(d.job))
        assert "24 80\n" in (await d.read_on(" 80", text="stty size\n"))["output"] + "\n"
        await d.read_on("50 132", resize={"rows": 50, "columns": 132}, text="stty size\n")
        await d.read_on("42", text="sh -c 'echo $((6*7)); exec sleep 100'\n")
        await d.read_on("> ", interrupt=True)
        await d.read_on("status 130", text="echo status $?\n")
        assert (await d.read_on(eof=True))["state"] == "succeeded"
        assert await early == await watch(d.job) == d.written("terminal")
        assert "50 132" in d.written("terminal") and "status 130" in d.written("terminal")


async def test_end_of_input_works_in_the_middle_of_a_terminals_line():
    async with desk() as d:
        await d.run("wc -c", pty=True, wait=0)
        assert (await d.read_on(text="abc", eof=True))["output"].split("abc")[1].strip() == "3"


async def test_a_model_reads_no_colours_or_redrawn_lines_and_a_terminal_gets_them():
    async with desk() as d:
        done = await d.run(r"printf '\033[31mred\033[0m\n10%%\r100%%\n'", pty=True)
        assert done["output"] == "red\n100%\n"
        assert d.written("terminal") == "\x1b[31mred\x1b[0m\r\n10%\r100%\r\n"


async def test_a_wait_ends_on_text_that_is_coloured_and_comes_in_pieces():
    async with desk() as d:
        await d.run(r"printf 'on \033[1mport'; read line; printf '\033[0m 80'; cat", until="port")
        waiting = asyncio.create_task(wait_for(d.job, 600, 0, "on port 80"))
        await asyncio.sleep(0)
        assert not waiting.done()
        d.job.send({"text": "\n"})
        await waiting
        assert d.job.state == "running"


async def test_a_character_split_across_reads_arrives_whole():
    async with desk() as d:
        await d.run(r"printf 'a\342\202'; read line; printf '\254 \377 \342'", until="a")
        await d.read_on(text="\n")
        assert d.written("stdout") == "a€ \ufffd \ufffd"


@pytest.mark.parametrize("pty", [False, True])
async def test_the_final_output_is_drained(pty):
    async with desk() as d:
        await d.run("head -c 500000 /dev/zero | tr '\\0' x; printf end", pty=pty)
        assert d.written("terminal" if pty else "stdout") == "x" * 500_000 + "end"


@pytest.mark.parametrize("limit", [2**10, 4 * 2**20])
async def test_a_flood_keeps_its_end_and_counts_the_rest(limit):
    async with desk(jobs=JobRegistry(max_event_bytes=limit)) as d:
        done = await d.run(f"yes | head -c {3 * limit}; echo end")
        assert limit / 4 < len(d.written("stdout")) <= limit
        assert done["dropped_events"] == d.job.status().dropped_events > 0
        assert done["output"].endswith("y\nend\n") and len(done["output"]) < 201_000


async def test_large_input_arrives_whole_and_unread_input_holds_nothing_up():
    async with desk() as d:
        await d.run("wc -c", wait=0)
        for _ in range(3):
            d.job.send({"text": "é" * 10**6})
        assert (await d.read_on(eof=True))["output"].strip() == "6000000"
        for command in ("sleep 100", "exec <&-; sleep 100"):
            await d.run(f"echo ready; {command}", until="ready")
            d.job.send({"text": "x" * 3 * 10**6})
            await d.job.wait(0.05)
            d.job.cancel()
            assert (await d.job.wait()).state == "cancelled"


@pytest.mark.parametrize(
    ("options", "command", "error"),
    [
        ({"cwd": "/no/such"}, "true", "not a folder: /no/such"),
        ({"program": "no-such-shell"}, "true", "not found: no-such-shell"),
        ({}, "echo \0", "null byte"),
        ({}, "#" * 3 * 10**6, "too long"),
        ({}, "no-such-command", "status 127"),
        ({}, "kill -9 $$", "signal 9"),
    ],
    ids=range(6),
)
async def test_a_failure_names_its_cause(options, command, error):
    async with desk(**options) as d:
        assert error in (await d.run(command))["error"]


async def test_many_commands_at_once_leave_no_descriptor_open():
    async with desk(effect=None) as d:
        await d.session.jobs.start("shell", {"command": "true"}).wait()
        before = len(os.listdir("/dev/fd"))
        started = [
            d.session.jobs.start("shell", {"command": "read line", "pty": number % 2 == 0})
            for number in range(60)
        ]
        await asyncio.sleep(0)
        for number, each in enumerate(started):
            each.send({"text": "\n"}) if number % 3 else each.cancel()
        states = [(await each.wait()).state for each in started]
        assert states == ["cancelled", "succeeded", "succeeded"] * 20
        await asyncio.sleep(0)
        assert len(os.listdir("/dev/fd")) <= before


async def test_only_the_shell_tool_runs_on_the_shell():
    @job(on="shell")
    async def mine(): ...

    async with Agent(ScriptedModel([]), tools=[mine]).session() as session:
        assert "shell()" in (await session.jobs.start(mine).wait()).error
    with pytest.raises(DefinitionError, match="PORT"):
        shell(env={"PORT": 80})
