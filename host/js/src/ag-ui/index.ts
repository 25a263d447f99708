import type { Client } from "../client/client.ts";

export { getVisitorHeaders } from "../host/visitor.ts";

/** The part of `HttpAgent`'s configuration that says where its requests go. */
export interface InPage {
  url: string;
  fetch: (url: string, request: RequestInit) => Promise<Response>;
}

interface Refused {
  status: number;
  text: string;
}

/**
 * Lets an AG-UI front end drive the Worker: `new HttpAgent(inPage(start()))`.
 * It gets the bytes that `locum serve` would send, and nothing goes over the network.
 */
export function inPage(client: Client | Promise<Client>): InPage {
  return { url: "locum:ag-ui", fetch: async (_, request) => respond(await client, request) };
}

function respond(client: Client, { body, signal }: RequestInit): Promise<Response> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const dropped = new AbortController();
    const drop = () => dropped.abort(signal?.reason);
    signal?.addEventListener("abort", drop);
    const encoder = new TextEncoder();
    let stream!: ReadableStreamDefaultController<Uint8Array>;
    const events = new Response(
      new ReadableStream({
        start(controller) {
          stream = controller;
        },
        cancel: drop,
      }),
      { headers: { "Content-Type": "text/event-stream" } },
    );
    const receive = (text: string) => {
      resolve(events);
      if (!dropped.signal.aborted) stream.enqueue(encoder.encode(text));
    };
    client
      .callExtension("ag-ui", String(body), receive, dropped.signal)
      .then((reply) => {
        const refused = reply as Refused | null;
        if (refused) resolve(new Response(refused.text, { status: refused.status }));
        else stream.close();
      })
      .catch((error) => {
        reject(error);
        stream.error(error);
      })
      .finally(() => signal?.removeEventListener("abort", drop));
  });
}
