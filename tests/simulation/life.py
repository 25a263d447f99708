"""One runtime, from its start until it crashes or is closed."""

import asyncio
from collections import defaultdict

from disk import Disk
from locum import Agent, JobRegistry, StorageError
from locum.models import resolve_model
from locum.wire.server import Runtime

from .actions import MODELS, User
from .app import PLAIN_TOOLS, WORK
from .clients import Client
from .network import KNOWN_URLS
from .undo_invariant import Sheet
from .virtual_loop import VirtualLoop


class SlowDisk(Disk):
    def __init__(self, dice, records):
        super().__init__(defaultdict(dict, records))
        self.trouble = None
        self.has_failed = False
        self._dice = dice
        self._seconds = dice.pick((0,), (0, 0, 0.25), (0.25, 1))

    async def read(self, key):
        await asyncio.sleep(self._dice.delay(*self._seconds))
        return await super().read(key)

    async def write(self, key, records):
        """A crash can come before the write, or between it and its acknowledgement."""
        trouble = self.trouble
        self.has_failed |= bool(trouble)
        await asyncio.sleep(15 if trouble == "stalled" else self._dice.delay(*self._seconds))
        if trouble == "full":
            raise StorageError("The disk is full.")
        await super().write(key, records)
        await asyncio.sleep(0)


class WatchedAgent(Agent):
    def session(self, **options):
        session = super().session(**options)
        session.deps.adopt(session)
        return session


class Helper:
    """Stands for the sub-agent of the life under way, so that its tool is defined only once."""

    agent = None

    def session(self):
        return self.agent.session()


_helper = Helper()
_TOOLS = [*PLAIN_TOOLS, WORK, Agent.as_tool(_helper, "helper", "", parallel=True)]


class Life:
    def __init__(self, world, records):
        self.dice = dice = world.dice
        self.witness, self.provider, self.reached = world.witness, world.provider, world.reached
        self.loop = VirtualLoop(world.witness.problems.append)
        self.disk = SlowDisk(dice, records)
        self.registry = JobRegistry(max_running=dice.pick(1, 2, 9), max_live=dice.pick(2, 9, 9))
        self.sheet = Sheet(world.witness, world.reached)
        self.sessions, self.clients = [], []
        self.news = {}
        """By session, the events of this life."""
        self.known = {}
        """The ids of the sessions that a client can join."""
        self._stored, self._trace = world.stored, world.trace
        model = resolve_model(dice.pick(*MODELS))
        model.context_window = dice.pick(120, 128_000, 128_000, 128_000)
        options = {"deps": lambda: self, "known_urls": KNOWN_URLS, "retries": dice.pick(0, 2)}
        self.agent = WatchedAgent(
            model,
            tools=_TOOLS,
            jobs=self.registry,
            store=self.disk,
            fallback=dice.pick(None, None, dice.pick(*MODELS)),
            review_timeout=dice.pick(20, 600),
            **options,
        )
        _helper.agent = WatchedAgent(model, tools=PLAIN_TOOLS, **options)
        self.runtime = Runtime(self.agent)

    def adopt(self, session):
        self.news[session] = list(session.log.events)
        session.log.listen(self.news[session].append)
        session.log.listen(self.sheet.check_event)
        if self._trace:
            number = len(self.sessions)
            session.log.listen(lambda event: self.tell(f"    {number} {event}"))
        self.sessions.append(session)
        self.witness.sessions.append(session)

    def tell(self, text):
        if self._trace:
            self._trace(f"{self.loop.now:11.6f} {text}")

    def join(self, session_id=None, seen=()):
        """A new client. With the events that it has seen, it asks only for the rest."""
        client = Client(self)
        self.clients.append(client)
        if session_id is None and (self.known or self._stored):
            session_id = self.dice.pick(*self.known or ["main"])
        params = {"id": session_id} if session_id else {}
        if seen:
            params["after"] = {"seq": seen[-1]["seq"], "at": seen[-1]["at"]}
        return client.open("session.open", params, seen, attend=self.dice.chance(0.9))

    def views(self):
        for client in self.clients:
            for view, session in () if client.peer.closed else client.followed.items():
                view.fold()
                if view.id and client.attached_to(view.id) is session:
                    yield client, view

    def act(self, weights):
        dice, views = self.dice, list(self.views())
        if not views:
            self.known = {name: None for name in self.known if self._can_be_joined(name)}
            self.join()
            self.loop.play(60, 2)
            return
        user = User(self, *dice.pick(*views))
        name = dice.weighted(weights)
        while getattr(user, name)() is False:
            name = dice.weighted(weights)
        self.reached[f"action: {name}"] += 1
        self.tell(f"{name} in {self.sessions.index(user.session)}")

    def _can_be_joined(self, name):
        return not name.startswith("session_") or name in self.runtime.sessions
