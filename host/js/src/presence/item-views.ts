/** The exact content of a review item. Nothing here is shortened, so that a review hides nothing. */

import { html, nothing, type TemplateResult } from "lit";
import type { Translate } from "../elements/strings/locale.ts";
import { asText, unambiguous } from "../elements/values.ts";
import type { ReviewItem } from "../index.ts";

/** The `arguments` of an item in a `fetch` review. */
interface FetchRequest {
  url: string;
  method: string;
  headers: Record<string, string>;
  body: string | { base64: string } | null;
}

export function renderArguments({ arguments: given }: ReviewItem): unknown {
  return renderPairs(Object.entries(given && typeof given === "object" ? given : { "": given }));
}

export function getRequestTitle(item: ReviewItem, t: Translate): string {
  const { url, method } = getRequest(item);
  return t("request_title", { method, host: parseUrl(url)?.host ?? url });
}

export function renderRequest(item: ReviewItem, t: Translate): TemplateResult {
  const { url, headers, body } = getRequest(item);
  return html`<div class="stack request">
    ${renderPart(t("request_url"), renderText(url))}
    ${renderPart(t("request_query"), renderPairs([...(parseUrl(url)?.searchParams ?? [])]))}
    ${renderPart(t("request_headers"), renderPairs(Object.entries(headers)))}
    ${renderBody(body, t)}
  </div>`;
}

export function renderText(text: string): TemplateResult {
  return html`<pre>${unambiguous(text)}</pre>`;
}

function getRequest(item: ReviewItem): FetchRequest {
  return item.arguments as unknown as FetchRequest;
}

/** A masked secret can make the URL invalid. */
function parseUrl(url: string): URL | undefined {
  return URL.canParse(url) ? new URL(url) : undefined;
}

function renderBody(body: FetchRequest["body"], t: Translate): unknown {
  if (!body) return nothing;
  if (typeof body === "string") return renderPart(t("request_body"), renderText(body));
  // Base64 would conceal any text in the data, so only the unprintable bytes are escaped.
  const bytes = atob(body.base64);
  const escaped = bytes.replace(
    /[^ -~]|\\/g,
    (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
  return renderPart(t("request_binary_body", { count: bytes.length }), renderText(escaped));
}

function renderPart(label: string, content: unknown): unknown {
  if (content === nothing) return nothing;
  return html`<div role="group" aria-label=${label}><p class="note">${label}</p>${content}</div>`;
}

function renderPairs(pairs: [string, unknown][]): unknown {
  if (!pairs.length) return nothing;
  return html`<dl>${pairs.map(([name, value]) => html`<dt>${unambiguous(name)}</dt><dd><code>${unambiguous(asText(value))}</code></dd>`)}</dl>`;
}
