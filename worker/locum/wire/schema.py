"""The wire protocol's methods and types. The TypeScript types are generated from this file."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from ..components.index import GuestView
from ..components.manifest import Acted, Outlook, Reading, State, Undone
from ..components.panels import ControlSpec, PanelState, Receipt
from ..delegation.origins import Origin
from ..delegation.permissions import PermissionList
from ..delegation.review import Answer
from ..delegation.terms import Autonomy, Initiative, Terms
from ..events import Event
from ..files import FileRef
from ..host import McpRequest, ModelProtocol
from ..jobs.event_log import JobPage
from ..messages import Message
from ..outcomes import JobStatus, UndoResult, Usage
from ..storage.format import SessionInfo
from ..tools import Effect
from ..values import Json

Id = Annotated[str, Field(min_length=1, max_length=200)]


class NoParams(TypedDict):
    pass


class ToolInfo(TypedDict):
    name: str
    description: str
    job: bool


class AgentInfo(TypedDict):
    model: str
    scripted: bool
    upstream: str | None
    tools: list[ToolInfo]


class SetUpstreams(TypedDict):
    names: list[Id]


class Named(TypedDict):
    id: Id


class MaybeNamed(TypedDict):
    id: NotRequired[Id]


class Cursor(TypedDict):
    """The last stored event that a client has, or zeros."""

    seq: Annotated[int, Field(ge=0)]
    at: float


class OpenSession(MaybeNamed):
    after: NotRequired[Cursor]


class Snapshot(TypedDict):
    """Everything so far. The events that follow it continue with no gap and no repeat."""

    session: str
    events: list[Event]


class InSession(TypedDict):
    session: Id


class ForkSession(InSession, MaybeNamed):
    pass


class NotifySession(InSession):
    text: str


class SetModel(InSession):
    model: str
    stored: NotRequired[bool]


class InRun(InSession):
    run: Id


class Steer(InRun):
    text: str
    files: NotRequired[list[FileRef]]


class StartRun(InRun):
    terms: NotRequired[Terms]
    parent: NotRequired[Id]
    """The run whose page tool or act opens this one."""


class Send(StartRun):
    text: str
    files: NotRequired[list[FileRef]]


class Resume(InRun):
    continues: Id


class Undo(InSession):
    run: NotRequired[Id]


class EndRun(InRun):
    how: Literal["interrupt", "supersede", "pause"]


class Switch(TypedDict):
    on: bool


class Attend(InSession, Switch):
    pass


class AnswerReview(InSession):
    review: Id
    answer: Answer


class ChangePermission(InSession):
    change: Literal["autonomy", "deny", "revoke-trust", "revoke-grant", "revoke"]
    subject: str


class TrustSource(InSession):
    source: str
    digest: NotRequired[str]
    permanent: NotRequired[bool]


class CallTool(StartRun):
    tool: str
    arguments: dict[str, Json]


class CancelCall(InRun):
    call: str


class StartJob(InSession):
    name: str
    arguments: dict[str, Json]


class InJob(InSession):
    job: Id


class WaitForJob(InJob):
    timeout: NotRequired[Annotated[float, Field(ge=0)]]


class ReadJob(InJob):
    after: int
    wait: bool


class SendToJob(InJob):
    input: Json
    id: NotRequired[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]]
    """Makes the request idempotent."""


class PutFile(InSession):
    name: str
    media_type: str


class GetFile(InSession):
    file: Id


class PageToolOptions(TypedDict):
    name: str
    description: str
    parameters: dict[str, Json]
    parallel: NotRequired[bool]
    effect: NotRequired[Effect]
    origin: NotRequired[Origin]
    timeout: NotRequired[float]
    autonomy: NotRequired[Autonomy]
    sensitive: NotRequired[bool]


class InTool(InSession):
    key: int
    """Chosen by the client, so that a tool replaced under the same name stays distinct."""


class AddTool(InTool):
    tool: PageToolOptions


class WireActor(TypedDict):
    """Names a run. The page mints its own token for it, and no token is ever sent."""

    run: str
    initiative: Initiative


class ExecuteTool(InTool):
    actor: WireActor
    call: str
    arguments: dict[str, Json]


class MountComponent(InTool):
    manifest: dict[str, Json]


class UnmountComponent(InTool):
    runs_in_history: list[str]


class PageSurvey(TypedDict):
    locale: str
    states: dict[str, State]


class UseComponent(InTool):
    name: str
    arguments: dict[str, Json]


class ActOnComponent(UseComponent):
    expected: dict[str, str]
    actor: WireActor


class UndoInComponent(InTool):
    actor: WireActor


class InPanel(InSession):
    panel: Id


class SetControls(InPanel):
    values: dict[str, Json]


class ControlsSet(TypedDict):
    receipts: dict[str, Receipt]
    instance: str
    revision: int


class PanelCursor(TypedDict):
    instance: str
    revision: int


class FollowPanel(InPanel):
    after: NotRequired[PanelCursor]


class PanelNews(PanelState):
    instance: str
    specs: dict[str, ControlSpec] | None
    """None when this is not the whole state, but the changes since a cursor."""


class SessionEvents(InSession):
    events: list[Event]


class CallExtension(TypedDict):
    name: str
    text: str
    stream: int
    """Chosen by the client. The `extension.chunk`s that come before the reply carry it."""


class ExtensionChunk(TypedDict):
    stream: int
    text: str


class PostModel(TypedDict):
    stream: int
    upstream: str
    protocol: ModelProtocol
    proxy_only: bool
    """Another tab started the run, so the receiver's own endpoints and keys must not be used."""


