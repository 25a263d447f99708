import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import { ref } from "lit/directives/ref.js";
import { icon } from "../elements/icons.ts";
import { schemaForm } from "../elements/schema-form.ts";
import type { Translate } from "../elements/strings/locale.ts";
import { asText, problemText, unambiguous } from "../elements/values.ts";
import { messageOf } from "../errors.ts";
import type { Answer, Review, ReviewItem, Session } from "../index.ts";
import { type FileNames, getSourceName, getToolName } from "./display-names.ts";
import { getRequestTitle, renderArguments, renderRequest, renderText } from "./item-views.ts";
import { announce } from "./live-region.ts";
import { ignoreRepeatedActivation } from "./repeated-activation.ts";
import { itemLabels } from "./run-report.ts";
import { VisibilityTracker } from "./visibility-tracker.ts";
import { reviewTitle } from "./wording.ts";

export type RenderChange = (item: ReviewItem) => Node | string | undefined;

interface Surroundings {
  session: Session;
  renderChange: RenderChange | undefined;
  /** The policy's rule for each call that is in review. */
  rules: ReadonlyMap<string, string>;
  fileNames: FileNames;
  /** Called when the selection of items changes. */
  onChange(): void;
  requestUpdate(): void;
}

/** One open review or question, with what the user has chosen so far. */
export class ReviewCard {
  readonly review: Review;
  readonly leftOut: Set<string>;
  readonly #around: Surroundings;
  readonly #closesAt: Date;
  readonly #previews: (Node | string | undefined)[];
  /** Section 0 has the message, the app's preview and the form. Each item is a further section. */
  readonly #visibility: VisibilityTracker;
  readonly #trusted = new Set<Review["sources"][number]>();
  #postponed = false;
  #problem = "";

  constructor(review: Review, openedAt: number, around: Surroundings) {
    this.review = review;
    // Untrusted content may have dictated any of the items.
    this.leftOut = new Set(review.sources.length ? review.items.map(({ id }) => id) : []);
    this.#around = around;
    this.#closesAt = new Date((openedAt + review.timeout) * 1000);
    this.#previews = review.items.map((item) => preview(item, around.renderChange));
    this.#visibility = new VisibilityTracker(around.requestUpdate);
  }

  choose(item: string, chosen: boolean): void {
    if (chosen) this.leftOut.delete(item);
    else this.leftOut.add(item);
    this.#around.onChange();
  }

  dispose(): void {
    this.#visibility.disconnect();
  }

  render(t: Translate, withSlot: boolean): TemplateResult {
    const { review } = this;
    const fields = review.schema && schemaForm(review.schema, t("your_answer"), t);
    const submit = (event: SubmitEvent) => {
      event.preventDefault();
      const value = fields?.read(new FormData(event.target as HTMLFormElement));
      this.#confirm({ value: value ?? null }, t);
    };
    const postpone = () => {
      this.#postponed = !this.#postponed;
      this.#around.requestUpdate();
    };
    const reasons = new Set(review.items.map((item) => this.#reason(item, t)));
    const said = review.items.length ? [] : [review.message];
    // With no submit button, Enter on a tick box approves nothing.
    return html`<form class="review" aria-label=${reviewTitle(review, t)}
      @submit=${fields ? submit : (event: SubmitEvent) => event.preventDefault()}
      @click=${ignoreRepeatedActivation} @keydown=${ignoreRepeatedActivation}>
      <div class="row">
        <strong class="grow">${reviewTitle(review, t)}</strong>
        <button type="button" class="quiet small" @click=${postpone}>${t(this.#postponed ? "reopen" : "later")}</button>
      </div>
      ${this.#postponed ? this.#deadline(t) : nothing}
      <div class="stack asked" tabindex="0" ?hidden=${this.#postponed}>
        <div class="stack section" id=${this.#getSectionId(0)} ${ref(this.#visibility.observeSection)}>
          ${said.map((text) => html`<p class="said">${unambiguous(text)}</p>`)}
          ${reasons.size === 1 ? this.#sharedReason([...reasons].join(), t) : nothing}
          ${withSlot && review.items.length ? html`<slot name="preview"></slot>` : nothing}
          ${fields ? fields.view : nothing}
        </div>
        ${review.items.map((item, index) => this.#item(item, index, reasons.size > 1, t))}
        ${this.#trustButtons(t)}
      </div>
      ${problemText(this.#problem)}
      <div class="row wrap ${this.#visibility.measured ? "" : "unmeasured"}" ?hidden=${this.#postponed}>${this.#buttons(t)}</div>
    </form>`;
  }

  #deadline(t: Translate): TemplateResult {
    const time = this.#closesAt.toLocaleTimeString(t.locale, { timeStyle: "short" });
    return html`<p class="note">${t("open_until", { time })}</p>`;
  }

  #reason({ id, reason }: ReviewItem, t: Translate): string {
    const { rules, fileNames } = this.#around;
    const names = this.review.sources.map(({ name }) => getSourceName(name, fileNames, t));
    // Plan steps, requests and a sub-agent's calls have no `call_decided` event in this log.
    const rule = rules.get(id) ?? (names.length ? "untrusted" : undefined);
    const sources = new Intl.ListFormat(t.locale).format(new Set(names));
    return unambiguous(t.maybe(`rule_${rule}`, { sources }) ?? reason);
  }

