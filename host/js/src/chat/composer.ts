/** `<locum-composer>`: the message box, with its attachments. It is internal to the chat. */

import { html, nothing, type TemplateResult } from "lit";
import { isComposing } from "../dom.ts";
import { define, LocumElement, themed } from "../elements/base.ts";
import { icon } from "../elements/icons.ts";
import { chooseFiles, problemText } from "../elements/values.ts";
import type { FileRef, Run, Session } from "../index.ts";
import { Attachment } from "./attachment.ts";
import { renderAttachment } from "./attachment-view.ts";
import style from "./composer.css";

export class Composer extends LocumElement {
  static override styles = themed(style);
  static override properties = { session: { attribute: false }, current: { attribute: false } };
  declare session: Session | undefined;
  declare current: Run | undefined;
  #attachments: Attachment[] = [];
  /** Enter was pressed while the agent was loading. Further typing takes that back. */
  #sendOnceReady = false;
  /** A message waits for the one before it, whose files may still be uploading. */
  #lastDelivery: Promise<boolean> | undefined;

  get #box(): HTMLTextAreaElement {
    return this.renderRoot.querySelector("textarea") as HTMLTextAreaElement;
  }

  override render(): TemplateResult {
    const { t, session, current } = this;
    const submit = (event: Event) => {
      event.preventDefault();
      this.#submit();
    };
    const onKey = (event: KeyboardEvent) => {
      if (event.key === "Enter" && !event.shiftKey && !isComposing(event)) submit(event);
    };
    const onInput = () => {
      this.#sendOnceReady = false;
    };
    const steer = () => {
      if (session && current)
        void this.#deliver(session, (text, files) => current.steer(text, { files }));
    };
    return html`${problemText(this.problem)}
    <form @submit=${submit} @dragover=${allowDrop}
      @drop=${(event: DragEvent) => this.#take(event, event.dataTransfer)}>
      ${this.#renderAttachments()}
      <button type="button" class="quiet" aria-label=${t("attach")} title=${t("attach")}
        @click=${() => chooseFiles(true, (files) => this.#attach(files))}>${icon("attach")}</button>
      <textarea rows="1" dir="auto" aria-label=${t("message")} placeholder=${t("message")} data-home
        @keydown=${onKey} @input=${onInput} @paste=${(event: ClipboardEvent) => this.#take(event, event.clipboardData)}></textarea>
      <div class="row actions">
        <button type="button" class="steer" title=${t("steer_hint")} aria-disabled=${!current}
          @click=${steer}>${t("steer")}</button>
        <button class="primary" ?disabled=${!session}>${t(current ? "queue" : "send")}</button>
      </div>
    </form>`;
  }

  protected override updated(): void {
    if (this.#sendOnceReady) this.#submit();
    const { session } = this;
    for (const attachment of this.#attachments)
      if (session && attachment.state === "new")
        void this.attempt(() => attachment.inspect(session));
  }

  #submit(): void {
    const { session } = this;
    this.#sendOnceReady = !session;
    if (session)
      void this.#deliver(session, (text, files) => accepted(session.send(text, { files })));
  }

  #renderAttachments(): unknown {
    if (!this.#attachments.length) return nothing;
    const views = this.#attachments.map((attachment) => {
      const replace = (replacement?: Attachment) => {
        this.#attachments = this.#attachments.flatMap((each) =>
          each === attachment ? (replacement ?? []) : each,
        );
        this.requestUpdate();
      };
      return renderAttachment(attachment, replace, this.t);
    });
    return html`<div class="row wrap">${views}</div>`;
  }

  #take(event: Event, data: DataTransfer | null): void {
    // Office programs copy a picture of the text along with it.
    if (!data?.files.length || (event.type === "paste" && data.types.includes("text/plain")))
      return;
    event.preventDefault();
    this.#attach([...data.files]);
  }

  #attach(files: File[]): void {
    this.#attachments = [...this.#attachments, ...files.map((file) => new Attachment(file))];
    this.requestUpdate();
  }

  /** What could not be delivered comes back into the box. */
  async #deliver(
    session: Session,
    deliver: (text: string, files: FileRef[]) => Promise<void>,
  ): Promise<void> {
    const [box, attachments] = [this.#box, this.#attachments];
    const text = box.value.trim() ? box.value : attachments.map(({ file }) => file.name).join(", ");
    if (!text) return;
    box.value = "";
    this.#attachments = [];
    this.requestUpdate();
    this.dispatchEvent(new Event("locum-sent", { bubbles: true, composed: true }));
    const upload = () => Promise.all(attachments.map((each) => each.upload(session)));
    const previous = this.#lastDelivery;
    this.#lastDelivery = this.attempt(async () => {
      await previous;
      await deliver(text, await upload());
    });
    if (await this.#lastDelivery) return;
    box.value = box.value ? `${text}\n${box.value}` : text;
    this.#attachments = [...attachments, ...this.#attachments];
    this.requestUpdate();
  }
}

/** Resolves at the run's first event, and rejects if the runtime refuses it. */
export async function accepted(run: Run): Promise<void> {
  for await (const _first of run) return;
}

function allowDrop(event: DragEvent): void {
  if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
}

define("locum-composer", Composer);
