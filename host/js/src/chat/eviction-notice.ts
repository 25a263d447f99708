/** `<locum-eviction-notice>`: says that the browser may delete a stored session. It is internal. */

import { html, nothing } from "lit";
import { define, SessionElement, themed } from "../elements/base.ts";
import { exportSession } from "../elements/export-session.ts";
import { icon } from "../elements/icons.ts";
import { problemText } from "../elements/values.ts";
import { PERSISTENCE_EVENT } from "../host/persistence.ts";
import type { Event, Session } from "../index.ts";
import style from "./eviction-notice.css";

export class EvictionNotice extends SessionElement {
  static override styles = themed(style);
  #hasMessages = false;
  #isEvictable = false;
  #isDismissed = false;

  protected begin(session: Session | undefined, signal: AbortSignal): void {
    this.#hasMessages = this.#isEvictable = false;
    if (session?.storedInBrowser)
      addEventListener(PERSISTENCE_EVENT, () => this.#checkPersistence(), { signal });
  }

  protected receive(event: Event, live: boolean): void {
    if (event.type !== "run_ended" && event.type !== "history_seeded") return;
    // Checked after each run, because the tab that asks for persistence may be another one.
    if (live || !this.#hasMessages) void this.#checkPersistence();
    this.#hasMessages = true;
  }

  async #checkPersistence(): Promise<void> {
    const { session } = this;
    if (!session?.storedInBrowser) return;
    const isPersistent = await navigator.storage.persisted();
    if (session !== this.session) return;
    this.#isEvictable = !isPersistent;
    this.requestUpdate();
  }

  override render(): unknown {
    const { t, session } = this;
    const isShown = session && this.#hasMessages && this.#isEvictable && !this.#isDismissed;
    this.hidden = !isShown;
    if (!isShown) return nothing;
    const dismiss = () => {
      this.#isDismissed = true;
      this.requestUpdate();
      // Focus would otherwise fall to the top of the page.
      this.closest<HTMLElement>("[data-home]")?.focus({ preventScroll: true });
    };
    return html`<div class="row">
      <p class="note grow">${t("storage_evictable")}</p>
      <button class="small" @click=${() => this.attempt(() => exportSession(session))}>${t("save_copy")}</button>
      <button class="small quiet" aria-label=${t("hide_notice")} title=${t("hide_notice")} @click=${dismiss}>${icon("close")}</button>
    </div>${problemText(this.problem)}`;
  }
}

define("locum-eviction-notice", EvictionNotice);
