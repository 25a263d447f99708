export { attach, type Client, type ConnectOptions, connect } from "./client/client.ts";
export type { Job, SessionJobs, WaitOptions } from "./client/jobs.ts";
export type { PageTool, ToolContext } from "./client/page-tool.ts";
export type { ReviewHandler, Reviews } from "./client/reviews.ts";
export type { Run } from "./client/run.ts";
export type { Session, SessionOptions } from "./client/session.ts";
export { watchComponents } from "./components/registry.ts";
export type { LoadProgress } from "./control.ts";
export { type ErrorKind, LocumError } from "./errors.ts";
export type { Upstream, UpstreamStatus } from "./host/relay.ts";
export { type Runtime, type StartOptions, start } from "./host/runtime.ts";
export type { Blocked } from "./host/watchdog.ts";
export type {
  AgentInfo,
  Answer,
  Event,
  FileRef,
  JobEvent,
  JobPage,
  JobStatus,
  Message,
  Remaining,
  Review,
  ReviewItem,
  RunResult,
  SessionInfo,
  Terms,
  UndoResult,
} from "./wire.generated.ts";
