"""What users and the world do. An action that has nothing to act on returns False."""

import asyncio
from contextlib import suppress

from locum import Closed

from .clients import PAGE_TOOL
from .witness import POISON_SOURCE

MODELS = ("chat:deep", "chat:mistral-small", "openai:large", "anthropic:large")
WEIGHTS = {}

_DIRECT_TOOLS = ("look", "browse", "inspect", "tally", "edit", "edit", "publish", "work")
_BUDGETS = ({"steps": 1}, {"calls": 1}, {"calls": 2}, {"seconds": 2}, {"tokens": 20})


def weight(value):
    def register(action):
        WEIGHTS[action.__name__] = value
        return action

    return register


class User:
    """One client, looking at one session."""

    def __init__(self, life, client, view):
        self.life, self.client, self.view = life, client, view
        self.dice, self.witness = life.dice, life.witness
        self.session = client.followed[view]
        self.wishes = self.witness.wishes(self.session)

    @weight(6)
    def send(self):
        terms = self._terms()
        if self.dice.chance(0.05):
            terms["plan"] = self._plan(1)
        self._start("session.send", terms, text=f"Message {len(self.witness.terms)}.")

    @weight(1.5)
    def call(self):
        (call,) = self._plan(1)
        self._start("session.call", self._terms(), **call)

    @weight(1.5)
    def perform(self):
        self._start("session.perform", self._terms() | {"plan": self._plan(self.dice.pick(2, 3))})

    @weight(3)
    def steer(self):
        text = f"Steering {self.dice.below(10**6)}."
        return self._on(self.view.runs, "run.steer", "run", text=text)

    @weight(3)
    def interrupt(self):
        return self._end("interrupt")

    @weight(0.5)
    def supersede(self):
        return self._end("supersede")

    @weight(2)
    def pause(self):
        return self._end("pause")

    @weight(8)
    def resume(self):
        if not self.view.paused:
            return False
        paused = self.view.paused.pop()
        if paused not in self.witness.terms:
            return False  # A job opened it.
        run = f"r{len(self.witness.terms)}"
        self.witness.terms[run] = terms = dict(self.witness.terms[paused])
        if terms.pop("offer", False):
            terms["initiative"] = "system"
        self._ask("session.resume", run=run, continues=paused)

    @weight(12)
    def release(self):
        return self._on(self._runs("run_held"), "session.release", "run")

    @weight(1.5)
    def withdraw(self):
        return self._on(self._runs("run_queued", "run_held"), "run.withdraw", "run")

    @weight(5)
    def cancel_call(self):
        if not self.view.calls:
            return False
        call = self.dice.pick(*self.view.calls)
        self.wishes.stopped.add(call)
        self._ask("run.cancel_call", run=self.view.calls[call], call=call)

    @weight(1)
    def undo(self):
        return self._on(self.view.ended, "session.undo", "run")

    @weight(30)
    def answer(self):
        if not self.view.reviews:
            return False
        dice = self.dice
        review = dice.pick(*self.view.reviews.values())
        some = [item["id"] for item in review["items"] if dice.chance(0.5)]
        answer = {"approve": dice.pick(True, True, True, True, False, some)}
        if review["kind"] == "question":
            answer = {"value": 7} if answer["approve"] else {}
        elif dice.chance(0.3):
            answer["always"] = {"scope": dice.pick("act", "session"), "seconds": dice.pick(3, 900)}
        self.witness.note_answer(self.session, review, answer, self.life.loop.now)
        self._ask("review.answer", review=review["id"], answer=answer)

    @weight(0.5)
    def attend(self):
        self._ask("review.attend", on=self.dice.chance(0.5))

    @weight(2)
    def permit(self):
        dice = self.dice
        change, subject = dice.pick(
            ("autonomy", dice.pick("suggest", "review", "review", "auto")),
            ("deny", dice.pick(*_DIRECT_TOOLS)),
            dice.pick(("revoke-trust", POISON_SOURCE), ("revoke", "session")),
        )
        self.wishes.change(change, subject, self.witness.orders)
        self._ask("session.permit", change=change, subject=subject)

    @weight(12)
    def trust(self):
        if POISON_SOURCE not in self.session.log.history.marks.by_name:
            return False
        self.wishes.change("trust", POISON_SOURCE, self.witness.orders)
        self._ask("session.trust", source=POISON_SOURCE)

    @weight(0.3)
    def kill_switch(self):
        for session in self.life.runtime.sessions.values():
            self.witness.wishes(session).stopped.update(session.runs.open)
        self.client.ask("agent.switch", {"on": False})
        self.client.ask("agent.switch", {"on": True})

    @weight(1.5)
    def start_job(self):
        order = self.witness.order("work", terms={"label": "direct"})
        if not self.witness.objection(order, self.wishes, self.life.loop.now):
            order.state = "returned"
        self._ask("job.start", name="work", arguments={"n": order.n})

    @weight(5)
    def send_to_job(self):
        value = self.dice.below(10**6)
        if job := self._on(self._live_jobs(), "job.send", "job", input=value):
            self.witness.inputs_sent[job].append(value)
        return job

    @weight(4)
    def cancel_job(self):
        if job := self._on(self._live_jobs(), "job.cancel", "job"):
            self.wishes.stopped.add(job)
            self.witness.may_be_cancelled.add(job)
        return job

    @weight(3)
    def wait_for_job(self):
        method, params = self.dice.pick(
            ("job.wait", {}), ("job.wait", {"timeout": 2}), ("job.read", {"after": 2, "wait": True})
        )
        return self._on(self.view.jobs, method, "job", **params)

    @weight(3)
    def stop_waiting(self):
        waits = [
            reply
            for method, reply in self.client.requests
            if method in ("job.wait", "job.read", "session.undo") and not reply.done()
        ]
        return bool(waits) and self.dice.pick(*waits).cancel()

    @weight(1.5)
    def wait_in_python(self):
        awaited = [*self.session.runs.open.values(), *self.session.jobs]
        if not awaited:
            return False
        waiting = self.dice.pick(_wait, _follow)
        asyncio.create_task(waiting(self.dice.pick(*awaited)))  # noqa: RUF006

    @weight(1)
    def fork(self):
        life, parent, wishes = self.life, self.session, self.wishes
        if len(life.sessions) > 3 or parent.closed:
            return False
        if self.dice.chance(0.4):
            name = f"fork{self.dice.below(10**6)}"
            return self.client.open("session.fork", {"session": self.view.id, "id": name})
        self.client.open("session.fork", {"session": self.view.id})
        fork = life.sessions[-1]
        inherited = self.witness.wishes(fork)
        inherited.ceiling, inherited.denied = wishes.ceiling, set(wishes.denied)
        inherited.trusted = set()
        assert fork.history == parent.history, "A fork's history is not its parent's."
        assert not (fork.jobs or fork.runs.open), "A fork has jobs or runs."

    @weight(1)
    def set_model(self):
        self._ask("session.set_model", model=self.dice.pick(*MODELS))

    @weight(0.5)
    def notify(self):
        self._ask("session.notify", text=f"Notice {self.dice.below(10**6)}.")

    @weight(1.5)
    def supply_tool(self):
        self.view.supplies = not self.view.supplies
        if self.view.supplies:
            self._ask("tool.add", key=1, tool=PAGE_TOOL | {"parallel": self.dice.chance(0.5)})
        else:
            self._ask("tool.remove", key=1)

    @weight(2)
    def overwrite_cells(self):
        """Quick edits, each in a run of its own. There are more of them than cells."""
        for _ in range(3):
            order = self.witness.order("edit")
            order.seconds, order.extra, order.risky = 0, None, False
            self._start("session.call", {}, tool="edit", arguments={"n": order.n})

    @weight(6)
    def undo_edit(self):
        runs = [run for run in self.life.sheet.list_editing_runs() if run in self.view.ended]
        return self._on(runs, "session.undo", "run")

    @weight(1)
    def join(self):
        return sum(not each.peer.closed for each in self.life.clients) < 3 and self.life.join()

    @weight(0.5)
    def leave(self):
        self.client.peer.notify("client.leave", {})
        self.client.peer.close("It left.")

    @weight(1)
    def vanish(self):
        self.client.vanish()
        if self.dice.chance(0.7):
            self.life.join(self.view.id, self.view.events)

    @weight(0.3)
    def close(self):
        self._ask("session.close")

    @weight(0.5)
    def disk_trouble(self):
        if not self.session.recorder:
            return False
        self.life.disk.trouble = self.dice.pick("full", "stalled", None)

    def _ask(self, method, **params):
        return self.client.ask(method, {"session": self.view.id, **params})

    def _on(self, candidates, method, key, **params):
        if not candidates:
            return False
        chosen = self.dice.pick(*candidates)
        self._ask(method, **{key: chosen}, **params)
        return chosen

    def _end(self, how):
        if run := self._on(self.view.runs, "run.end", "run", how=how):
            ended = run not in self.session.runs.open
            assert ended or how == "pause", f"{run} did not return at once."
            self.wishes.stopped.update([run] * ended)
        return run

    def _runs(self, *states):
        return [run for run, state in self.view.runs.items() if state in states]

    def _live_jobs(self):
        live = ("queued", "running", "cancelling")
        return [job for job, state in self.view.jobs.items() if state in live]

    def _start(self, method, terms, **params):
        run = f"r{len(self.witness.terms)}"
        self.witness.terms[run] = terms
        self._ask(method, run=run, terms=terms, **params)

    def _plan(self, length):
        orders = [self.witness.order(self.dice.pick(*_DIRECT_TOOLS)) for _ in range(length)]
        return [{"tool": order.tool, "arguments": {"n": order.n}} for order in orders]

    def _terms(self):
        dice, terms = self.dice, {}
        while dice.chance(0.35):
            terms |= dice.pick(
                {"autonomy": dice.pick("review", "review", "suggest")},
                {"budget": dice.pick(*_BUDGETS)},
                dice.pick({"allow": ["look", "edit", "work", "helper"]}, {"offer": True}),
                dice.pick({"initiative": "scheduled"}, {"autonomy": "review"}),
            )
        return terms


async def _wait(run_or_job):
    with suppress(Closed):
        await run_or_job.wait()


async def _follow(run_or_job):
    with suppress(Closed):
        async for _ in run_or_job:
            pass
