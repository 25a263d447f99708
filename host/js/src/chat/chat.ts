/** `<locum-chat>`: the conversation, the queue and the message box. */

import { html, nothing, type PropertyValues, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import { define, SessionElement, themed } from "../elements/base.ts";
import { oneLine, problemText } from "../elements/values.ts";
import type { Event, LoadProgress, Run, Session } from "../index.ts";
import { announce } from "../presence/live-region.ts";
import { Narrator } from "../presence/narrator.ts";
import { returnControlOnEscape } from "../presence/return-control.ts";
import style from "./chat.css";
import { accepted } from "./composer.ts";
import { entryView, renderPending, type View } from "./entry-views.ts";
import "./eviction-notice.ts";
import prose from "./markdown.css";
import { Transcript } from "./transcript.ts";

const ENTRIES_AT_A_TIME = 60;
const NEAR_THE_END_PX = 40;

export class Chat extends SessionElement {
  static override styles = themed(style, prose);
  static override properties = {
    ...SessionElement.properties,
    suggestions: { type: Array },
    progress: { attribute: false },
    failure: { attribute: false },
  };
  /** Requests that the visitor can send with one click. */
  declare suggestions: string[] | undefined;
  /** From `start({ onProgress })`. It is shown until there is a session. */
  declare progress: LoadProgress | undefined;
  /** Why the runtime did not start, or has gone. */
  declare failure: string | undefined;
  #transcript = new Transcript();
  #narrator: Narrator | undefined;
  /** The index of the oldest entry that is drawn. */
  #first = 0;
  #atTheEnd = true;
  readonly #busyButtons = new Set<EventTarget | null>();

  protected begin(session: Session | undefined, signal: AbortSignal): void {
    this.#transcript = new Transcript();
    this.#narrator = new Narrator();
    this.#first = 0;
    this.#scrollToEnd();
    if (session) returnControlOnEscape(session, signal);
  }

  protected receive(event: Event, live: boolean): void {
    this.#transcript.apply(event, live);
    this.#narrator?.tell(event, live, this.t);
  }

  protected override willUpdate(changed: PropertyValues<this>): void {
    if (changed.has("failure") && this.failure) announce(this.failure);
  }

  override render(): TemplateResult {
    const { t } = this;
    const session = this.failure ? undefined : this.session;
    const view: View = {
      t,
      action: (work) => (click) => void (session && this.#handleClick(click, () => work(session))),
    };
    const { entries } = this.#transcript;
    const steering = this.#transcript.getPendingSteering(session?.current?.id ?? "");
    // Old entries leave the page, but not from under someone who is reading or using them.
    if (this.#atTheEnd && !this.shadowRoot?.querySelector(".entries :focus"))
      this.#first = Math.max(0, entries.length - ENTRIES_AT_A_TIME);
    const onScroll = ({ target }: UIEvent) => {
      this.#atTheEnd = (target as Element).scrollTop > -NEAR_THE_END_PX;
    };
    return html`<slot name="view">
      <div class="log" role="log" aria-live="off" aria-label=${t("conversation")} tabindex="0" data-home @scroll=${onScroll}>
        <div class="entries column">
          ${this.#first ? html`<button class="small earlier" @click=${this.#showEarlier}>${t("show_earlier")}</button>` : nothing}
          ${entries.length || this.failure ? nothing : this.#welcome()}
          ${repeat(
            entries.slice(this.#first),
            (entry) => entry,
            (entry) => entryView(entry, view),
          )}
          ${steering.length ? renderPending(steering, t("steering"), view) : nothing}
          ${repeat(
            session?.queue ?? [],
            ({ id }) => id,
            (run) => this.#queued(run, view),
          )}
          ${problemText(this.failure ?? "")}
          <locum-eviction-notice .session=${session}></locum-eviction-notice>
          ${this.#suggestions(view, session)}
        </div>
      </div>
    </slot>
    <div class="dock column">
      ${this.#loading()}${problemText(this.problem)}${this.#unsaved()}
      <slot></slot>
      <locum-composer .session=${session} .current=${session?.current} @locum-sent=${this.#scrollToEnd}></locum-composer>
    </div>`;
  }

  /** Ignores a repeated click, which can also hit a button that has moved under the pointer. */
  async #handleClick({ currentTarget, detail }: MouseEvent, work: () => unknown): Promise<void> {
    if (detail > 1 || this.#busyButtons.has(currentTarget)) return;
    this.#busyButtons.add(currentTarget);
    await this.attempt(work);
    await this.updateComplete;
    this.#busyButtons.delete(currentTarget);
  }

  #welcome(): TemplateResult {
    const { t } = this;
    return html`<div class="welcome"><slot name="welcome">
      <strong>${t("empty_title")}</strong><p>${t("empty_text")}</p>
    </slot></div>`;
  }

  /** A presence inside the chat says this already. */
  #unsaved(): unknown {
    const error = this.#transcript.storageError;
    if (!error || this.querySelector("locum-presence")) return nothing;
    return problemText(this.t("storage_failed", { error }));
  }

  #loading(): unknown {
    const { progress, t } = this;
    if (!progress || this.session || this.failure) return nothing;
    const text = t(`load_${progress.stage}`);
    const downloaded = progress.total ? progress.loaded / progress.total : 0;
    const value = { download: 0.7 * downloaded, python: 0.8, app: 0.9, ready: 1 }[progress.stage];
    return html`<label class="field loading"><span class="note">${text}…</span><progress value=${value}></progress></label>`;
  }

  #queued(run: Run, view: View): TemplateResult {
    const { t, action } = view;
    const resume = action((session) => session.resume(run).result);
    const prompt = {
      text: oneLine(run.prompt ?? run.label ?? t("resume")),
      files: this.#transcript.getPendingPrompt(run.id)?.files ?? [],
    };
    const status = html`${t(run.held ? "held" : "queued")}
      ${run.held ? html`<button class="small" @click=${resume}>${t("send_now")}</button>` : nothing}
      <button class="small" @click=${action(() => run.withdraw())}>${t("withdraw")}</button>`;
    return renderPending([prompt, ...this.#transcript.getPendingSteering(run.id)], status, view);
  }

  #suggestions({ t, action }: View, session: Session | undefined): unknown {
    if (!this.suggestions?.length) return nothing;
    const buttons = this.suggestions.map((text) => {
      const send = action((session) => {
        this.#scrollToEnd();
        return accepted(session.send(text));
      });
      return html`<button class="small" ?disabled=${!session} @click=${send}>${text}</button>`;
    });
    return html`<div class="row wrap suggestions ${session?.current ? "resting" : ""}" role="group" aria-label=${t("suggestions")}>${buttons}</div>`;
  }

  readonly #showEarlier = (): void => {
    this.#atTheEnd = false;
    this.#first = Math.max(0, this.#first - ENTRIES_AT_A_TIME);
    this.requestUpdate();
  };

  readonly #scrollToEnd = (): void => {
    this.#atTheEnd = true;
    this.shadowRoot?.querySelector(".log")?.scrollTo(0, 0);
  };
}

define("locum-chat", Chat);
