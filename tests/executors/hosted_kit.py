"""A job service on loopback, and a native stand-in for the page, with a network that can fail."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import uvicorn
from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.routing import Route

from locum import Agent, JobRegistry, ScriptedModel, job
from locum.remote.hosted import HostedExecutor
from locum.waiting import Signal
from locum_host.job_service import JobService
from locum_host.job_service.service import SESSION_ID
from locum_host.listening import listen


class Rig:
    def __init__(self, functions, *, extra=(), jobs=None):
        """`functions` maps each job's function to its options."""
        self._functions = functions
        tools = [job(each, on="host", **options) for each, options in functions.items()]
        self.agent = Agent(ScriptedModel([]), tools=[*tools, *extra], jobs=jobs)
        self.service = JobService(lambda: self.agent)
        self.reachable = True
        self.loses_answer = lambda message: False
        self.sent = []
        self.sending = Signal()
        self.answered = []
        self.in_flight = self.most_in_flight = 0

    def page(self, *script, user="ann", **limits):
        executor = HostedExecutor(lambda body: self._post_unreliably(body, user))
        tools = [job(each, **options) for each, options in self._functions.items()]
        agent = Agent(ScriptedModel(script), tools=tools)
        return agent.session(jobs=JobRegistry(executor=executor, **limits))

    async def open_stored_page(self, store, user="ann"):
        """Its jobs are recovered as those with on="host" are in a Worker."""
        executor = HostedExecutor(lambda body: self._post_unreliably(body, user))
        tools = [job(each, **options) for each, options in self._functions.items()]
        for definition in tools:
            definition.outlives_runtime = True
        agent = Agent(ScriptedModel([]), tools=tools, store=store)
        return await agent.sessions.open("page", jobs=JobRegistry(executor=executor))

    async def restart(self):
        await self.service.shut_down()
        self.service = JobService(lambda: self.agent)

    async def post(self, body, user="ann", content_type="application/json"):
        headers = {"x-user": user, "content-type": content_type}
        async with self.client.post(self.url, data=body, headers=headers) as response:
            return response.status, await response.read()

    async def ask(self, message, user="ann"):
        status, answer = await self.post(to_json(message), user)
        assert status == 200, answer
        return from_json(answer)

    async def order(self, job_id, user="ann", **parts):
        order = {"job": job_id, "marks": {}, "cancel": False, **parts}
        return (await self.ask({"type": "orders", "orders": [order]}, user))[0]

    async def report(self, job_id, user="ann"):
        poll = {"type": "poll", "epoch": "", "cursors": {job_id: 0}, "wait": False}
        return (await self.ask(poll, user))["reports"][job_id]

    async def hosted(self, job_id, user="ann"):
        return (await self.agent.sessions.open(SESSION_ID, user=user)).jobs[job_id]

    async def wait_for_release(self, job_id):
        await self.sending.until(
            lambda: any(job_id in message.get("jobs", ()) for message in self.answered)
        )

    async def _post_unreliably(self, body, user):
        message = from_json(body)
        self.sent.append(message)
        self.sending.fire()
        if not self.reachable:
            return 0, b""
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = await self.post(body, user)
        finally:
            self.in_flight -= 1
        self.answered.append(message)
        self.sending.fire()
        return (0, b"") if self.loses_answer(message) or not self.reachable else answer


@asynccontextmanager
async def serving(functions, **options):
    rig = Rig(functions, **options)

    async def respond(request):
        return await rig.service.respond(request, request.headers["x-user"])

    app = Starlette(routes=[Route("/jobs", respond, methods=["POST"])])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    with listen("127.0.0.1", 0) as listener:
        rig.url = f"http://127.0.0.1:{listener.getsockname()[1]}/jobs"
        running = asyncio.create_task(server.serve([listener]))
        try:
            # No keep-alive, whose timeout would race with a test that advances the clock.
            connector = aiohttp.TCPConnector(force_close=True)
            async with aiohttp.ClientSession(connector=connector) as rig.client:
                yield rig
        finally:
            await rig.service.shut_down()
            server.should_exit = True
            await running
