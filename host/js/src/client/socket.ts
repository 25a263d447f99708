/** The line to `locum serve`. A frame's buffers go first, each as a binary message. */

import { LocumError } from "../errors.ts";
import { addVisitorKey } from "../host/visitor.ts";
import type { Line } from "./line.ts";

export type GetHeaders = () => Record<string, string> | Promise<Record<string, string>>;

const REFUSED = 1008;
const TOO_BIG = 1009;
const GREETING_MS = 10_000;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5_000;

export async function dial(url: URL, getHeaders: GetHeaders): Promise<Line> {
  const headers = await addVisitorKey(url, await getHeaders());
  const socket = new WebSocket(url.href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  const deadline = setTimeout(() => socket.close(), GREETING_MS);
  await new Promise((resolve, reject) => {
    // A WebSocket cannot send headers, and a query string would end up in logs.
    socket.onopen = () => socket.send(JSON.stringify(headers));
    socket.onmessage = resolve;
    socket.onclose = ({ code, reason }) =>
      reject(
        code === REFUSED
          ? new LocumError("invalid", reason)
          : new LocumError("closed", `${url} could not be reached.`),
      );
  }).finally(() => clearTimeout(deadline));

  return (receive, onGone) => {
    let buffers: ArrayBuffer[] = [];
    socket.onclose = ({ code }) =>
      onGone(
        code === TOO_BIG
          ? "The server dropped the connection: a message or a file was over 64 MiB."
          : `The connection to ${url} dropped.`,
      );
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (typeof data !== "string") return void buffers.push(data);
      receive([data, ...buffers]);
      buffers = [];
    };
    return {
      send(frame, transfer) {
        for (const buffer of transfer) socket.send(buffer);
        socket.send(typeof frame === "string" ? frame : frame[0]);
      },
      close: () => socket.close(),
    };
  };
}

/** Tries until the server refuses this client, or the time is up. */
export async function redial(
  url: URL,
  getHeaders: GetHeaders,
  seconds: number,
  stop: AbortSignal,
): Promise<Line> {
  const deadline = Date.now() + seconds * 1000;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    // At random, so that a restarted server does not get all of its clients at once.
    await new Promise((resolve) => setTimeout(resolve, pause * (0.5 + Math.random() / 2)));
    stop.throwIfAborted();
    try {
      return await dial(url, getHeaders);
    } catch (error) {
      if ((error as LocumError).kind === "invalid" || Date.now() > deadline) throw error;
    }
  }
}
