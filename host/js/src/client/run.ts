import { LocumError } from "../errors.ts";
import type { CustodyChanged, Event, FileRef, RunResult } from "../wire.generated.ts";
import { Feed } from "./feed.ts";
import type { Link } from "./link.ts";

/** Why the events up to `seq` are not stored, or null if they are. */
type GetStorageError = (seq: number) => string | null;

/** One delegation. Await `result`, iterate it, or do neither: it runs all the same. */
export class Run {
  readonly id: string;
  // These four are known once the runtime has accepted the run.
  custody: CustodyChanged["custody"] | undefined;
  prompt: string | null = null;
  label: string | null = null;
  hasModel = false;
  /** It was recovered from storage, and waits for `session.resume(run)` or `withdraw()`. */
  held = false;
  /** Resolves for every outcome. It rejects only if the run was refused or the runtime is gone. */
  readonly result: Promise<RunResult>;
  readonly #link: Link;
  readonly #address: { session: string; run: string };
  readonly #feed = new Feed();
  readonly #getStorageError: GetStorageError;
  #resolve!: (result: RunResult) => void;
  #reject!: (error: unknown) => void;

  /** @internal */
  constructor(link: Link, session: string, id: string, getStorageError: GetStorageError) {
    this.id = id;
    this.#getStorageError = getStorageError;
    this.#link = link;
    this.#address = { session, run: id };
    this.result = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  /** Ends the run as `aborted`. Finished calls keep their results, and jobs go on. */
  interrupt(): void {
    // A failure here means that the run or the runtime has ended, which `result` reports.
    this.#link.request("run.end", { ...this.#address, how: "interrupt" }).catch(() => {});
  }

  /** Like `interrupt`, for a run or an offer whose premise has changed. */
  async supersede(): Promise<void> {
    await this.#link.request("run.end", { ...this.#address, how: "supersede" });
  }

  /** Ends the run, so that `session.resume(run)` can continue it as a linked one. */
  async pause(): Promise<void> {
    await this.#link.request("run.end", { ...this.#address, how: "pause" });
  }

  /** Takes the run out of the queue. False if it has already started or ended. */
  withdraw(): Promise<boolean> {
    return this.#link.request("run.withdraw", this.#address);
  }

  /** Adds a message, which the model sees after the current step's last result. */
  async steer(text: string, { files = [] }: { files?: FileRef[] } = {}): Promise<void> {
    await this.#link.request("run.steer", { ...this.#address, text, files });
  }

  /** Stops one call. The run and the other calls go on. */
  async cancelCall(call: string): Promise<void> {
    await this.#link.request("run.cancel_call", { ...this.#address, call });
  }

  /** Leaving the loop only stops observing. */
  [Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    this.result.catch(() => {}); // The loop throws the same error.
    return this.#feed.iterate();
  }

  /** @internal */
  receive(event: Event): void {
    if (event.type === "run_queued") {
      this.custody = "offered";
      this.prompt = event.prompt;
      this.label = event.label;
      this.hasModel = event.has_model;
    } else if (event.type === "custody_changed") {
      this.custody = event.custody;
    }
    if (event.type === "run_held") this.held = true;
    if (event.type === "run_started" || event.type === "run_ended") this.held = false;
    this.#feed.push(event);
    if (event.type !== "run_ended") return;
    this.custody = "returned";
    this.#feed.end();
    // The report of a failed write follows the events of that write, in the same frame.
    queueMicrotask(() => {
      this.#resolve(addStorageError(event.result, this.#getStorageError(event.seq ?? 0)));
    });
  }

  /** @internal */
  fail(error: unknown): void {
    // The end of a connection is reported once, and not again for each run that nobody awaits.
    if (error instanceof LocumError && error.kind === "closed") this.result.catch(() => {});
    this.#feed.end(error);
    this.#reject(error);
  }
}

function addStorageError(result: RunResult, error: string | null): RunResult {
  if (!error || result.outcome === "aborted") return result;
  return result.outcome === "completed"
    ? { ...result, outcome: "partial", reason: "not-saved", error }
    : { ...result, error: `${result.error ?? ""} ${error}`.trimStart() };
}
