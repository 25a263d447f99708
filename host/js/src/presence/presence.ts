/** `<locum-presence>`: who holds control, with approve, reject, stop and undo. */

import { html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { ActNotice } from "../client/page-component.ts";
import { define, SessionElement, themed } from "../elements/base.ts";
import { icon } from "../elements/icons.ts";
import { type EventOf, TONES, type Tone } from "../elements/tones.ts";
import { oneLine, problemText } from "../elements/values.ts";
import type { Event, FileRef, ReviewItem, Run, Session } from "../index.ts";
import { playCue } from "./cues.ts";
import { TRANSIENT_MS } from "./live-region.ts";
import { Narrator } from "./narrator.ts";
import { PermissionList } from "./permission-list.ts";
import style from "./presence.css";
import { returnControl, returnControlOnEscape } from "./return-control.ts";
import { type RenderChange, ReviewCard } from "./review-card.ts";
import type { RunReport } from "./run-report.ts";
import { labelled, remainingLines, undoText } from "./wording.ts";
import { WriteScopes } from "./write-scope.ts";

type Ending = EventOf<"run_ended" | "run_undone">;

const ACTIONS_LISTED = 100;

export class Presence extends SessionElement {
  static override styles = themed(style);
  static override properties = { ...SessionElement.properties, sounds: { type: Boolean } };
  declare sounds: boolean;
  /** Lets the app show a change in its own terms. */
  declare renderChange: RenderChange | undefined;
  readonly #cards = new Map<string, ReviewCard>();
  readonly #rules = new Map<string, string>();
  readonly #fileNames = new Map<string, string>();
  readonly #scopes = new WriteScopes();
  #narrator: Narrator | undefined;
  #permissions: PermissionList | undefined;
  /** Shown in the bar for a few seconds. */
  #fresh: Ending | undefined;
  /** The report of the last run that was announced, until it is dismissed or a run is undone. */
  #lastRun: { id: string; report: RunReport } | undefined;
  /** The last ending that left something to undo or to know. */
  #lasting: Ending | undefined;
  #storageError: string | null = null;

  /** The items of the open reviews, for the app to show in place. */
  get proposals(): (ReviewItem & { chosen: boolean })[] {
    return [...this.#cards.values()].flatMap(({ review, leftOut }) =>
      review.items.map((item) => ({ ...item, chosen: !leftOut.has(item.id) })),
    );
  }

  /** Ticks or unticks an item, as the user would. It approves nothing. */
  choose(item: string, chosen: boolean): void {
    for (const card of this.#cards.values())
      if (card.review.items.some(({ id }) => id === item)) card.choose(item, chosen);
  }

  protected begin(session: Session | undefined, signal: AbortSignal): void {
    this.#narrator = new Narrator();
    this.#fresh = this.#lasting = this.#lastRun = undefined;
    this.#storageError = null;
    if (!session) return;
    returnControlOnEscape(session, signal);
    this.#permissions = new PermissionList(session, {
      fileNames: this.#fileNames,
      attempt: (action) => this.attempt(action),
      requestUpdate: () => this.requestUpdate(),
    });
    void this.#permissions.reload();
    const onAct = (event: unknown) => {
      const act = (event as CustomEvent<ActNotice>).detail;
      if (act.session !== session.id || !this.checkVisibility()) return;
      act.shown = true;
      this.#scopes.mark(act);
    };
    addEventListener("locum:act", onAct, { signal });
    const stopAttending = session.reviews.handle(() => {});
    signal.addEventListener("abort", () => {
      stopAttending();
      this.#clear();
    });
  }

  protected receive(event: Event, live: boolean): void {
    const news = this.#narrator?.tell(event, live, this.t);
    if (news && live && this.sounds) playCue(news.tone);
    for (const { file, name } of getAttachments(event)) this.#fileNames.set(file, name);
    if (event.type === "permission_changed") {
      if (live) void this.#permissions?.reload();
    } else if (event.type === "call_decided" && event.verdict === "review") {
      this.#rules.set(event.call, event.rule);
    } else if (event.type === "call_ended") {
      this.#rules.delete(event.call);
    } else if (event.type === "review_opened") {
      this.#open(event);
    } else if (event.type === "review_closed") {
      this.#cards.get(event.review)?.dispose();
      if (this.#cards.delete(event.review)) this.#proposalsChanged();
    } else if (event.type === "custody_changed" && event.custody !== "acting") {
      this.#scopes.release(event.run);
    } else if (event.type === "run_ended" || (event.type === "run_undone" && !event.rollback)) {
      this.#scopes.release(event.run);
      if (news) this.#lastRun = news.report && { id: event.run, report: news.report };
      this.#conclude(live ? event : withoutUndo(event), live && Boolean(news));
    } else if (event.type === "run_undone" && event.run === this.#lasting?.run) {
      this.#lasting = event; // A rollback that outlasted its run has finished.
    } else if (event.type === "storage_changed") {
      this.#storageError = event.error;
    }
  }

  protected override ended(): void {
    this.#clear();
  }

  #clear(): void {
    this.#scopes.releaseAll();
    this.#rules.clear();
    this.#fileNames.clear();
    this.#permissions?.dispose();
    for (const card of this.#cards.values()) card.dispose();
    this.#cards.clear();
    this.#proposalsChanged();
  }

  #open({ review, at }: EventOf<"review_opened">): void {
    const { session, renderChange } = this;
    if (!session?.reviews.pending.some(({ id }) => id === review.id)) return;
    const onChange = () => this.#proposalsChanged();
    this.#cards.set(
      review.id,
      new ReviewCard(review, at, {
        session,
        renderChange,
        rules: this.#rules,
        fileNames: this.#fileNames,
        onChange,
        requestUpdate: () => this.requestUpdate(),
      }),
    );
    onChange();
  }

  #proposalsChanged(): void {
    this.requestUpdate();
    this.emit("locum-proposals", this.proposals);
  }

  #conclude(ending: Ending, announced: boolean): void {
    const { result } = ending;
    const matters = "undoable" in result && result.undoable;
    if (matters || result.remaining.length || ending.run === this.#lasting?.run)
      this.#lasting = ending;
    else if (!isUndoable(this.#lasting)) this.#lasting = undefined;
    if (!announced) return;
    this.#fresh = ending;
    setTimeout(() => {
      if (this.#fresh === ending) this.#fresh = undefined;
      this.requestUpdate();
    }, TRANSIENT_MS);
  }

  override render(): TemplateResult {
    const { t, session } = this;
    const runs = session?.runs.filter((run) => !run.held) ?? [];
    const [text, tone] = this.#status(runs);
    // Beside another run's outcome, Undo would seem to be for that one.
    const reported = !runs.length && this.#lastRun?.report.hasUnapplied ? this.#lastRun : undefined;
    const showsOtherRun =
      (this.#fresh && this.#fresh !== this.#lasting) ||
      (reported && reported.id !== this.#lasting?.run);
    const lasting = runs.length || showsOtherRun ? undefined : this.#lasting;
    const undo = () => this.attempt(() => session?.undo(lasting?.run));
    const cards = [...this.#cards.values()];
    const withSlot = cards.find(({ review }) => review.items.length);
    return html`<div class="surface" role="group" aria-label=${t("presence")} tabindex="-1" data-home>
      <div class="bar row" data-tone=${tone ?? nothing} part="bar">
        <span class="tone row">${icon(tone === "attention" ? "user" : (tone ?? "user"))}</span>
        <span class="grow status">${text}</span>
        ${isUndoable(lasting) ? html`<button class="small" @click=${undo}>${icon("undo")}${t("undo")}</button>` : nothing}
        <button class="small stop" aria-keyshortcuts="Escape" aria-disabled=${!runs.length}
          @click=${() => session && returnControl(session)}>${t("stop")}<kbd aria-hidden="true">Esc</kbd></button>
      </div>
      ${reported ? this.#renderReport(reported.report) : nothing}
      ${this.#notes(lasting)}
      ${runs.length > 1 ? this.#rows(runs) : nothing}
      ${repeat(
        cards,
        ({ review }) => review.id,
        (card) => card.render(t, card === withSlot),
      )}
      ${this.#permissions?.render(t)}
    </div>`;
  }

  #status(runs: Run[]): [string, Tone | undefined] {
    const { t } = this;
    const label = runs.length === 1 ? runs[0]?.label : null;
    if (this.#cards.size) return [labelled(t("waiting"), label), "attention"];
    if (runs.length) return [labelled(t("working"), label), "busy"];
    const ending = this.#fresh;
    if (ending?.type === "run_undone") return [undoText(ending.result, t), "neutral"];
    const report = ending && this.#lastRun?.report;
    return report ? [report.getHeadline(t), report.tone] : [t("idle"), undefined];
  }

  #renderReport(report: RunReport): TemplateResult {
    const { t } = this;
    const dismiss = () => {
      this.#fresh = this.#lastRun = undefined;
      this.requestUpdate();
    };
    return html`<div class="notes row report" role="group" aria-label=${t("report")} tabindex="0">
      <div class="grow">${report.getLines(t, ACTIONS_LISTED).map((line) => html`<p class="note">${line}</p>`)}</div>
      <button class="quiet small" aria-label=${t("dismiss_report")} @click=${dismiss}>${icon("close")}</button>
    </div>`;
  }

  #notes(ending: Ending | undefined): unknown {
    const { t } = this;
    const lines = remainingLines(ending?.result.remaining ?? [], t);
    const unsaved = this.#storageError && t("storage_failed", { error: this.#storageError });
    if (!lines.length && !this.problem && !unsaved) return nothing;
    return html`<div class="notes" tabindex="0">
      ${lines.map((line) => html`<p class="note">${line}</p>`)}${problemText(this.problem)}${problemText(unsaved)}
    </div>`;
  }

  #rows(runs: Run[]): TemplateResult {
    const { t } = this;
    const row = (run: Run) => {
      const name = oneLine(run.label ?? run.prompt ?? t("unnamed_run"));
      const asking = [...this.#cards.values()].some(({ review }) => review.run === run.id);
      const state = asking ? "review" : run.custody === "offered" ? "queued" : "running";
      return html`<div class="row">
        <span class="grow clipped note">${name}</span>
        <span class="badge" data-tone=${TONES[state]}>${t(`state_${state}`)}</span>
        <button class="quiet small" aria-label=${t("stop_run", { name })} @click=${() => run.interrupt()}>${icon("close")}</button>
      </div>`;
    };
    return html`<div class="notes" role="group" aria-label=${t("runs", { count: runs.length })}>${repeat(runs, ({ id }) => id, row)}</div>`;
  }
}

function getAttachments(event: Event): FileRef[] {
  if (event.type === "run_queued") return event.files;
  const added = event.type === "message_added" ? [event.message] : [];
  const messages = event.type === "history_seeded" ? event.messages : added;
  return messages.flatMap((message) => (message.role === "user" ? message.files : []));
}

/** The undo history does not survive a reload, so a replayed run is not offered. */
function withoutUndo(ending: Ending): Ending {
  return ending.type === "run_ended"
    ? { ...ending, result: { ...ending.result, undoable: false } }
    : ending;
}

function isUndoable(ending: Ending | undefined): boolean {
  return ending?.type === "run_ended" && ending.result.undoable;
}

define("locum-presence", Presence);
