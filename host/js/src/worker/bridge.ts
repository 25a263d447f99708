import type { PyodideAPI } from "pyodide";
import type { FromWorker } from "../control.ts";
import { messageOf } from "../errors.ts";
import type { Frame } from "../rpc.ts";
import { assets, downloadNow } from "./assets.ts";
import { type Inheritance, POOL_SIZE, startMember } from "./pool.ts";
import { writeFile } from "./python.ts";

export const HOST_PORT = 0;
const POOL_PORT = 1;

type LazyArchive = "rest" | "chardet";

export const getArchivePath = (name: LazyArchive) => `/lib/${name}.zip`;

/** What Python calls. */
interface Script {
  ownUrl: string;
  poolSize: number;
  wake(): void;
  running(name: string): void;
  spawn(port: number): void;
  post(port: number, text: string, buffers?: Uint8Array<ArrayBuffer>[]): void;
  closePort(port: number, reason: string): void;
  report(text: string): void;
  downloadArchive(name: LazyArchive): string;
}

/** `locum.browser.bridge.Bridge`. A number is the seconds until the next slice, or -1 for none. */
interface PythonBridge {
  load(path: string): string | undefined;
  connect(port: number): void;
  work(port: number): void;
  disconnect(port: number, reason: string): number;
  receive(port: number, text: string, buffers?: ArrayBuffer[]): number;
  tick(): number;
}

/** Carries frames between the ports and Python, and gives Python's event loop its turns. */
export class Bridge {
  readonly #python: PythonBridge;
  readonly #ports = new Map<number, MessagePort>();
  readonly #members = new Map<number, Worker>();
  readonly #tell: (message: FromWorker) => void;
  // A message, because a timer of zero is delayed by 4 ms once timers nest.
  readonly #turns = new MessageChannel();
  #turnRequested = false;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #timerDue = Infinity;

  constructor(pyodide: PyodideAPI, tell: (message: FromWorker) => void, forMembers: Inheritance) {
    this.#tell = tell;
    const script: Script = {
      ownUrl: new URL(".", import.meta.url).href,
      poolSize: POOL_SIZE,
      running: (name) => tell({ type: "running", name }),
      spawn: (id) => {
        const member = startMember(forMembers, tell, (reason) => this.disconnect(id, reason));
        this.#members.set(id, member.worker);
        this.#listen(id, member.port);
      },
      wake: () => this.#requestTurn(),
      post: (port, text, arrays) => {
        const buffers = arrays?.map(({ buffer }) => buffer) ?? [];
        this.#ports
          .get(port)
          ?.postMessage((arrays ? [text, ...buffers] : text) satisfies Frame, buffers);
      },
      closePort: (id, reason) => {
        this.#ports.get(id)?.close();
        this.#ports.delete(id);
        this.#members.get(id)?.terminate();
        if (!this.#members.delete(id)) tell({ type: "closed", id, reason });
      },
      report: (text) => tell({ type: "report", text }),
      downloadArchive: (name) => {
        const path = getArchivePath(name);
        if (!pyodide.FS.analyzePath(path).exists)
          writeFile(pyodide, path, downloadNow(assets[name]));
        return path;
      },
    };
    const bridge = pyodide.pyimport("locum.browser.bridge").Bridge(script);
    // Each lookup on a proxy makes another proxy, so the methods are looked up once.
    const { load, connect, work, disconnect, receive, tick } = bridge;
    this.#python = { load, connect, work, disconnect, receive, tick };
    this.#turns.port1.onmessage = () => {
      this.#turnRequested = false;
      this.#run(this.#python.tick);
    };
  }

  load(path: string): void {
    const problem = this.#python.load(path);
    if (problem) throw new Error(problem);
  }

  connect(id: number, port: MessagePort): void {
    this.#listen(id, port);
    if (id !== HOST_PORT) this.#python.connect(id);
  }

  work(port: MessagePort): void {
    this.#listen(POOL_PORT, port);
    this.#python.work(POOL_PORT);
  }

  #listen(id: number, port: MessagePort): void {
    this.#ports.set(id, port);
    port.onmessage = ({ data }: MessageEvent<unknown>) => {
      if (typeof data === "string") return this.#run(() => this.#python.receive(id, data));
      // Whatever is not a frame becomes an empty one, which Python answers with a parse error.
      const [text, ...buffers] = isFrameWithBytes(data) ? data : [""];
      this.#run(() => this.#python.receive(id, text, buffers));
    };
  }

  disconnect(id: number, reason = "The client has gone."): void {
    this.#run(() => this.#python.disconnect(id, reason));
  }

  #run(slice: () => number): void {
    let delay: number;
    try {
      delay = slice();
    } catch (error) {
      this.#tell({ type: "fatal", reason: `The Worker died: ${messageOf(error)}` });
      return;
    }
    if (delay === 0) this.#requestTurn();
    else if (delay > 0) this.#setTimer(Math.min(Math.ceil(delay * 1000), 2 ** 31 - 1));
  }

  #requestTurn(): void {
    if (this.#turnRequested) return;
    this.#turnRequested = true;
    this.#turns.port2.postMessage(null);
  }

  /** An earlier timer is left alone: the slice that it starts asks again. */
  #setTimer(ms: number): void {
    const due = performance.now() + ms;
    if (due >= this.#timerDue) return;
    clearTimeout(this.#timer);
    this.#timerDue = due;
    this.#timer = setTimeout(() => {
      this.#timerDue = Infinity;
      this.#run(this.#python.tick);
    }, ms);
  }
}

function isFrameWithBytes(data: unknown): data is Exclude<Frame, string> {
  return (
    Array.isArray(data) &&
    typeof data[0] === "string" &&
    data.slice(1).every((item) => item instanceof ArrayBuffer)
  );
}
