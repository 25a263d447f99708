/** `<locum-agent>`: starts the runtime, and puts the other elements together. */

import { html, nothing, type TemplateResult } from "lit";
import "../../chat/chat.ts";
import { messageOf } from "../../errors.ts";
import {
  type LoadProgress,
  type Runtime,
  type Session,
  type StartOptions,
  start,
} from "../../index.ts";
import "../../presence/presence.ts";
import type { Presence } from "../../presence/presence.ts";
import { returnControl } from "../../presence/return-control.ts";
import type { RenderChange } from "../../presence/review-card.ts";
import { define, LocumElement, themed } from "../base.ts";
import { exportSession } from "../export-session.ts";
import { icon } from "../icons.ts";
import "../jobs/jobs.ts";
import type { Key } from "../strings/locale.ts";
import { problemText } from "../values.ts";
import style from "./agent.css";
import { Bookmark } from "./bookmark.ts";
import "./conversations.ts";
import type { Shelf } from "./conversations.ts";
import "./model-settings.ts";

type View = "conversations" | "inspector" | "model_settings";

export class AgentPanel extends LocumElement {
  static override styles = themed(style);
  static override properties = {
    heading: {},
    suggestions: { type: Array },
    sounds: { type: Boolean },
    renderChange: { attribute: false },
  };
  declare heading: string | undefined;
  declare suggestions: string[] | undefined;
  declare sounds: boolean;
  declare renderChange: RenderChange | undefined;
  /** For `start`. They are read when the element enters the page. */
  declare options: StartOptions | undefined;
  runtime: Runtime | undefined;
  session: Session | undefined;
  #starting: Promise<Session> | undefined;
  #progress: LoadProgress = { stage: "download", loaded: 0, total: 0 };
  #failure: string | undefined;
  #closed = false;
  #view: View | undefined;
  /** The visitor's choice, in place of the app's scripted model. */
  #model: string | undefined;
  #hasOwnEndpoint = false;

  /** The first session. It rejects if the runtime does not start. */
  get ready(): Promise<Session> {
    this.#starting ??= this.#start();
    return this.#starting;
  }

  get presence(): Presence | null {
    return this.shadowRoot?.querySelector<Presence>("locum-presence") ?? null;
  }

