import type { LocumError } from "../errors.ts";
import { newId } from "../ids.ts";
import type { JobEvent, JobPage, JobStatus } from "../wire.generated.ts";
import type { Link } from "./link.ts";

export interface WaitOptions {
  /** In seconds. A timeout is only a poll: it resolves with the status as it stands. */
  timeout?: number;
  /** Ends this wait alone. */
  signal?: AbortSignal;
}

export class Job {
  readonly id: string;
  readonly #link: Link;
  readonly #address: { session: string; job: string };

  /** @internal */
  constructor(link: Link, session: string, id: string) {
    this.id = id;
    this.#link = link;
    this.#address = { session, job: id };
  }

  status(): Promise<JobStatus> {
    return this.wait({ timeout: 0 });
  }

  wait({ timeout, signal }: WaitOptions = {}): Promise<JobStatus> {
    const limit = timeout === undefined || timeout === Infinity ? {} : { timeout };
    return this.#link.request("job.wait", { ...this.#address, ...limit }, { signal });
  }

  /** The events past a cursor. Reading consumes nothing. */
  read(after = 0): Promise<JobPage> {
    return this.#link.request("job.read", { ...this.#address, after, wait: false });
  }

  /** Resolves once the job has the input. After a reconnect it is resent, and arrives once. */
  async send(input: unknown): Promise<void> {
    const params = { ...this.#address, input: input ?? null, id: newId("input") };
    await this.#link.request("job.send", params);
  }

  /** Resolves once the job has the request to stop. `wait()` gives the real outcome. */
  async cancel(): Promise<void> {
    await this.#link.request("job.cancel", this.#address);
  }

  /** Pulls pages as they are consumed, so a slow reader holds nothing up. */
  async *events({
    after = 0,
    signal,
  }: {
    after?: number;
    signal?: AbortSignal;
  } = {}): AsyncGenerator<JobEvent, void> {
    let cursor = after;
    let last: JobEvent | undefined;
    let replayedOutputs = -1; // After a recovery, this many outputs have been yielded already.
    for (;;) {
      let page: JobPage;
      try {
        const params = { ...this.#address, after: cursor, wait: true };
        page = await this.#link.request("job.read", params, { signal });
      } catch (error) {
        // A runtime that recovered the job rejects a cursor that its predecessor had not stored.
        if ((error as LocumError).kind !== "invalid" || !last || cursor === 0) throw error;
        [cursor, replayedOutputs] = [0, Math.max(replayedOutputs, last.outputs)];
        continue;
      }
      for (const event of page.events) {
        if (last && event.type !== "ended" && event.seq <= last.seq) continue;
        if (isReplayed(event, replayedOutputs)) continue;
        last = event;
        yield event;
      }
      if (page.finished) return;
      cursor = page.cursor;
    }
  }

  [Symbol.asyncIterator](): AsyncGenerator<JobEvent, void> {
    return this.events();
  }
}

function isReplayed({ type, outputs }: JobEvent, replayedOutputs: number): boolean {
  if (type === "output") return outputs <= replayedOutputs;
  return type === "progress" && outputs < replayedOutputs;
}

export class SessionJobs {
  readonly #link: Link;
  readonly #session: string;

  /** @internal */
  constructor(link: Link, session: string) {
    this.#link = link;
    this.#session = session;
  }

  get(id: string): Job {
    return new Job(this.#link, this.#session, id);
  }

  list(): Promise<JobStatus[]> {
    return this.#link.request("job.list", { session: this.#session });
  }

  /** Starts one of the app's `@job`s at once, whether or not a run is under way. */
  async start(name: string, args: Record<string, unknown> = {}): Promise<Job> {
    const params = { session: this.#session, name, arguments: args };
    return this.get((await this.#link.request("job.start", params)).id);
  }
}
