import type { Translate } from "../strings/locale.ts";
import { Timeline } from "./timeline.ts";

const FORMATS = [1, 2];
const WORK_MS = 20;

/** Reads an exported log, a line at a time. */
export async function readLog(file: Blob, name: string, t: Translate): Promise<Timeline> {
  const timeline = new Timeline();
  let [line, seq, format, total] = [1, 0, 0, 0];
  try {
    for await (const text of linesOf(file)) {
      if (line === 1) [format, total] = formatAndLength(text);
      if (!FORMATS.includes(format)) break;
      const event = text.trim() ? JSON.parse(text) : {};
      if (event.seq !== undefined) {
        if (event.seq !== seq + 1 || typeof event.type !== "string" || !("at" in event))
          throw new TypeError();
        seq = event.seq;
        timeline.apply(event);
      }
      line++;
    }
  } catch {
    if (FORMATS.includes(format)) throw new Error(t("log_broken", { name, line }));
  }
  if (format > Math.max(...FORMATS)) throw new Error(t("log_newer", { name, format }));
  if (!FORMATS.includes(format)) throw new Error(t("log_foreign", { name }));
  if (seq < total) throw new Error(t("log_cut", { name, count: seq, total }));
  return timeline;
}

function formatAndLength(header: string): [number, number] {
  const { locum, format, events = 0 } = JSON.parse(header);
  return [locum === "session" && Number.isInteger(format) ? format : 0, events];
}

async function* linesOf(file: Blob): AsyncGenerator<string> {
  const reader = file.stream().pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let restedAt = performance.now();
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      yield line;
      if (performance.now() - restedAt < WORK_MS) continue;
      await new Promise((resolve) => setTimeout(resolve));
      restedAt = performance.now();
    }
  }
  yield unfinished;
}
