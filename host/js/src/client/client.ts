import { LocumError, messageOf } from "../errors.ts";
import type { Relay } from "../host/relay.ts";
import { portable } from "../json.ts";
import { alone, type Handlers, Peer } from "../rpc.ts";
import { folder } from "../urls.ts";
import type { AgentInfo, InTool, OpenSession, Snapshot } from "../wire.generated.ts";
import { type Line, portLine } from "./line.ts";
import type { PageComponent } from "./page-component.ts";
import { Session, type SessionOptions, type SessionOwner } from "./session.ts";
import type { GetHeaders } from "./socket.ts";
import { StoredSessions } from "./stored-sessions.ts";

const ATTACH_TIMEOUT_MS = 30_000;

interface ClientOptions {
  report?: (text: string) => void;
  /** A new line, once the last has gone. Without it, the client ends. */
  redial?: (ended: AbortSignal) => Promise<Line> | undefined;
  /** A port to the tab that has this session open, if one still does. */
  joinHolder?: (session: string) => Promise<MessagePort | undefined>;
  /** Sends the model requests of the runs that this tab starts in another tab's runtime. */
  relay?: Relay;
}

/** A client of one runtime, and a guest of those in other tabs that hold its sessions. */
export class Client {
  /** The app's model and tools. */
  agent!: AgentInfo;
  /** Resolves, with the reason, when the connection ends. */
  readonly closed: Promise<LocumError>;
  readonly sessions = new StoredSessions(() => this.#own);
  readonly #options: ClientOptions;
  readonly #owner: SessionOwner;
  readonly #sessions = new Map<string, Session>();
  readonly #hangUps = new Map<Peer, (reason: LocumError) => void>();
  readonly #ended = new AbortController();
  readonly #streams = new Map<number, (text: string) => void>();
  #lastStream = 0;
  #ownPeer: Peer;
  #own: Promise<Peer>;

  readonly #handlers: Handlers = {
    "session.events": ({ session, events }) => {
      for (const event of events) alone("event", () => this.#sessions.get(session)?.receive(event));
    },
    "extension.chunk": ({ stream, text }) => this.#streams.get(stream)?.(text),
    "tool.execute": ({ session: id, key, call, actor, arguments: args }, signal) => {
      const session = this.#open(id);
      return session.supply
        .tool(key)
        .execute(args, { signal, call, actor: session.supply.actor(actor) }, session);
    },
    "page.survey": ({ session }) => portable(this.#open(session).supply.survey()),
    "component.read": (request) => this.#component(request).read(request).then(plain),
    "component.versions": (request) => this.#component(request).versions(),
    "component.foresee": (request) => this.#component(request).foresee(request).then(plain),
    "component.act": (request, signal) => {
      const actor = this.#open(request.session).supply.actor(request.actor);
      return this.#component(request).act(request, actor, signal).then(plain);
    },
    "component.undo": (request) => this.#component(request).undo(request.actor.run).then(plain),
  };

  /** @internal */
  constructor(line: Line, options: ClientOptions = {}) {
    const { signal } = this.#ended;
    this.closed = new Promise((resolve) =>
      signal.addEventListener("abort", () => resolve(signal.reason)),
    );
    this.#options = options;
    this.#ownPeer = this.#connect(line);
    this.#own = Promise.resolve(this.#ownPeer);
    this.#owner = {
      report: options.report ?? console.error,
      isTab: !!options.relay,
      fork: ({ id, link }, options) => {
        const accept = (snapshot: Snapshot) => this.#adopt(snapshot, link.peer);
        const params = { session: id, ...idOf(options) };
        return this.#equip(link.request("session.fork", params, { accept }), options);
      },
      forget: (session) => this.#sessions.delete(session),
    };
  }

  session(options: SessionOptions = {}): Promise<Session> {
    const open = this.#sessions.get(options.id ?? "");
    return this.#equip(open ?? this.#reach(idOf(options), this.#adopt), options);
  }

  /** The kill switch: aborts every run of every session, and refuses new ones. */
  disable(): Promise<void> {
    return this.#switch(false);
  }

  enable(): Promise<void> {
    return this.#switch(true);
  }

  /** Leaves. Only this client's waits end: sessions, runs and jobs go on. */
  close(): void {
    for (const peer of this.#hangUps.keys()) peer.notify("client.leave", {});
    this.end("This client has left.");
  }

  /** @internal */
  async callExtension(
    name: string,
    text: string,
    receive: (text: string) => void,
    signal: AbortSignal,
  ): Promise<unknown> {
    const stream = ++this.#lastStream;
    this.#streams.set(stream, receive);
    try {
      return await (await this.#own).request("extension.call", { name, text, stream }, { signal });
    } finally {
      this.#streams.delete(stream);
    }
  }

  /**
   * Gives the runtimes of other tabs the names of this tab's upstreams, and no URL or key.
   * @internal
   */
  announceUpstreams(): void {
    const names = this.#options.relay?.upstreamNames ?? [];
    for (const peer of this.#hangUps.keys())
      if (peer !== this.#ownPeer) peer.notify("client.set_upstreams", { names });
  }

  /** @internal */
  async greet(): Promise<this> {
    const signal = AbortSignal.timeout(ATTACH_TIMEOUT_MS);
    try {
      this.agent = await this.#ownPeer.request("client.hello", {}, { signal });
      return this;
    } catch {
      this.end(`No runtime answered in ${ATTACH_TIMEOUT_MS / 1000} s.`);
      throw this.#ended.signal.reason;
    }
  }

  /** @internal */
  end(reason: string): void {
    if (this.#ended.signal.aborted) return;
    const error = new LocumError("closed", reason);
    this.#ended.abort(error);
    for (const hangUp of this.#hangUps.values()) hangUp(error);
    for (const session of this.#sessions.values()) session.end(error);
  }

  /** @internal */
  async drop(reason: string, peer = this.#ownPeer): Promise<void> {
    if (peer.closed) return;
    if (peer === this.#ownPeer) {
      const line = this.#options.redial?.(this.#ended.signal);
      if (!line) return this.end(reason);
      this.#own = line.then((line) => {
        this.#ownPeer = this.#connect(line);
        return this.#ownPeer;
      });
      this.#own.catch((error) => this.end(messageOf(error)));
    }
    this.#hangUps.get(peer)?.(new LocumError("closed", reason));
    const stranded = [...this.#sessions.values()].filter(({ link }) => link.peer === peer);
    await Promise.all([this.#own, ...stranded.map((session) => this.#resume(session, reason))]);
  }

  #connect(line: Line): Peer {
    const { relay } = this.#options;
    const peer: Peer = new Peer((frame, transfer) => wire.send(frame, transfer), {
      ...this.#handlers,
      ...(relay && { "model.post": (...request) => relay.postModel(peer, ...request) }),
    });
    const wire = line(
      (frame) => peer.receive(frame),
      (reason) => this.drop(reason, peer).catch(() => {}), // `closed` gives the failure.
    );
    const hangUp = (reason: LocumError) => {
      this.#hangUps.delete(peer);
      peer.close(reason);
      wire.close(reason.message);
    };
    this.#hangUps.set(peer, hangUp);
    if (this.#ended.signal.aborted) hangUp(this.#ended.signal.reason);
    return peer;
  }

  async #reach<T>(params: OpenSession, accept: (snapshot: Snapshot, peer: Peer) => T): Promise<T> {
    for (let peer = await this.#own; ; ) {
      try {
        return await peer.request("session.open", params, { accept: (got) => accept(got, peer) });
      } catch (error) {
        this.#ended.signal.throwIfAborted();
        const busy = (error as LocumError).kind === "busy" && this.#options.joinHolder;
        if (!busy && !peer.closed) throw error;
        const port = busy && (await busy(params.id ?? ""));
        peer = port ? this.#connect(portLine(port)) : await this.#own;
        this.announceUpstreams();
      }
    }
  }

  async #resume(session: Session, reason: string): Promise<void> {
    const { id, position } = session;
    const after = { seq: position.cursor.seq, at: position.cursor.at };
    try {
      await this.#reach({ id, after }, ({ events }, peer) => {
        if (this.#sessions.get(id) === session) session.continueWith(peer, events);
        else if (!this.#sessions.has(id)) peer.notify("session.detach", { session: id });
      });
    } catch (error) {
      session.end(new LocumError("closed", `${reason} ${messageOf(error)}`));
    }
  }

  async #equip(
    opening: Session | Promise<Session>,
    { id, tools = [], components = true }: SessionOptions,
  ): Promise<Session> {
    const session = await opening;
    session.storedInBrowser = this.#owner.isTab && !!id;
    if (components) session.supply.offerComponents();
    await Promise.all(tools.map((tool) => session.addTool(tool)));
    return session;
  }

  async #switch(on: boolean): Promise<void> {
    const peers = new Set([await this.#own, ...this.#hangUps.keys()]);
    await Promise.all([...peers].map((peer) => peer.request("agent.switch", { on })));
  }

  #open(id: string): Session {
    const session = this.#sessions.get(id);
    if (!session)
      throw new LocumError("not-found", "The page has left this session, so nothing ran.");
    return session;
  }

  #component({ session, key }: InTool): PageComponent {
    return this.#open(session).supply.component(key);
  }

  readonly #adopt = (snapshot: Snapshot, peer: Peer): Session => {
    let session = this.#sessions.get(snapshot.session);
    if (!session) {
      session = new Session(this.#owner, snapshot.session, peer);
      this.#sessions.set(session.id, session);
      for (const event of snapshot.events) session.receive(event);
    }
    return session;
  };
}

/** A value inside the result may use the whole depth. */
function plain(result: unknown): unknown {
  return portable(result, -1);
}

function idOf({ id }: SessionOptions): { id?: string } {
  return id === undefined ? {} : { id };
}

/** Attaches a further client, in any frame, tab or Worker, by a port from `runtime.connect()`. */
export function attach(port: MessagePort): Promise<Client> {
  return new Client(portLine(port)).greet();
}

export interface ConnectOptions {
  /** Gives the headers that authenticate each connection. */
  headers?: GetHeaders;
  /** For how many seconds it tries to get a dropped connection back. 300 by default. */
  patience?: number;
}

/** Attaches to `locum serve`. After a drop it reconnects, and each session goes on from its cursor. */
export async function connect(server: string | URL, options: ConnectOptions = {}): Promise<Client> {
  const { headers = () => ({}), patience = 300 } = options;
  const { dial, redial } = await import("./socket.ts");
  const url = new URL("socket", folder(server));
  return new Client(await dial(url, headers), {
    redial: (ended) => redial(url, headers, patience, ended),
  }).greet();
}
