import type { ChangePermission, PermissionList, Source } from "../wire.generated.ts";
import type { Link } from "./link.ts";

/** What the user lowers, denies, trusts or grants in one session. Each change is logged. */
export class Permissions {
  readonly #link: Link;
  readonly #session: string;

  /** @internal */
  constructor(link: Link, session: string) {
    this.#link = link;
    this.#session = session;
  }

  list(): Promise<PermissionList> {
    return this.#link.request("session.permissions", { session: this.#session });
  }

  /** Sets the user's ceiling, below the app's. Lowering it revokes all grants. */
  setAutonomy(level: "suggest" | "review" | "auto"): Promise<void> {
    return this.#change("autonomy", level);
  }

  /** Refuses a tool, or everything on a component, for the rest of the session. */
  deny(name: string): Promise<void> {
    return this.#change("deny", name);
  }

  /**
   * Trusts the content that one of `review.sources` stands for, or, given a source's name, its
   * content that is in the session now. With `permanent`, its future content is trusted too.
   */
  async trust(source: Source | string, { permanent = false } = {}): Promise<void> {
    const { name, digest = "" } = typeof source === "string" ? { name: source } : source;
    const session = this.#session;
    await this.#link.request("session.trust", { session, source: name, digest, permanent });
  }

  /** Treats all content of the source with this name as untrusted again. */
  revokeTrust(source: string): Promise<void> {
    return this.#change("revoke-trust", source);
  }

  revokeGrant(id: string): Promise<void> {
    return this.#change("revoke-grant", id);
  }

  revokeGrants(): Promise<void> {
    return this.#change("revoke", "");
  }

  async #change(change: ChangePermission["change"], subject: string): Promise<void> {
    await this.#link.request("session.permit", { session: this.#session, change, subject });
  }
}
