import { Client } from "../client/client.ts";
import { portLine } from "../client/line.ts";
import type { LoadProgress } from "../control.ts";
import { messageOf } from "../errors.ts";
import { folder } from "../urls.ts";
import { Relay, type Upstream, type UpstreamStatus } from "./relay.ts";
import type { TraceTarget } from "./traces.ts";
import type { Blocked } from "./watchdog.ts";
import { WorkerHost, type WorkerOptions } from "./worker-host.ts";

export interface StartOptions {
  /** The folder of `worker.js`. By default, the one that this script came from. */
  base?: string | URL;
  /** Model servers that the page reaches directly, by name. Kept in page memory only. */
  upstreams?: Record<string, Upstream>;
  /** MCP servers that the page reaches directly, by name. A function is asked at each request. */
  mcpServers?: Relay["mcpServers"];
  /** A proxy for the other upstreams. Under `locum dev`, its own. */
  proxy?: string | URL;
  /** The URL of `locum serve`, for jobs that run on a native host. Under `locum dev`, its own. */
  host?: string | URL;
  /** Gives the headers that authenticate requests to those two. The Worker never sees them. */
  proxyHeaders?: Relay["proxyHeaders"];
  /** Where the spans of a traced agent go. By default, to the proxy. */
  traces?: TraceTarget;
  /** Names the stored sessions. By default the path of `base`, since apps can share an origin. */
  name?: string;
  /** Python has not given way for 2 s. By default this goes to `onError`. See `restart`. */
  onBlocked?: (blocked: Blocked) => void;
  /** Whether to keep some 25 MB in Cache Storage, for a quick next start. True by default. */
  snapshot?: boolean;
  /** Start-up fails after this many seconds without progress. 30 by default. */
  timeout?: number;
  onProgress?: (progress: LoadProgress) => void;
  /** Receives tracebacks, refused manifests, and the reason if the Worker dies. */
  onError?: (text: string) => void;
}

/** The first client, which also owns the Worker. */
export class Runtime extends Client {
  /** What its sessions are stored under, which tells apart the apps that share an origin. */
  readonly name: string;
  readonly #options: WorkerOptions;
  #host: WorkerHost;
  #restarting = false;

  /** @internal */
  constructor(host: WorkerHost, options: WorkerOptions) {
    super(portLine(host.connect()), {
      report: options.onReport,
      relay: options.relay,
      joinHolder: (session) => this.#host.joinHolder(session),
      redial: () =>
        this.#restarting ? this.#host.ready.then(() => portLine(this.#host.connect())) : undefined,
    });
    this.name = host.app;
    this.#options = options;
    this.#host = host;
  }

  /** Replaces the Worker. Stored sessions are recovered as after a reload, and the others end. */
  async restart(): Promise<void> {
    if (this.#restarting) return;
    const reason = "The Worker was restarted.";
    this.#host.stopped.throwIfAborted();
    this.#host.stop(reason);
    this.#host = new WorkerHost(this.#options);
    this.#restarting = true;
    try {
      await this.drop(reason);
    } finally {
      this.#restarting = false;
    }
  }

  /** A port for a further client. Transfer it to any frame, tab or Worker, and `attach` it there. */
  connect(): MessagePort {
    return this.#host.connect();
  }

  /** Sets an endpoint and its key together, or forgets both. */
  setUpstream(name: string, upstream: Upstream | null): void {
    this.#options.relay.setUpstream(name, upstream);
    this.announceUpstreams();
  }

  /** The endpoint that is set in this tab, and whether it has a key. */
  getUpstream(name: string): UpstreamStatus | undefined {
    return this.#options.relay.getUpstream(name);
  }

  /** Whether a proxy or an endpoint is set for this upstream. */
  reaches(name: string): boolean {
    return this.#options.relay.reaches(name);
  }

  /** Ends the Worker, and with it every session, job and client. */
  override close(): void {
    const reason = "The runtime was closed.";
    this.#host.stop(reason);
    this.end(reason);
  }
}

/** Starts the Worker, imports the app in it, and attaches to it. */
export async function start(options: StartOptions = {}): Promise<Runtime> {
  const { base, timeout = 30, onProgress = () => {}, onError = console.error } = options;
  if (location.protocol === "file:") {
    throw new Error("A Worker cannot start from a file: URL. Serve this folder over HTTP.");
  }
  const onReport = (text: string) => {
    dispatchEvent(new CustomEvent("locum:error", { detail: text }));
    onError(text);
  };
  const relay = new Relay();
  relay.traces = options.traces;
  if (options.proxyHeaders) relay.proxyHeaders = options.proxyHeaders;
  relay.mcpServers = options.mcpServers ?? {};
  if (options.proxy) relay.proxy = new URL(options.proxy, document.baseURI);
  if (options.host) relay.jobs = new URL("jobs", folder(options.host));
  for (const [name, upstream] of Object.entries(options.upstreams ?? {})) {
    relay.setUpstream(name, upstream);
  }
  const reportBlocked = ({ name }: Blocked) =>
    onReport(
      `${name ?? "Python code"} is blocking the Worker, so nothing can be interrupted. ` +
        'Make it async, or move the work to a @job(on="cpu").',
    );
  const settings: WorkerOptions = {
    base: base ? folder(base) : new URL(".", import.meta.url),
    name: options.name,
    snapshot: options.snapshot ?? true,
    relay,
    timeout,
    onProgress,
    onReport,
    onBlocked: options.onBlocked ?? reportBlocked,
  };
  const host = new WorkerHost(settings);
  try {
    await host.ready;
    return await new Runtime(host, settings).greet();
  } catch (error) {
    host.ready.catch(() => {}); // Stopping rejects it, and the cause is thrown below.
    host.stop(messageOf(error));
    throw error;
  }
}
