"""The HTTP side: limits, validation, and each user's own jobs."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from locum import Agent, LocumError
from locum.failures import invalid
from locum.jobs.definition import JobTool
from locum.remote.hosted_messages import MAX_REQUEST_BYTES, POLL_SECONDS, Orders, Poll, Release

from ..errors import HostError
from ..model_requests import Refusal
from ..request_bodies import json_body
from .reporting import news_of, reports
from .user_jobs import UserJobs

SESSION_ID = "locum:jobs"

_IDLE_SECONDS = 300
_Message = Orders | Poll | Release
_MESSAGE: TypeAdapter[_Message] = TypeAdapter(Annotated[_Message, Field(discriminator="type")])


class JobService:
    def __init__(self, get_agent: Callable[[], Agent], shell: bool = False) -> None:
        """
        Args:
            get_agent: Gives the app's agent as it is now. It is first called by a request.
            shell: Whether users may run commands on this machine.
        """
        self._get_agent = get_agent
        self._shell = shell
        self._users: dict[str, UserJobs] = {}
        self._idle_timers: dict[str, asyncio.TimerHandle] = {}
        self._stopping = asyncio.Event()

    async def respond(self, request: Request, user: str) -> Response:
        """Answer a POST from a user whom the caller has authenticated."""
        try:
            message = _MESSAGE.validate_json(await json_body(request, MAX_REQUEST_BYTES))
        except ValidationError as error:
            return PlainTextResponse(str(invalid("request", error)), 400)
        except Refusal as refusal:
            return PlainTextResponse(refusal.body, refusal.status)
        try:
            answer = None if self._stopping.is_set() else await self._answer(request, user, message)
        except LocumError as error:
            return PlainTextResponse(str(error), 409)
        if answer is None:
            return PlainTextResponse("It is shutting down.", 503)
        return Response(to_json(answer), 200, {"cache-control": "no-store"}, "application/json")

    def stop_polls(self) -> None:
        """Answer the long polls now, and refuse further requests, so that a server can exit."""
        self._stopping.set()

    async def shut_down(self) -> None:
        """End the jobs that run in this process. Those on Temporal go on, to be found again."""
        self.stop_polls()
        for agent in {jobs.session.agent for jobs in self._users.values()}:
            await agent.sessions.shut_down()

    async def _answer(self, request: Request, user: str, message: _Message) -> object:
        jobs = await self._jobs_of(user)
        if message["type"] == "poll":
            await self._wait_for_news(request, jobs, message)
        # A session that has let go of its jobs would call them unknown.
        if jobs.session.closed:
            return None
        if message["type"] == "poll":
            return reports(jobs, message)
        if message["type"] == "release":
            for job_id in message["jobs"]:
                jobs.release_files(job_id)
            return {}
        receipts = await jobs.execute_orders(message["orders"], self._startable)
        await jobs.session.settled()
        return receipts

    async def _jobs_of(self, user: str) -> UserJobs:
        if user not in self._users:
            session = await self._get_agent().sessions.open(SESSION_ID, user=user)
            if user not in self._users:  # Another request may have opened it meanwhile.
                self._users[user] = UserJobs(session)
        self._close_when_idle(user)
        return self._users[user]

    def _close_when_idle(self, user: str) -> None:
        def close() -> None:
            session = self._users[user].session
            if all(job.done for job in session.jobs):
                self._users[user].remove_unreferenced_files()
                del self._users[user], self._idle_timers[user]
                session.begin_closing()
            else:
                self._close_when_idle(user)

        if user in self._idle_timers:
            self._idle_timers[user].cancel()
        self._idle_timers[user] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, close)

    def _startable(self, name: str) -> tuple[Agent, JobTool[..., object]]:
        agent = self._get_agent()
        tool = agent.tools.get(name)
        if not isinstance(tool, JobTool) or tool.on not in ("host", "shell", "temporal"):
            raise HostError(f"The native host's app has no job {name!r} that runs there.")
        if tool.on == "shell" and not self._shell:
            raise HostError(
                "This native host runs no commands. Start it with --shell to allow them."
            )
        return agent, tool

    async def _wait_for_news(self, request: Request, jobs: UserJobs, poll: Poll) -> None:
        if not poll["wait"] or poll["epoch"] != jobs.epoch or any(news_of(jobs, poll)):
            return
        causes = [
            request.receive(),  # It returns when the client has gone.
            self._stopping.wait(),
            *(jobs.session.jobs[job].next_page(after) for job, after in poll["cursors"].items()),
        ]
        waits = [asyncio.ensure_future(cause) for cause in causes]
        try:
            await asyncio.wait(waits, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            await asyncio.gather(*waits, return_exceptions=True)
