/** Sends one model request, to an endpoint or to the proxy, and streams the response back. */

import { LocumError, messageOf } from "../errors.ts";
import { portable } from "../json.ts";
import type { Peer } from "../rpc.ts";
import type { ModelResponse, PostModel } from "../wire.generated.ts";
import { redact, streamRedactor } from "./redact.ts";
import type { Relay } from "./relay.ts";
import { tokenHeader } from "./token.ts";

export interface Endpoint {
  base: URL;
  key: string | undefined;
}

// Below the base URL, as the vendors' SDKs have them.
const PATHS = new Map([
  ["chat", "chat/completions"],
  ["responses", "responses"],
  ["messages", "v1/messages"],
]);
const ANTHROPIC_HEADERS = {
  "anthropic-version": "2026-10-21",
  "anthropic-dangerous-direct-browser-access": "true",
};
const RETRY_HEADERS = ["retry-after", "retry-after-ms", "x-should-retry"];
const ERROR_CHARS_KEPT = 20_000;

export async function postModel(
  relay: Relay,
  direct: Endpoint | undefined,
  peer: Peer,
  { stream, upstream, protocol }: PostModel,
  signal: AbortSignal,
  body?: ArrayBuffer,
): Promise<ModelResponse> {
  const viaProxy = !direct;
  const { url, headers, key } = getRoute(upstream, protocol, direct, relay.proxy);
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        ...headers,
        ...(viaProxy && (await relay.proxyHeaders())),
      },
      body: body ?? null,
      // An app that mounts the proxy may know its users by their cookie.
      credentials: viaProxy ? "same-origin" : "omit",
      redirect: "error",
      signal,
    });
    if (!response.ok) {
      const text = redact(await response.text(), key).slice(0, ERROR_CHARS_KEPT);
      const hints = [...response.headers].filter(([name]) => RETRY_HEADERS.includes(name));
      const headers = Object.fromEntries(hints.map(([name, value]) => [name, redact(value, key)]));
      return { status: response.status, error_body: portable(text) as string, headers };
    }
    const [reader, masked] = [response.body?.getReader(), streamRedactor(key)];
    for (let more = true; more; ) {
      const piece = (await reader?.read())?.value;
      const bytes = masked(piece);
      if (bytes?.length) peer.notify("model.chunk", { stream }, bytes.buffer);
      more = piece !== undefined;
    }
    return { status: response.status, error_body: "", headers: {} };
  } catch (error) {
    const server = viaProxy ? "the proxy" : `the upstream "${upstream}"`;
    throw new Error(
      `The connection to ${server} failed: ${redact(messageOf(error), key)}. ` +
        "Check that the server is up, does not redirect, and allows this origin (CORS).",
    );
  }
}

function getRoute(
  name: string,
  protocol: string,
  direct: Endpoint | undefined,
  proxy: URL | undefined,
): { url: URL; headers: Record<string, string>; key?: string } {
  const path = PATHS.get(protocol);
  if (!path || !/^[\w-]+$/.test(name))
    throw new LocumError("invalid", `There is no upstream "${name}" for "${protocol}".`);
  if (direct) {
    const { base, key } = direct;
    const url = below(base, path);
    // No others, since each further header can fail a server's CORS preflight.
    const headers = protocol === "messages" ? ANTHROPIC_HEADERS : {};
    return key
      ? { url, headers: { ...headers, Authorization: `Bearer ${key}` }, key }
      : { url, headers };
  }
  if (!proxy) {
    throw new LocumError(
      "invalid",
      `No endpoint or API key is set for the upstream "${name}" in the tab that started this run.`,
    );
  }
  const url = below(proxy, `${name}/${path}`);
  return { url, headers: tokenHeader(url) };
}

function below(base: URL, path: string): URL {
  const url = new URL(base);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/${path}`;
  return url;
}
