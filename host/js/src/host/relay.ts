import { LocumError } from "../errors.ts";
import { type Handlers, Peer } from "../rpc.ts";
import type { ModelResponse, PostModel } from "../wire.generated.ts";
import type { McpServer } from "./mcp.ts";
import type { Endpoint } from "./model-requests.ts";
import type { TraceTarget } from "./traces.ts";

/** A model server that the page reaches directly. The key is only ever sent to this URL. */
export interface Upstream {
  baseUrl: string;
  apiKey?: string;
}

export interface UpstreamStatus {
  baseUrl: string;
  hasKey: boolean;
}

/** Makes the Worker's model requests. The Worker names an upstream, and never sees a URL or key. */
export class Relay {
  proxy: URL | undefined;
  /** The job service of a native host. */
  jobs: URL | undefined;
  traces: TraceTarget | undefined;
  /** Where `locum dev` relays to MCP servers. */
  mcp: URL | undefined;
  mcpServers: Record<string, McpServer | (() => McpServer | Promise<McpServer>)> = {};
  proxyHeaders: () => Record<string, string> | Promise<Record<string, string>> = () => ({});
  readonly #upstreams = new Map<string, Endpoint>();
  // Loaded beside the Worker. On first use, a redeployed site might no longer have the chunk.
  readonly #modelRequests = import("./model-requests.ts");

  serve(port: MessagePort, further: Handlers): Peer {
    const peer: Peer = new Peer((frame, transfer) => port.postMessage(frame, transfer), {
      "model.post": (params, signal, body) => this.postModel(peer, params, signal, body),
      "jobs.post": async (_, signal, body) =>
        (await import("./host-jobs.ts")).postJobs(this, signal, body),
      "traces.post": async (_, __, body) =>
        body && (await import("./traces.ts")).exportSpans(this, body),
      "mcp.request": async (params, signal, body) =>
        (await import("./mcp.ts")).requestMcp(this, peer, params, signal, body),
      ...further,
    });
    port.onmessage = ({ data }) => peer.receive(data);
    return peer;
  }

  setUpstream(name: string, upstream: Upstream | null): void {
    if (!upstream) return void this.#upstreams.delete(name);
    const baseUrl = String(upstream.baseUrl).trim();
    if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
      throw new LocumError("invalid", `The endpoint of "${name}" must be an http or https URL.`);
    }
    const key = upstream.apiKey?.trim() || undefined;
    if (key && /[^ -~]/.test(key)) {
      throw new LocumError("invalid", "The API key has a character that a header cannot carry.");
    }
    this.#upstreams.set(name, { base: new URL(baseUrl), key });
  }

  reaches(name: string): boolean {
    return this.#upstreams.has(name) || this.proxy !== undefined;
  }

  /** The endpoint of the upstream `name`, and whether it has a key. The key cannot be read back. */
  getUpstream(name: string): UpstreamStatus | undefined {
    const direct = this.#upstreams.get(name);
    return direct && { baseUrl: direct.base.href, hasKey: !!direct.key };
  }

  get upstreamNames(): string[] {
    return [...this.#upstreams.keys()];
  }

  async postModel(
    peer: Peer,
    params: PostModel,
    signal: AbortSignal,
    body?: ArrayBuffer,
  ): Promise<ModelResponse> {
    const direct = params.proxy_only ? undefined : this.#upstreams.get(params.upstream);
    return (await this.#modelRequests).postModel(this, direct, peer, params, signal, body);
  }
}
