import { actorOf, currentActor } from "../components/actors.ts";
import { LocumError } from "../errors.ts";
import { newId } from "../ids.ts";
import type { Binary } from "../json.ts";
import type { Peer } from "../rpc.ts";
import type {
  Event,
  FileRef,
  Message,
  PlannedCall,
  StorageChanged,
  Terms,
  UndoResult,
  Usage,
} from "../wire.generated.ts";
import { Feed } from "./feed.ts";
import { SessionJobs } from "./jobs.ts";
import { Link } from "./link.ts";
import { PageSupply } from "./page-supply.ts";
import type { PageTool } from "./page-tool.ts";
import { Permissions } from "./permissions.ts";
import { Position } from "./position.ts";
import { Reviews } from "./reviews.ts";
import { Run } from "./run.ts";
import { AS_EXPORT } from "./stored-sessions.ts";

export interface SessionOptions {
  /** Opens the stored session with this id, or creates it. Without one, it lives in memory. */
  id?: string;
  tools?: PageTool[];
  /** Whether this page's registered components are offered. True by default. */
  components?: boolean;
}

/** What a session needs from its client. */
export interface SessionOwner {
  /** Whether the client is a page's own runtime, and not an attached or a remote client. */
  isTab: boolean;
  report(text: string): void;
  fork(session: Session, options: SessionOptions): Promise<Session>;
  forget(session: string): void;
}

export class Session {
  readonly id: string;
  readonly jobs: SessionJobs;
  readonly reviews: Reviews;
  readonly permissions: Permissions;
  /** @internal */
  readonly supply: PageSupply;
  /** @internal */
  readonly link: Link;
  /** @internal */
  readonly position = new Position();
  /** The run that has the model now, whichever client sent it. */
  current: Run | undefined;
  /** Whether this page's runtime opened it with an id, and so keeps it in the browser's storage. */
  storedInBrowser = false;
  readonly #owner: SessionOwner;
  readonly #feed = new Feed();
  readonly #openRuns = new Map<string, Run>();
  #ended = false;
  #storage: StorageChanged | undefined;
  #model: string | undefined;

  /** @internal */
  constructor(owner: SessionOwner, id: string, peer: Peer) {
    const link = new Link(peer);
    this.id = id;
    this.jobs = new SessionJobs(link, id);
    this.reviews = new Reviews(link, id);
    this.permissions = new Permissions(link, id);
    this.supply = new PageSupply(link, id, owner.report);
    this.#owner = owner;
    this.link = link;
  }