  get #bookmark(): Bookmark {
    const { name } = this.runtime as Runtime;
    return new Bookmark(name, this.getAttribute("session-id") ?? "default");
  }

  override connectedCallback(): void {
    super.connectedCallback();
    this.ready.catch(() => {}); // It is shown, and the host has logged it.
  }

  async #start(): Promise<Session> {
    const fail = (error: unknown) => {
      this.#failure = messageOf(error);
      this.#view = undefined;
      this.requestUpdate();
    };
    const attributes = ["proxy", "host"].filter((name) => this.hasAttribute(name));
    try {
      this.runtime = await start({
        ...Object.fromEntries(attributes.map((name) => [name, this.getAttribute(name)])),
        ...this.options,
        onProgress: (progress) => {
          this.#progress = progress;
          this.refresh();
          this.options?.onProgress?.(progress);
        },
      });
      void this.runtime.closed.then(fail);
      const { upstream } = this.runtime.agent;
      this.#hasOwnEndpoint = !upstream || !this.runtime.reaches(upstream);
      if (upstream && this.#hasOwnEndpoint) this.#view = "model_settings";
      return await this.#open(this.#bookmark.current).catch((error) => {
        // With no storage, or a damaged record, the agent still works.
        this.problem = this.t("storage_failed", { error: messageOf(error) });
        return this.#open(undefined);
      });
    } catch (error) {
      fail(error);
      throw error;
    }
  }

  async #open(id: string | undefined): Promise<Session> {
    const previous = this.session;
    const session = await (this.runtime as Runtime).session(id ? { id } : {});
    if (this.#model) await session.setModel(this.#model, { stored: false });
    this.session = session;
    if (id) this.#bookmark.current = id;
    session.subscribe(
      () => {},
      () => this.#onSessionEnd(session),
    );
    if (previous && previous !== session) {
      // No run may go on where nobody sees it.
      returnControl(previous);
      previous.detach().catch(() => {});
      this.#view = undefined;
      this.#closed = false;
      this.problem = "";
    }
    this.requestUpdate();
    await this.updateComplete;
    this.emit("locum-session", session);
    return session;
  }

  #onSessionEnd(session: Session): void {
    this.#closed ||= session === this.session;
    this.requestUpdate();
  }

  readonly #useModel = async (model: string | undefined): Promise<void> => {
    if (model) await this.session?.setModel(model, { stored: false });
    this.#model = model;
    this.#view = undefined;
    this.requestUpdate();
  };

  override render(): TemplateResult {
    const { t, session, runtime } = this;
    const usable = session && !this.#failure;
    const failure = this.#failure ?? (this.#closed ? t("conversation_closed") : undefined);
    const save = () => this.attempt(() => session && exportSession(session));
    const model =
      this.#model ?? (runtime?.agent.scripted ? t("scripted_model") : runtime?.agent.model);
    const fresh = () => this.attempt(() => this.#open(this.#bookmark.next()));
    return html`<div class="header row" part="header" tabindex="-1" data-home>
      <div class="grow titles">
        <strong class="clipped">${this.heading ?? t("agent")}</strong>
        ${model ? html`<span class="badge clipped">${model}</span>` : nothing}
      </div>
      <button class="quiet" aria-label=${t("new_conversation")} title=${t("new_conversation")} ?disabled=${!usable} @click=${fresh}>${icon("add")}</button>
      ${usable ? this.#viewButton("conversations", "history") : nothing}
      <button class="quiet" aria-label=${t("export")} title=${t("export")} ?disabled=${!usable} @click=${save}>${icon("download")}</button>
      ${this.#viewButton("inspector", "timeline")}
      ${usable && this.#hasOwnEndpoint ? this.#viewButton("model_settings", "settings") : nothing}
    </div>
    ${problemText(this.problem)}
    <locum-chat .session=${session} .progress=${this.#progress} .failure=${failure}
      .suggestions=${this.suggestions} @locum-sent=${() => this.#view === "inspector" || this.#show(undefined)}>
      ${this.querySelector(":scope > [slot=welcome]") ? html`<slot name="welcome" slot="welcome"></slot>` : nothing}
      ${this.#viewContent()}
      <locum-jobs .session=${session}></locum-jobs>
      <locum-presence .session=${session} .renderChange=${this.renderChange} ?sounds=${this.sounds} ?hidden=${!session || Boolean(failure)}>
        <slot name="preview" slot="preview"></slot>
      </locum-presence>
    </locum-chat>`;
  }

  #viewButton(view: View & Key, symbol: Parameters<typeof icon>[0]): TemplateResult {
    const toggle = () =>
      this.attempt(async () => {
        if (view === "inspector") await import("../inspector/inspector.ts");
        this.#show(this.#view === view ? undefined : view);
      });
    return html`<button class="quiet" aria-label=${this.t(view)} title=${this.t(view)} aria-pressed=${this.#view === view} @click=${toggle}>${icon(symbol)}</button>`;
  }

  #show(view: View | undefined): void {
    this.#view = view;
    this.requestUpdate();
  }

  #viewContent(): unknown {
    switch (this.#view) {
      case "conversations": {
        const shelf: Shelf = {
          client: this.runtime as Runtime,
          current: this.session?.id,
          newId: () => this.#bookmark.next(),
          open: (id) => this.#open(id),
        };
        return html`<locum-conversations slot="view" class="sheet" .shelf=${shelf}></locum-conversations>`;
      }
      case "inspector":
        return html`<locum-inspector slot="view" .session=${this.session}></locum-inspector>`;
      case "model_settings":
        return html`<locum-model-settings slot="view" class="sheet" .runtime=${this.runtime} .model=${this.#model} .use=${this.#useModel}></locum-model-settings>`;
      default:
        return nothing;
    }
  }
}

define("locum-agent", AgentPanel);
