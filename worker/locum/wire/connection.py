"""What one client can ask of the runtime."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from ..components.index import GuestView
from ..components.manifest import Manifest
from ..delegation.origins import Source
from ..delegation.permissions import PermissionList
from ..errors import Closed, InvalidValue, LimitExceeded, NotFound
from ..failures import failing_fast, invalid
from ..files import File, FileRef, add_encoding
from ..jobs.definition import JobTool
from ..jobs.delivery import Delivery
from ..jobs.event_log import JobPage
from ..jobs.job import Job
from ..messages import Message
from ..models.recording import recording_of
from ..models.scripted import ScriptedModel
from ..outcomes import JobStatus, UndoResult, Usage
from ..run import Run
from ..session import Session
from ..step import Step
from ..storage.format import SessionInfo
from ..storage.sessions import RESERVED_PREFIX
from ..values import Json
from . import schema
from .attachment import Attachment, snapshot_of
from .rpc import UNKNOWN_METHOD, AtReply, Defer, Peer, RpcError, Send, WithBytes
from .tabs import GuestTab, current_guest

if TYPE_CHECKING:
    from ..controls import LivePanel
    from .server import Runtime

MAX_CLIENTS = 1_000

# Their replies may be large. One is sent before the next is made, so that a backlog is noticed.
_BULKY = {"session.open", "session.history", "session.export", "session.recording", "job.read"}


async def _until_ended(steps: list[Step]) -> None:
    for step in steps:
        while not step.ended:
            await step.over.wait()


async def _news(panel: "LivePanel", params: schema.FollowPanel) -> schema.PanelNews:
    cursor = params.get("after")
    after = cursor["revision"] if cursor and cursor["instance"] == panel.instance else None
    specs = panel.spec["controls"] if after is None else None
    return {**await panel.news(after), "instance": panel.instance, "specs": specs}


def allowed_id(session_id: str) -> str:
    if session_id.startswith(RESERVED_PREFIX):
        raise InvalidValue(f"An id that begins with {RESERVED_PREFIX!r} is Locum's own.")
    return session_id


@cache
def validator_for(method: str) -> SchemaValidator:
    return failing_fast(TypeAdapter(schema.RUNTIME_METHODS[method][0]).core_schema)


class Connection:
    """The methods of `schema.RUNTIME_METHODS`, for one client."""

    def __init__(self, runtime: "Runtime", send: Send, defer: Defer | None) -> None:
        self.peer = Peer(send, self._handle, defer)
        self.peer.close_listeners.append(self._detach_all)
        self._runtime = runtime
        self._attachments: dict[str, Attachment] = {}
        self._tab: GuestTab | None = None

    def client_hello(self, params: schema.NoParams) -> schema.AgentInfo:
        agent = self._runtime.agent
        return {
            "model": agent.model.name,
            "scripted": isinstance(agent.model, ScriptedModel),
            "upstream": getattr(agent.model, "upstream", None),
            "tools": [
                {"name": name, "description": tool.description, "job": isinstance(tool, JobTool)}
                for name, tool in agent.tools.items()
            ],
        }

    def client_set_upstreams(self, params: schema.SetUpstreams) -> None:
        """Make this client a guest tab, which answers `model.post` for these upstreams."""
        self._tab = self._tab or GuestTab(self.peer)
        self._tab.upstreams = frozenset(params["names"])

    def model_chunk(self, params: schema.Chunk, data: bytes) -> None:
        if self._tab:
            self._tab.streams.receive_chunk(params["stream"], data)

    def client_leave(self, params: schema.NoParams) -> None:
        self.peer.close("The client left.")

    def session_open(self, params: schema.OpenSession) -> schema.Snapshot | Awaitable[AtReply]:
        if "id" not in params:
            return self._attach(self._runtime.create())
        if session := self._runtime.find(params["id"]):
            return self._attach(session, params.get("after"))
        return self._open_stored(params["id"], None, params.get("after"))

    def session_fork(self, params: schema.ForkSession) -> schema.Snapshot | Awaitable[AtReply]:
        if "id" not in params:
            return self._attach(self._runtime.create(self._session(params)))
        return self._open_stored(params["id"], self._session(params), None)

    def session_saved(self, params: schema.InSession) -> Awaitable[None]:
        return self._session(params).saved()

    def session_export(self, params: schema.InSession) -> WithBytes:
        return WithBytes(None, self._session(params).export())

    def sessions_list(self, params: schema.NoParams) -> Awaitable[list[SessionInfo]]:
        return self._runtime.agent.sessions.list(user=self._runtime.user)

    async def sessions_export(self, params: schema.Named) -> WithBytes:
        stored, user = self._runtime.agent.sessions, self._runtime.user
        return WithBytes(None, await stored.export(allowed_id(params["id"]), user=user))

    def sessions_import(self, params: schema.MaybeNamed, data: bytes) -> Awaitable[str]:
        stored, user = self._runtime.agent.sessions, self._runtime.user
        return stored.import_(data, id=params.get("id"), user=user)

    def sessions_delete(self, params: schema.Named) -> Awaitable[None]:
        stored, user = self._runtime.agent.sessions, self._runtime.user
        return stored.delete(allowed_id(params["id"]), user=user)

    def session_detach(self, params: schema.InSession) -> None:
        self._detach(params["session"])

    def session_close(self, params: schema.InSession) -> Awaitable[None]:
        session = self._session(params)
        session.begin_closing()  # Now, and not after the messages behind this one.
        return session.close()

    def session_history(self, params: schema.InSession) -> list[Message]:
        return self._session(params).history

    def session_notify(self, params: schema.NotifySession) -> None:
        self._session(params).notify(params["text"])

    def session_set_model(self, params: schema.SetModel) -> None:
        agent = self._runtime.agent
        if not self._runtime.user:
            models = self._runtime.tab_models[self._session(params)]
            return models.set_model(params["model"], is_stored=params.get("stored", True))
        for model in filter(None, (agent.model, agent.fallback)):
            if model.name == params["model"]:
                return self._session(params).set_model(model)
        raise InvalidValue("A server's clients can choose only the app's model or its fallback.")

    def session_recording(self, params: schema.InSession) -> str:
        return recording_of(self._session(params))

    def session_usage(self, params: schema.InSession) -> Usage:
        return self._session(params).usage

    def session_send(self, params: schema.Send) -> None:
        self._session_to_run_in(params).send(
            params["text"],
            files=params.get("files", ()),
            run_id=params["run"],
            **params.get("terms", {}),
        )

    def session_call(self, params: schema.CallTool) -> None:
        tool, arguments, terms = params["tool"], params["arguments"], params.get("terms", {})
        session = self._session_to_run_in(params)
        self._start_run(
            params, partial(session.call, tool, arguments, run_id=params["run"], **terms)
        )

    def guest_view(self, params: schema.InSession) -> Awaitable[GuestView]:
        attachment = self._attachment(params)
        return attachment.wait(attachment.guest.view)

    def guest_call(self, params: schema.CallTool) -> None:
        self._session_to_run_in(params)
        tool, arguments, terms = params["tool"], params["arguments"], params.get("terms", {})
        self._attachment(params).guest.call(tool, arguments, params["run"], terms)

    def session_perform(self, params: schema.StartRun) -> None:
        terms = params.get("terms", {})
        session, plan = self._session_to_run_in(params), terms.pop("plan", [])
        self._start_run(params, partial(session.perform, plan, run_id=params["run"], **terms))

    def session_resume(self, params: schema.Resume) -> None:
        self._session_to_run_in(params).resume(params["continues"], run_id=params["run"])

    def session_release(self, params: schema.InRun) -> None:
        session = self._session_to_run_in(params)
        if held := session.runs.held.get(params["run"]):
            session.runs.release(held)

    def session_undo(self, params: schema.Undo) -> Awaitable[UndoResult]:
        return self._session(params).undo(params.get("run"))

    def session_permit(self, params: schema.ChangePermission) -> None:
        permissions = self._session(params).permissions
        changes: dict[str, Callable[[Any], None]] = {
            "autonomy": permissions.set_autonomy,
            "deny": permissions.deny,
            "revoke-trust": permissions.revoke_trust,
            "revoke-grant": permissions.revoke_grant,
            "revoke": lambda _: permissions.revoke_grants(),
        }
        changes[params["change"]](params["subject"])

    def session_trust(self, params: schema.TrustSource) -> None:
        source = Source(params["source"], "third-party", params.get("digest", ""))
        self._session(params).permissions.trust(source, permanent=params.get("permanent", False))

    def session_permissions(self, params: schema.InSession) -> PermissionList:
        return self._session(params).permissions.list()

    def agent_switch(self, params: schema.Switch) -> None:
        self._runtime.switch(params["on"])

    def review_attend(self, params: schema.Attend) -> None:
        self._attachment(params).attend(params["on"])

    def review_answer(self, params: schema.AnswerReview) -> None:
        self._session(params).reviews.answer(params["review"], params["answer"])

    def component_mount(self, params: schema.MountComponent) -> None:
        self._attachment(params).supply.mount(params["key"], cast(Manifest, params["manifest"]))

    def component_unmount(self, params: schema.UnmountComponent) -> None:
        self._attachment(params).supply.unmount(params["key"], params["runs_in_history"])

    def panel_set(self, params: schema.SetControls) -> schema.ControlsSet:
        panel = self._panel(params)
        receipts = panel.set(params["values"])
        return {"receipts": receipts, "instance": panel.instance, "revision": panel.revision}

    def panel_follow(self, params: schema.FollowPanel) -> Awaitable[schema.PanelNews]:
        return self._attachment(params).wait(partial(_news, self._panel(params), params))

    def run_end(self, params: schema.EndRun) -> None:
        if run := self._open_run(params):
            getattr(run, params["how"])()

    def run_withdraw(self, params: schema.InRun) -> bool:
        run = self._open_run(params)
        return run is not None and run.withdraw()

    def run_steer(self, params: schema.Steer) -> None:
        run = self._open_run(params)
        if run is None:
            raise Closed("The run has ended. Send a new message instead.")
        run.steer(params["text"], files=params.get("files", ()))

    def run_cancel_call(self, params: schema.CancelCall) -> None:
        if run := self._open_run(params):
            run.cancel_call(params["call"])

    def job_list(self, params: schema.InSession) -> list[JobStatus]:
        return [job.status() for job in self._session(params).jobs]

    def job_start(self, params: schema.StartJob) -> JobStatus:
        return self._session(params).jobs.start(params["name"], params["arguments"]).status()

    def job_wait(self, params: schema.WaitForJob) -> JobStatus | Awaitable[JobStatus]:
        job, timeout = self._job(params), params.get("timeout")
        return (
            job.status()
            if timeout == 0
            else self._attachment(params).wait(lambda: job.wait(timeout))
        )

    def job_read(self, params: schema.ReadJob) -> JobPage | Awaitable[JobPage]:
        job = self._job(params)
        if params["wait"]:
            return self._attachment(params).wait(lambda: job.next_page(params["after"]))
        if job.definition.outlives_runtime and not job.done and job.session.recorder:
            job.session.recorder.flush()  # The cursor in the reply must survive a recovery.
            self._attachment(params).hold_until_stored()
        return job.read(params["after"])

    def job_send(self, params: schema.SendToJob) -> Awaitable[None] | None:
        delivery = self._job(params).send(params["input"], input_id=params.get("id"))
        return self._wait_for_delivery(params, delivery)

    def job_cancel(self, params: schema.InJob) -> Awaitable[None] | None:
        return self._wait_for_delivery(params, self._job(params).cancel())

    def file_put(self, params: schema.PutFile, data: bytes) -> FileRef:
        file = File(data, params["name"], params["media_type"])
        encoding = file.encoding  # First, so that a failed download of chardet leaves no file.
        reference = self._session(params).files.put(file)
        self._attachment(params).hold_until_stored()
        return add_encoding(reference, encoding)

    def file_get(self, params: schema.GetFile) -> WithBytes:
        files = self._session(params).files
        return WithBytes(files.reference(params["file"]), files.get(params["file"]).data)

    def file_remove(self, params: schema.GetFile) -> None:
        self._session(params).files.remove(params["file"])

    def tool_add(self, params: schema.AddTool) -> None:
        self._attachment(params).supply.add_tool(params["key"], params["tool"])

    def tool_remove(self, params: schema.InTool) -> Awaitable[None]:
        """Replies once no step can call the tool, so that the client keeps it until then."""
        self._attachment(params).supply.remove_tool(params["key"])
        steps = [run.step for run in self._session(params).runs.open.values() if run.step]
        return _until_ended(steps)

    def extension_call(self, params: schema.CallExtension) -> Awaitable[Json]:
        async def send(text: str) -> None:
            self.peer.notify("extension.chunk", {"stream": params["stream"], "text": text})

        return self._runtime.extension(params["name"]).respond(params["text"], send)

    def _handle(self, method: str, params: Json, data: bytes | None) -> object:
        handler = method in schema.RUNTIME_METHODS and getattr(self, method.replace(".", "_"), None)
        if not handler:
            raise RpcError(UNKNOWN_METHOD, f"There is no method {method[:100]!r}.")
        try:
            valid = validator_for(method).validate_python(params, strict=True)
        except ValidationError as error:
            raise invalid(f"params for {method}", error) from None
        if method in _BULKY:
            self.peer.flush()
        takes_bytes = method in ("file.put", "sessions.import", "model.chunk")
        if takes_bytes and data is None:
            raise InvalidValue(f"{method} needs bytes.")
        token = current_guest.set(self._tab)
        try:
            return handler(valid, data) if takes_bytes else handler(valid)
        finally:
            current_guest.reset(token)

    async def _open_stored(
        self, session_id: str, forked_from: Session | None, after: schema.Cursor | None
    ) -> AtReply:
        session = await self._runtime.open(session_id, forked_from, create=after is None)
        return AtReply(partial(self._attach, session, after))

    def _attach(self, session: Session, after: schema.Cursor | None = None) -> schema.Snapshot:
        session.require_open()
        if self.peer.closed:
            raise Closed(self.peer.closed)
        snapshot = snapshot_of(session, after)
        if session.id not in self._attachments:
            others, detach = self._runtime.attachments[session], partial(self._detach, session.id)
            if len(others) >= MAX_CLIENTS:
                raise LimitExceeded(f"The session {session.id} has {MAX_CLIENTS} clients already.")
            self._attachments[session.id] = Attachment(self.peer, session, others, detach)
        self._attachments[session.id].hold_until_stored()
        return snapshot

    def _detach(self, session_id: str) -> None:
        if attachment := self._attachments.pop(session_id, None):
            attachment.release()

    def _detach_all(self) -> None:
        for session_id in list(self._attachments):
            self._detach(session_id)

    def _attachment(self, params: schema.InSession) -> Attachment:
        if params["session"] not in self._attachments:
            raise NotFound(f"This client has no open session {params['session']!r}.")
        return self._attachments[params["session"]]

    def _session(self, params: schema.InSession) -> Session:
        return self._attachment(params).session

    def _session_to_run_in(self, params: schema.InSession) -> Session:
        attachment = self._attachment(params)
        attachment.supply.come_forward()
        return attachment.session

    def _start_run(self, params: schema.StartRun, start: Callable[[], Run]) -> Run:
        """A run that a page's exclusive call opens is nested in that call, as in Python."""
        parent = self._session(params).runs.open.get(params.get("parent", ""))
        for call in parent.step.calls.values() if parent and parent.step else ():
            if call.variables and call.began and not (call.parallel or call.result):
                return call.variables.copy().run(start)
        return start()

    def _open_run(self, params: schema.InRun) -> Run | None:
        return self._session(params).runs.open.get(params["run"])

    def _panel(self, params: schema.InPanel) -> "LivePanel":
        from ..controls.driver import live_panel

        return live_panel(self._session(params), params["panel"])

    def _wait_for_delivery(
        self, params: schema.InJob, delivery: Delivery
    ) -> Awaitable[None] | None:
        return None if delivery.is_confirmed else self._attachment(params).wait(delivery.wait)

    def _job(self, params: schema.InJob) -> Job:
        return self._session(params).jobs[params["job"]]
