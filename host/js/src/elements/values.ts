/** Shows values that came from models, tools and users. All of them stay text. */

import { html, nothing, type TemplateResult } from "lit";
import { element } from "../dom.ts";
import type { Translate } from "./strings/locale.ts";

const CHARS_SHOWN = 20_000;
const CHARS_IN_A_LINE = 160;
const URL_LIFE_MS = 60_000;
const INVISIBLE_RUN = /(?:(?![\t\n\r])[\p{Cc}\p{Default_Ignorable_Code_Point}])+/gu;
/** Emoji, and scripts such as Persian, need one of these after a non-ASCII character. */
const JOINER = /^(?:\ufe0f?\u200d|\u200c|\ufe0e|\ufe0f)$/;

export function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** Escapes the characters that are invisible, or that reorder the text around them. */
export function unambiguous(text: string): string {
  return text.replace(INVISIBLE_RUN, (run, offset: number) =>
    JOINER.test(run) && text.charCodeAt(offset - 1) > 0x7f
      ? run
      : run.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}

export function humanizeIdentifier(identifier: string): string {
  return identifier.replace(/_+/g, " ").replace(/^./, (first) => first.toUpperCase());
}

export function oneLine(text: string): string {
  return text.length > CHARS_IN_A_LINE ? `${text.slice(0, CHARS_IN_A_LINE)}…` : text;
}

export function shortened(text: string, t: Translate): string {
  const count = text.length - CHARS_SHOWN;
  return count > 0 ? `${text.slice(0, CHARS_SHOWN)}\n${t("more_characters", { count })}` : text;
}

export function textBlock(label: string, text: string, t: Translate): TemplateResult | symbol {
  if (!text) return nothing;
  return html`<div class="field">
    <span class="note">${label}</span><pre class="block" tabindex="0">${shortened(text, t)}</pre>
  </div>`;
}

export function problemText(text: string | null): TemplateResult | symbol {
  return text ? html`<p class="problem">${text}</p>` : nothing;
}

export function saveFile(content: Blob, name: string): void {
  // With its own type, a file that holds HTML could be opened as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_LIFE_MS);
}

export function chooseFiles(multiple: boolean, onChosen: (files: File[]) => void): void {
  const input = element("input", { type: "file", multiple });
  input.onchange = () => onChosen([...(input.files ?? [])]);
  input.click();
}
