import { html, nothing, type TemplateResult } from "lit";
import { icon } from "../elements/icons.ts";
import type { Translate } from "../elements/strings/locale.ts";
import { TONES } from "../elements/tones.ts";
import { oneLine, problemText, saveFile, shortened, textBlock } from "../elements/values.ts";
import type { FileRef, Session } from "../index.ts";
import { outcomeText, remainingLines, undoText } from "../presence/wording.ts";
import { accepted } from "./composer.ts";
import "./markdown.ts";
import type { Answer, Call, Ending, Entry, Said, Unsent, UserInput } from "./transcript.ts";

export interface View {
  t: Translate;
  /** Gives a click handler that does something with the session, and shows any failure. */
  action(work: (session: Session) => unknown): (click: MouseEvent) => void;
}

export function entryView(entry: Entry, view: View): TemplateResult {
  switch (entry.kind) {
    case "user":
      return said(entry, view);
    case "unsent":
      return renderUnsent(entry, view);
    case "answer":
      return answer(entry, view);
    case "call":
      return call(entry, view);
    case "ending":
      return ending(entry, view);
    case "retry":
      return html`<p class="note">${view.t("retrying", { error: entry.error })}</p>`;
    case "compacted":
      return html`<p class="note">${view.t("compacted")}</p>`;
  }
}

function said({ text, files }: Said, view: View): TemplateResult {
  const { t } = view;
  return html`<div class="user">
    <span class="unseen">${t("you")}: </span>
    <p class="bubble" dir="auto">${shortened(text, t)}</p>
    ${fileButtons(files, view)}
  </div>`;
}

/** Renders messages that the model has not received, above a line with their `status`. */
export function renderPending(messages: UserInput[], status: unknown, view: View): TemplateResult {
  const { t } = view;
  return html`<div class="user">
    <span class="unseen">${t("you")}: </span>
    ${messages.map(({ text, files }) => html`<p class="bubble pending" dir="auto">${shortened(text, t)}</p>${fileButtons(files, view)}`)}
    <p class="row note">${status}</p>
  </div>`;
}

function renderUnsent({ run, messages, resumed }: Unsent, view: View): TemplateResult {
  if (resumed) return html``;
  const { t, action } = view;
  const send = action((session) => accepted(session.resume(run)));
  const status = html`${t("not_sent")}<button class="small" @click=${send}>${t("send_now")}</button>`;
  return renderPending(messages, status, view);
}

function answer({ text, reasoning }: Answer, { t }: View): TemplateResult {
  return html`<div class="answer">
    <span class="unseen">${t("agent")}: </span>
    ${reasoning ? html`<details class="note"><summary>${t("reasoning")}</summary><p class="reasoning">${shortened(reasoning, t)}</p></details>` : nothing}
    <locum-markdown dir="auto" .text=${text}></locum-markdown>
  </div>`;
}

function call({ tool, arguments: given, state, text, files }: Call, view: View): TemplateResult {
  const { t } = view;
  const hasArguments = given !== "{}";
  const gist =
    state === "running" && text
      ? text
      : hasArguments
        ? given
            .slice(1, 200)
            .replace(/}$|"/g, "")
            .replace(/([:,])(?=\S)/g, "$1 ")
        : "";
  return html`<div class="call">
    <details>
      <summary class="row" data-tone=${TONES[state]}>
        <span class="tone row">${icon(state === "review" ? "user" : TONES[state])}</span>
        <code>${oneLine(tool)}</code>
        <span class="grow clipped note">${oneLine(gist)}</span>
        <span class=${state === "succeeded" ? "unseen" : "badge"}>${t(`state_${state}`)}</span>
      </summary>
      <div class="stack">
        ${textBlock(t("arguments"), hasArguments ? given : "", t)}${textBlock(t("result"), text, t)}
      </div>
    </details>
    ${fileButtons(files, view)}
  </div>`;
}

function ending(
  { run, result, live, undone, resumed }: Ending,
  { t, action }: View,
): TemplateResult {
  const lines = [
    ...(result.outcome === "completed" ? [] : [outcomeText(result, t)]),
    ...(undone ? [undoText(undone, t)] : []),
    ...remainingLines((undone ?? result).remaining, t),
  ];
  if (!live && !lines.length) return html``;
  const undo = action((session) => session.undo(run));
  const resume = action((session) => accepted(session.resume(run)));
  return html`<div class="ending" data-tone=${TONES[result.outcome]}>
    ${lines.map((line) => html`<p class="note">${line}</p>`)}
    ${problemText(result.error)}
    ${live && result.undoable && undone?.outcome !== "undone" ? html`<button class="quiet small" @click=${undo}>${icon("undo")}${t("undo_run")}</button>` : nothing}
    ${live && result.reason === "paused" && !resumed ? html`<button class="small" @click=${resume}>${t("resume")}</button>` : nothing}
  </div>`;
}

function fileButtons(files: FileRef[], { t, action }: View): unknown {
  if (!files.length) return nothing;
  const buttons = files.map((file) => {
    const name = file.name || file.file;
    const charset = /;\s*charset=(?!utf-8)([\w-]{1,20})/i.exec(file.media_type)?.[1];
    const save = action(async (session) => saveFile(await session.download(file), name));
    return html`<button class="small" aria-label=${t("save_file", { name })} @click=${save}>${icon("download")}<span class="clipped">${name}</span>${charset ? html`<span class="badge">${charset.toUpperCase()}</span>` : nothing}</button>`;
  });
  return html`<div class="row wrap files">${buttons}</div>`;
}
