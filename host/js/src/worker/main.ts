/** The Worker's script: it starts Python, imports the app, and from then on only carries frames. */

import type { FromWorker, ToWorker } from "../control.ts";
import { messageOf } from "../errors.ts";
import { Lifeline } from "../lifeline.ts";
import { assets } from "./assets.ts";
import { Bridge, getArchivePath, HOST_PORT } from "./bridge.ts";
import { fetchPackages } from "./packages.ts";
import { Downloads, startPython, writeFile } from "./python.ts";

const APP_FOLDER = "/app";

const tell = (message: FromWorker) => postMessage(message);

function received<T extends ToWorker["type"]>(type: T): Promise<Extract<ToWorker, { type: T }>> {
  return new Promise((resolve) => {
    const listener = ({ data }: MessageEvent) => {
      if (data.type !== type) return;
      removeEventListener("message", listener);
      resolve(data);
    };
    addEventListener("message", listener);
  });
}

async function boot(): Promise<void> {
  const downloads = new Downloads((progress) => tell({ type: "progress", progress }));
  const app = received("app");
  const ports = received("ports");
  const [
    { pyodide, keepSnapshot },
    { relay, snapshots, forJobs },
    { header, bytes },
    rest,
    install,
  ] = await Promise.all([
    startPython(
      downloads,
      ports.then(({ snapshots }) => snapshots),
    ),
    ports.then((given) => {
      new Lifeline(given.lifeline, "The page has gone.", () => close());
      return given;
    }),
    app,
    app.then(({ header }) => (header.needs_rest ? downloads.bytes(assets.rest) : undefined)),
    app.then(({ header }) => fetchPackages(header.packages, downloads)),
  ]);

  if (rest) writeFile(pyodide, getArchivePath("rest"), rest);
  install(pyodide);
  let offset = 0;
  for (const { path, size } of header.files) {
    // macOS stores accents decomposed, and code may spell them either way.
    for (const name of new Set([path, path.normalize()])) {
      writeFile(
        pyodide,
        `${APP_FOLDER}/${name}`,
        new Uint8Array(bytes.slice(offset, offset + size)),
      );
    }
    offset += size;
  }
  const bridge = new Bridge(pyodide, tell, { app: await app, snapshots });
  if (forJobs) return bridge.work(relay);
  bridge.connect(HOST_PORT, relay);
  downloads.enter("app");
  bridge.load(`${APP_FOLDER}/${header.entry}`);

  addEventListener("message", ({ data }: MessageEvent<ToWorker>) => {
    if (data.type === "connect") bridge.connect(data.id, data.port);
    else if (data.type === "disconnect") bridge.disconnect(data.id);
    else if (data.type === "ping") tell({ type: "pong" });
  });
  downloads.enter("ready");
  keepSnapshot();
}

boot().catch((error) => tell({ type: "fatal", reason: messageOf(error) }));
