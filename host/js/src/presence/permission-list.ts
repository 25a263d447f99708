/** The session's trusted sources and grants, each with a button that revokes it. */

import { html, nothing, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";
import type { Translate } from "../elements/strings/locale.ts";
import type { Session } from "../index.ts";
import { type FileNames, getSourceName } from "./display-names.ts";
import { announce } from "./live-region.ts";
import { ignoreRepeatedActivation } from "./repeated-activation.ts";

type Listing = Awaited<ReturnType<Session["permissions"]["list"]>>;

interface Row {
  key: string;
  text: string;
  revoke(): Promise<void>;
}

interface Host {
  fileNames: FileNames;
  /** Runs `action`, displays its error if it has one, and renders again. */
  attempt(action: () => unknown): Promise<boolean>;
  requestUpdate(): void;
}

export class PermissionList {
  readonly #session: Session;
  readonly #host: Host;
  #listing: Listing | undefined;
  #expiryTimer: ReturnType<typeof setTimeout> | undefined;
  #disposed = false;

  constructor(session: Session, host: Host) {
    this.#session = session;
    this.#host = host;
  }

  async reload(): Promise<void> {
    // The request fails only if the session has ended, which is reported elsewhere.
    const listing = await this.#session.permissions.list().catch(() => undefined);
    if (this.#disposed) return;
    this.#listing = listing;
    clearTimeout(this.#expiryTimer);
    // An expiry is not logged. The minimum delay allows for a runtime whose clock is behind.
    const expiries = listing?.grants.map(({ expires_at }) => expires_at * 1000 - Date.now()) ?? [];
    if (expiries.length)
      this.#expiryTimer = setTimeout(() => this.reload(), Math.max(1000, Math.min(...expiries)));
    this.#host.requestUpdate();
  }

  dispose(): void {
    this.#disposed = true;
    this.#listing = undefined;
    clearTimeout(this.#expiryTimer);
  }

  render(t: Translate): unknown {
    const rows = this.#getRows(t);
    if (!rows.length) return nothing;
    return html`<details class="notes permissions" @click=${ignoreRepeatedActivation} @keydown=${ignoreRepeatedActivation}>
      <summary class="note">${t("permissions", { count: rows.length })}</summary>
      ${repeat(
        rows,
        ({ key }) => key,
        (row) => this.#renderRow(row, t),
      )}
    </details>`;
  }

  #renderRow({ text, revoke }: Row, t: Translate): TemplateResult {
    const onClick = async () => {
      if (await this.#host.attempt(revoke)) announce(t("revoked", { name: text }), t.locale);
    };
    return html`<div class="row">
      <span class="grow note">${text}</span>
      <button class="small" aria-label=${t("revoke_permission", { name: text })} @click=${onClick}>${t("revoke")}</button>
    </div>`;
  }

  #getRows(t: Translate): Row[] {
    const { permissions } = this.#session;
    const { trusted = [], grants = [] } = this.#listing ?? {};
    const getName = (source: string) => getSourceName(source, this.#host.fileNames, t);
    return [
      ...trusted.map(({ source, permanent }) => ({
        key: `trust ${source}`,
        text: t(permanent ? "trusted_source" : "trusted_content", { source: getName(source) }),
        revoke: () => permissions.revokeTrust(source),
      })),
      ...grants.map(({ id, scope, subject, expires_at }) => ({
        key: `grant ${id}`,
        text: t(`granted_${scope}`, {
          name: getName(subject),
          time: new Date(expires_at * 1000).toLocaleTimeString(t.locale, { timeStyle: "short" }),
        }),
        revoke: () => permissions.revokeGrant(id),
      })),
    ];
  }
}
