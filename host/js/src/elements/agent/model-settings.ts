/** `<locum-model-settings>`: a visitor's own endpoint and key. It is internal to the panel. */

import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import type { Runtime } from "../../index.ts";
import { define, LocumElement, themed } from "../base.ts";
import { problemText } from "../values.ts";

const PROTOCOLS = {
  chat: { label: "Chat Completions", upstream: "openai" },
  openai: { label: "OpenAI Responses", upstream: "openai" },
  anthropic: { label: "Anthropic Messages", upstream: "anthropic" },
};
const VENDOR_URLS = new Map([
  ["openai", "https://api.openai.com/v1"],
  ["anthropic", "https://api.anthropic.com"],
]);

type Protocol = keyof typeof PROTOCOLS;

export class ModelSettings extends LocumElement {
  static override styles = themed("button { justify-self: start }");
  static override properties = { runtime: { attribute: false }, use: { attribute: false } };
  declare runtime: Runtime;
  /** The visitor's earlier choice, as "PROTOCOL:NAME". It is read at the first render. */
  declare model: string | undefined;
  /** Gets the chosen model, if the app's own is to be replaced. */
  declare use: (model: string | undefined) => Promise<void>;
  #protocol: Protocol = "chat";
  readonly #fields = { model: "", url: "", key: "" };

  get #upstream(): string {
    return this.runtime.agent.upstream ?? PROTOCOLS[this.#protocol].upstream;
  }

  /** Whether the endpoint in the form is the one that is set. Only then is its key kept. */
  get #isEndpointUnchanged(): boolean {
    const { baseUrl } = this.runtime.getUpstream(this.#upstream) ?? {};
    const { url } = this.#fields;
    const normalize = (text: string) => new URL(text).href.replace(/\/$/, "");
    return baseUrl !== undefined && URL.canParse(url) && normalize(url) === normalize(baseUrl);
  }

  protected override willUpdate(): void {
    if (this.hasUpdated) return;
    const [protocol, ...name] = (this.model ?? "chat:").split(":");
    this.#protocol = protocol as Protocol;
    this.#fields.model = name.join(":");
    this.#fields.url = this.#getInitialUrl();
  }

  override render(): TemplateResult {
    const { t, runtime } = this;
    const fields = this.#fields;
    const onInput = ({ target }: Event) => {
      const { name, value } = target as HTMLInputElement;
      fields[name as keyof typeof fields] = value;
      this.requestUpdate();
    };
    const labelled = (text: string, input: unknown) =>
      html`<label class="field"><span class="note">${text}</span>${input}</label>`;
    return html`<form class="stack" aria-label=${t("model_settings")} @submit=${this.#submit}>
      ${
        runtime.agent.upstream
          ? nothing
          : html`${labelled(t("protocol"), this.#protocols())}
            ${labelled(t("model_name"), html`<input name="model" required spellcheck="false" .value=${live(fields.model)} @input=${onInput}>`)}`
      }
      ${labelled(t("endpoint"), html`<input name="url" type="url" required .value=${live(fields.url)} @input=${onInput}>`)}
      ${labelled(t("api_key"), html`<input name="key" type="password" autocomplete="off" data-home .value=${live(fields.key)} @input=${onInput}>`)}
      ${this.#renderKeyStatus()}
      <p class="note">${t("key_note")}</p>
      ${problemText(this.problem)}
      <button class="primary">${t("use")}</button>
    </form>`;
  }

  readonly #submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const { runtime } = this;
    const { model, url, key } = this.#fields;
    void this.attempt(async () => {
      if (key.trim() || !this.#isEndpointUnchanged)
        runtime.setUpstream(this.#upstream, { baseUrl: url, apiKey: key });
      // Emptied, so that changing the endpoint later does not take this key along.
      this.#fields.key = "";
      await this.use(runtime.agent.upstream ? undefined : `${this.#protocol}:${model.trim()}`);
    });
  };

  #getInitialUrl(): string {
    const upstream = this.#upstream;
    return this.runtime.getUpstream(upstream)?.baseUrl ?? VENDOR_URLS.get(upstream) ?? "";
  }

  #renderKeyStatus(): unknown {
    const { t, runtime } = this;
    const current = runtime.getUpstream(this.#upstream);
    if (!current?.hasKey || this.#fields.key.trim()) return nothing;
    if (!this.#isEndpointUnchanged)
      return html`<p class="note tone" data-tone="attention">${t("key_not_kept")}</p>`;
    const removeKey = () =>
      this.attempt(() => runtime.setUpstream(this.#upstream, { baseUrl: current.baseUrl }));
    return html`<p class="row wrap">
      <span class="note">${t("key_kept")}</span>
      <button type="button" class="small" @click=${removeKey}>${t("remove_key")}</button>
    </p>`;
  }

  #protocols(): TemplateResult {
    const change = ({ target }: Event) => {
      const previous = this.#upstream;
      this.#protocol = (target as HTMLSelectElement).value as Protocol;
      // A typed endpoint stays. A key that was typed for one vendor must not go to another.
      if (this.#upstream !== previous && this.#fields.url === VENDOR_URLS.get(previous))
        Object.assign(this.#fields, { url: this.#getInitialUrl(), key: "" });
      this.requestUpdate();
    };
    const options = Object.entries(PROTOCOLS).map(
      ([name, { label }]) =>
        html`<option value=${name} ?selected=${name === this.#protocol}>${label}</option>`,
    );
    return html`<select @change=${change}>${options}</select>`;
  }
}

define("locum-model-settings", ModelSettings);
