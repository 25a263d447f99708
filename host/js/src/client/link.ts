import type { LocumError } from "../errors.ts";
import type { Method, Params, Peer, RequestOptions, Result } from "../rpc.ts";

// Any other request may have taken effect, so it is never made a second time.
const REPEATABLE =
  /^(job\.(wait|read|list|send|cancel)|run\.end|file\.get|session\.(history|usage))$/;

/** A session's way to its runtime. It outlasts a dropped socket, a restart and a closed tab. */
export class Link {
  peer: Peer;
  #ended: LocumError | undefined;
  readonly #waiting = new Set<() => void>();

  constructor(peer: Peer) {
    this.peer = peer;
  }

  get closed(): LocumError | undefined {
    return this.peer.closed;
  }

  async request<M extends Method, T = Result<M>>(
    method: M,
    params: Params<M>,
    options: RequestOptions<Result<M>, T> = {},
  ): Promise<T> {
    for (;;) {
      if (this.closed) await this.mended(options.signal);
      const { peer } = this;
      try {
        return await peer.request(method, params, options);
      } catch (error) {
        if (error !== peer.closed || this.#ended || !REPEATABLE.test(method)) throw error;
      }
    }
  }

  /** Resolves when the link works, and rejects if it never will. */
  async mended(signal?: AbortSignal): Promise<void> {
    while (this.closed) {
      signal?.throwIfAborted();
      if (this.#ended) throw this.#ended;
      await new Promise<void>((resolve) => {
        const wake = () => {
          this.#waiting.delete(wake);
          signal?.removeEventListener("abort", wake);
          resolve();
        };
        this.#waiting.add(wake);
        signal?.addEventListener("abort", wake);
      });
    }
  }

  mend(peer: Peer): void {
    this.peer = peer;
    for (const wake of this.#waiting) wake();
  }

  end(reason: LocumError): void {
    this.#ended = reason;
    this.mend(this.peer);
  }
}