class ModelResponse(TypedDict):
    status: int
    error_body: str
    headers: dict[str, str]
    """Those that say whether and when to try again."""


class RequestMcp(McpRequest):
    stream: int


class Chunk(TypedDict):
    stream: int


class InStore(TypedDict):
    key: str


class FindRecords(TypedDict):
    name: str


class WriteRecords(InStore):
    sizes: list[tuple[str, int | None]]
    """Each record's name, and its share of the bytes. None removes it."""


# Each method's params and result.
RUNTIME_METHODS: dict[str, tuple[Any, Any]] = {
    "client.hello": (NoParams, AgentInfo),
    "client.set_upstreams": (SetUpstreams, None),
    "client.leave": (NoParams, None),
    "session.open": (OpenSession, Snapshot),
    "session.fork": (ForkSession, Snapshot),
    "session.detach": (InSession, None),
    "session.close": (InSession, None),
    "session.saved": (InSession, None),
    "session.export": (InSession, None),
    "session.release": (InRun, None),
    "sessions.list": (NoParams, list[SessionInfo]),
    "sessions.export": (Named, None),
    "sessions.import": (MaybeNamed, str),
    "sessions.delete": (Named, None),
    "session.history": (InSession, list[Message]),
    "session.notify": (NotifySession, None),
    "session.set_model": (SetModel, None),
    "session.recording": (InSession, str),
    "session.usage": (InSession, Usage),
    "session.send": (Send, None),
    "session.perform": (StartRun, None),
    "session.resume": (Resume, None),
    "session.undo": (Undo, UndoResult),
    "session.permit": (ChangePermission, None),
    "session.trust": (TrustSource, None),
    "session.permissions": (InSession, PermissionList),
    "agent.switch": (Switch, None),
    "review.attend": (Attend, None),
    "review.answer": (AnswerReview, None),
    "component.mount": (MountComponent, None),
    "component.unmount": (UnmountComponent, None),
    "panel.set": (SetControls, ControlsSet),
    "panel.follow": (FollowPanel, PanelNews),
    "file.remove": (GetFile, None),
    "session.call": (CallTool, None),
    "guest.view": (InSession, GuestView),
    "guest.call": (CallTool, None),
    "run.end": (EndRun, None),
    "run.withdraw": (InRun, bool),
    "run.steer": (Steer, None),
    "run.cancel_call": (CancelCall, None),
    "job.list": (InSession, list[JobStatus]),
    "job.start": (StartJob, JobStatus),
    "job.wait": (WaitForJob, JobStatus),
    "job.read": (ReadJob, JobPage),
    "job.send": (SendToJob, None),
    "job.cancel": (InJob, None),
    "file.put": (PutFile, FileRef),
    "file.get": (GetFile, FileRef),
    "extension.call": (CallExtension, Json),
    "tool.add": (AddTool, None),
    "tool.remove": (InTool, None),
    "model.chunk": (Chunk, None),
    "mcp.chunk": (Chunk, None),
}
PAGE_METHODS: dict[str, tuple[Any, Any]] = {
    "session.events": (SessionEvents, None),
    "extension.chunk": (ExtensionChunk, None),
    "tool.execute": (ExecuteTool, Json),
    "page.survey": (InSession, PageSurvey),
    "component.read": (UseComponent, Reading),
    "component.versions": (InTool, dict[str, str]),
    "component.foresee": (UseComponent, Outlook),
    "component.act": (ActOnComponent, Acted),
    "component.undo": (UndoInComponent, Undone),
    "traces.post": (NoParams, None),
    "store.lock": (InStore, bool),
    "store.unlock": (InStore, None),
    "store.read": (InStore, list[tuple[str, int]]),
    "store.find": (FindRecords, list[tuple[str, int]]),
    "store.write": (WriteRecords, None),
    "store.delete": (InStore, None),
    "jobs.post": (NoParams, int),
    "mcp.request": (RequestMcp, None),
    "model.post": (PostModel, ModelResponse),
}