  #sharedReason(reason: string, t: Translate): TemplateResult {
    return reason === t("rule_ceiling")
      ? html`<p class="note">${reason}</p>`
      : html`<p class="row caution">${icon("attention")}<span>${reason}</span></p>`;
  }

  #item(item: ReviewItem, index: number, withReason: boolean, t: Translate): TemplateResult {
    const { kind, items, sources } = this.review;
    const isRequest = kind === "fetch";
    const own = this.#previews[index];
    const title = isRequest ? getRequestTitle(item, t) : getToolName(item.tool, item.component);
    const name = html`<strong>${unambiguous(title)}</strong>`;
    const change = item.change === null ? nothing : renderText(asText(item.change));
    const exact = isRequest ? renderRequest(item, t) : renderArguments(item);
    // The app's label may omit an argument that untrusted content dictated.
    const isExpanded = isRequest || sources.length > 0;
    const content =
      own === undefined
        ? html`${change}${exact}`
        : html`${isExpanded ? exact : nothing}<details><summary class="note">${t("details")}</summary>${name}${change}${isExpanded ? nothing : exact}</details>`;
    const tick = (event: InputEvent) =>
      this.choose(item.id, (event.target as HTMLInputElement).checked);
    const id = this.#getSectionId(index + 1);
    return html`<div class="item section" ${ref(this.#visibility.observeSection)}>
      <label class="row">
        <input type="checkbox" .checked=${live(!this.leftOut.has(item.id))} @change=${tick} aria-describedby="${id}-content"
          ?hidden=${items.length === 1 && !sources.length && !this.leftOut.size}>
        <span class="grow" id=${id}>${own ?? name}</span>
      </label>
      <div id="${id}-content">${content}${withReason ? html`<p class="note">${this.#reason(item, t)}</p>` : nothing}</div>
    </div>`;
  }

  #trustButtons(t: Translate): unknown {
    const { items, sources } = this.review;
    const { session, fileNames } = this.#around;
    const untrusted = items.length ? sources.filter((source) => !this.#trusted.has(source)) : [];
    return untrusted.map((source) => {
      const trust = async () => {
        await session.permissions.trust(source);
        this.#trusted.add(source);
      };
      // An outside agent has no content to bind trust to, so all of its requests become trusted.
      const key = source.name.startsWith("agent:") ? "trust_agent" : "trust";
      return html`<button type="button" class="quiet small trust" @click=${() => this.#attempt(trust())}>${t(key, { source: getSourceName(source.name, fileNames, t) })}</button>`;
    });
  }

  #buttons(t: Translate): TemplateResult {
    const { items, schema } = this.review;
    const count = items.length - this.leftOut.size;
    const none = items.length > 0 && count === 0;
    const sections = this.#getSubmittedSections();
    const hasUnseen = !none && !this.#visibility.hasSeen(sections);
    const approveLabel = this.leftOut.size
      ? t("approve_some", { count, total: items.length })
      : t("approve");
    const label = hasUnseen ? t("show_rest") : schema ? t("answer") : approveLabel;
    // A screen reader reads out what the button approves.
    const description = sections
      .map((index) => this.#getSectionId(index))
      .map((id, index) => (index ? `${id} ${id}-content` : id))
      .join(" ");
    const approve = () => this.#confirm({ approve: this.#chosen() }, t);
    const always = () =>
      this.#confirm({ approve: this.#chosen(), always: { scope: "act", seconds: 3600 } }, t);
    return html`${
      schema
        ? html`<button class="primary" ?formnovalidate=${hasUnseen}>${label}</button>`
        : html`<button type="button" class="primary" ?disabled=${none} aria-describedby=${description} @click=${approve}>${label}</button>`
    }
      <button type="button" @click=${() => this.#answer(false)}>${t(schema ? "dismiss" : "reject")}</button>
      ${items.some((item) => item.grantable) ? html`<button type="button" class="quiet" ?disabled=${none || hasUnseen} aria-describedby=${description} @click=${always}>${t("allow_for_an_hour")}</button>` : nothing}`;
  }

  #getSectionId(index: number): string {
    return `${this.review.id}-${index}`;
  }

  #getSubmittedSections(): number[] {
    const { items } = this.review;
    return [0, ...items.flatMap(({ id }, index) => (this.leftOut.has(id) ? [] : index + 1))];
  }

  #chosen(): string[] | true {
    const ids = this.review.items.map(({ id }) => id);
    return ids.length ? ids.filter((id) => !this.leftOut.has(id)) : true;
  }

  /** Sends `reply` only if all that it covers has been on screen. Otherwise shows the next part. */
  #confirm(reply: Answer, t: Translate): void {
    const sections = this.#getSubmittedSections();
    if (this.#visibility.hasSeen(sections)) {
      this.#answer(reply);
      return;
    }
    this.#visibility.revealNext(sections);
    announce(t("showing_rest"), t.locale);
  }

  #answer(reply: Answer | boolean): void {
    void this.#attempt(this.#around.session.reviews.answer(this.review.id, reply));
  }

  async #attempt(action: Promise<void>): Promise<void> {
    this.#problem = await action.then(() => "", messageOf);
    if (this.#problem) announce(this.#problem);
    this.#around.requestUpdate();
  }
}

/** If the app's own rendering fails, the review is still shown. */
function preview(item: ReviewItem, renderChange?: RenderChange): Node | string | undefined {
  try {
    const shown = renderChange?.(item) || undefined;
    if (shown) itemLabels.set(item, typeof shown === "string" ? shown : (shown.textContent ?? ""));
    return typeof shown === "string" ? unambiguous(shown) : shown;
  } catch (error) {
    reportError(error);
    return undefined;
  }
}
