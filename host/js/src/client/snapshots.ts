import type { Read } from "../components/manifest.ts";
import { portable } from "../json.ts";

const BASELINES_KEPT = 20;
const UNSUITED_TRAITS = ["costly", "slow", "volatile", "cached"];

/** A component's content as its reads give it. It shows whether a run's changes are gone. */
export class Snapshots {
  /** Empty unless the reads give the whole content cheaply and synchronously. */
  #reads: Read[];
  /** By run: the snapshot from before its first act. */
  readonly #baselines = new Map<string, string | undefined>();

  constructor(reads: Read[]) {
    const isSuited = ({ parameters, traits = {} }: Read) =>
      !parameters && !Object.values(traits).some((each) => UNSUITED_TRAITS.includes(each));
    this.#reads = reads.every(isSuited) ? reads : [];
  }

  take(): string | undefined {
    try {
      const values = this.#reads.map((read) => read.get({}));
      if (values.some(isThenable)) {
        void Promise.allSettled(values);
        this.#reads = [];
      }
      return this.#reads.length ? JSON.stringify(portable(values)) : undefined;
    } catch {
      return undefined; // The error is reported when the model makes this read.
    }
  }

  /** Only a run's first call counts. */
  setBaseline(run: string, snapshot: string | undefined): void {
    if (!this.#baselines.has(run)) this.#baselines.set(run, snapshot);
    const [oldest = ""] = this.#baselines.keys();
    if (this.#baselines.size > BASELINES_KEPT) this.#baselines.delete(oldest);
  }

  invalidateBaseline(run: string): void {
    this.#baselines.set(run, undefined);
  }

  isRestored(run: string): boolean {
    const baseline = this.#baselines.get(run);
    return baseline !== undefined && baseline === this.take();
  }
}

export function isThenable(value: unknown): boolean {
  return typeof (value as PromiseLike<unknown> | null)?.then === "function";
}
