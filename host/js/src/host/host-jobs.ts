/** Carries the Worker's requests to the job service of a native host. */

import { WithBytes } from "../rpc.ts";
import type { Relay } from "./relay.ts";
import { tokenHeader } from "./token.ts";
import { addVisitorKey } from "./visitor.ts";

const VISITOR_KEY_REQUIRED = 428;

// A host with its own authentication gets no key, since its CORS policy may not allow the header.
const relaysWithVisitorKey = new WeakSet<Relay>();

export async function postJobs(
  relay: Relay,
  signal: AbortSignal,
  body?: ArrayBuffer,
): Promise<WithBytes> {
  if (!relay.jobs) {
    throw new Error(
      "This job needs a native host. Use `locum dev`, or give start() the `host` of `locum serve`.",
    );
  }
  let credentials = { ...tokenHeader(relay.jobs), ...(await relay.proxyHeaders()) };
  const sendsVisitorKey = relaysWithVisitorKey.has(relay);
  if (sendsVisitorKey) credentials = await addVisitorKey(relay.jobs, credentials);
  try {
    const response = await fetch(relay.jobs, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...credentials },
      body: body ?? null,
      redirect: "error",
      signal,
    });
    if (response.status === VISITOR_KEY_REQUIRED && !sendsVisitorKey) {
      relaysWithVisitorKey.add(relay);
      return postJobs(relay, signal, body);
    }
    return new WithBytes(response.status, await response.arrayBuffer());
  } catch {
    return new WithBytes(0, new ArrayBuffer(0));
  }
}