  /** Every run that has not ended, with or without a model. */
  get runs(): Run[] {
    return [...this.#openRuns.values()].filter((run) => run.custody);
  }

  /** The runs that wait for the model. */
  get queue(): Run[] {
    const offers = new Set(this.reviews.pending.map((review) => review.run));
    return this.runs.filter((run) => run.hasModel && run !== this.current && !offers.has(run.id));
  }

  /** Starts a run with this message, or queues one if another has the model. */
  send(text: string, { files = [], ...terms }: Terms & { files?: FileRef[] } = {}): Run {
    return this.start((address) =>
      this.link.request("session.send", { ...address, text, files, terms }),
    );
  }

  /** Makes one call as a run with no model. The value is the result's `output`. */
  call(tool: string, args: Record<string, unknown> = {}, terms: Terms = {}): Run {
    return this.start((address) =>
      this.link.request("session.call", {
        ...address,
        ...getParent(),
        tool,
        arguments: args,
        terms,
      }),
    );
  }

  /** Makes these calls in order, as one run with no model. They are its plan. */
  perform(plan: PlannedCall[], terms: Terms = {}): Run {
    return this.start((address) =>
      this.link.request("session.perform", {
        ...address,
        ...getParent(),
        terms: { ...terms, plan },
      }),
    );
  }

  /** Sends a held run, or creates a run that is linked to a paused or an unsent one. */
  resume(paused: Run | string): Run {
    const held = this.#openRuns.get(idOf(paused));
    if (held?.held) {
      held.held = false;
      this.link.request("session.release", { session: this.id, run: held.id }).catch((error) => {
        held.held = true;
        this.#owner.report(error.message);
      });
      return held;
    }
    return this.start((address) =>
      this.link.request("session.resume", { ...address, continues: idOf(paused) }),
    );
  }

  /** Undoes an ended run, or else the latest one that has anything to undo. */
  undo(run?: Run | string): Promise<UndoResult> {
    return this.link.request("session.undo", { session: this.id, ...(run && { run: idOf(run) }) });
  }

  /** Tells the model something at its next step, such as what the page shows now. */
  async notify(text: string): Promise<void> {
    await this.link.request("session.notify", { session: this.id, text });
  }

  /**
   * Uses another model, such as "anthropic:NAME", from the next step on.
   * With `stored: false`, the choice is this tab's alone, and a reload forgets it.
   */
  async setModel(model: string, { stored = true } = {}): Promise<void> {
    await this.link.request("session.set_model", { session: this.id, model, stored });
    this.#model = model;
  }

  /** The sum over all of this session's steps. */
  usage(): Promise<Usage> {
    return this.link.request("session.usage", { session: this.id });
  }

  /** What the model has said, as JSON text for a `ReplayModel`. */
  recording(): Promise<string> {
    return this.link.request("session.recording", { session: this.id });
  }

  /** Resolves once all that has happened so far is stored, and rejects if it cannot be. */
  async saved(): Promise<void> {
    await this.link.request("session.saved", { session: this.id });
  }

  /** The log, files and jobs, as JSON Lines. */
  export(): Promise<Blob> {
    return this.link.request("session.export", { session: this.id }, AS_EXPORT);
  }

  history(): Promise<Message[]> {
    return this.link.request("session.history", { session: this.id });
  }

  /** A new session with this history and its files, and none of the jobs or page tools. */
  fork(options: SessionOptions = {}): Promise<Session> {
    return this.#owner.fork(this, options);
  }

  /** Offers a tool from the next step on. Resolves to a function that takes it away again. */
  addTool(tool: PageTool): Promise<() => void> {
    return this.supply.addTool(tool);
  }

  /** Hands bytes to the session. Pass the reference to a tool or job that takes a `File`. */
  async upload(data: Binary, name = data instanceof File ? data.name : ""): Promise<FileRef> {
    const blob = data instanceof Blob ? data : new Blob([data]);
    const params = { session: this.id, name, media_type: blob.type || "application/octet-stream" };
    return this.link.request("file.put", params, { bytes: await blob.arrayBuffer() });
  }

  download({ file }: Pick<FileRef, "file">): Promise<File> {
    return this.link.request(
      "file.get",
      { session: this.id, file },
      {
        accept: ({ name, media_type }, bytes) =>
          new File(bytes ? [bytes] : [], name, { type: media_type }),
      },
    );
  }

  async removeFile({ file }: Pick<FileRef, "file">): Promise<void> {
    await this.link.request("file.remove", { session: this.id, file });
  }

  /** Calls the listener with every event so far, and then with each new one. */
  subscribe(listener: (event: Event) => void, onEnd?: () => void): () => void {
    return this.#feed.subscribe({ event: listener, end: onEnd });
  }

  [Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    return this.#feed.iterate();
  }

  /** Stops following the session and withdraws what this page supplied. Its runs and jobs go on. */
  async detach(): Promise<void> {
    const detached = this.link.closed ?? this.link.request("session.detach", { session: this.id });
    this.end(new LocumError("closed", "This client detached from the session."));
    await detached;
  }

  /** For every client: interrupts the runs, and asks the jobs to stop. */
  async close(): Promise<void> {
    if (!this.#ended) await this.link.request("session.close", { session: this.id });
  }

  /** @internal */
  continueWith(peer: Peer, missed: Event[]): void {
    this.#storage = undefined;
    this.link.mend(peer);
    // The choice belongs to this tab, and the runtime that had it has ended.
    if (this.#model && this.#owner.isTab)
      this.setModel(this.#model, { stored: false }).catch((error) =>
        this.#owner.report(error.message),
      );
    this.supply.offerAgain();
    this.reviews.attend();
    for (const event of missed) {
      const unseen = this.position.unseen(event);
      if (unseen) this.receive(unseen);
    }
  }

  /** @internal */
  receive(event: Event): void {
    this.position.advance(event);
    if (event.type === "storage_changed") this.#storage = event;
    if (event.type === "run_queued" && !this.#openRuns.has(event.run)) this.#track(event.run);
    const run = "run" in event ? this.#openRuns.get(event.run) : undefined;
    if (run?.hasModel && event.type === "run_started") {
      this.current = run;
    } else if (run && event.type === "run_ended") {
      this.#openRuns.delete(run.id);
      this.supply.forgetActor(run.id);
      if (this.current === run) this.current = undefined;
    }
    run?.receive(event);
    this.reviews.receive(event);
    this.#feed.push(event);
    if (event.type === "session_closed") this.end();
  }

  /** @internal */
  end(error?: LocumError): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#owner.forget(this.id);
    const reason = error ?? new LocumError("closed", "The session is closed.");
    this.link.end(reason);
    this.supply.stop();
    this.reviews.end();
    for (const run of this.#openRuns.values()) run.fail(reason);
    this.#openRuns.clear();
    this.current = undefined;
    this.#feed.end(error);
  }

  #track(id: string): Run {
    const run = new Run(this.link, this.id, id, (seq) =>
      this.#storage && this.#storage.saved_seq < seq ? this.#storage.error : null,
    );
    this.#openRuns.set(id, run);
    return run;
  }

  /** @internal */
  start(request: (address: { session: string; run: string }) => Promise<unknown>): Run {
    const run = this.#track(newId("run"));
    const closed =
      this.#ended &&
      (this.link.closed ?? new LocumError("closed", "The session is closed or detached."));
    (closed ? Promise.reject(closed) : request({ session: this.id, run: run.id })).catch(
      async (error) => {
        // Only the reply may have been lost. The log will tell.
        await this.link.mended().catch(() => {});
        if (run.custody) return;
        this.#openRuns.delete(run.id);
        run.fail(error);
      },
    );
    return run;
  }
}

/** The run whose page tool or act is executing now. */
function getParent(): { parent?: string } {
  const actor = actorOf(currentActor());
  return actor.kind === "agent" ? { parent: actor.run } : {};
}

function idOf(run: Run | string): string {
  return typeof run === "string" ? run : run.id;
}
