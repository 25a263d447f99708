import { type ActorToken, withActor } from "../components/actors.ts";
import type { Act, Live, Manifest, Read } from "../components/manifest.ts";
import { LocumError, messageOf } from "../errors.ts";
import { newId } from "../ids.ts";
import { portable } from "../json.ts";
import { NO_PARAMETERS, Shape } from "../schema.ts";
import type {
  Acted,
  ActOnComponent,
  Outlook,
  Reading,
  Region,
  State,
  Undone,
  UseComponent,
} from "../wire.generated.ts";
import { isThenable, Snapshots } from "./snapshots.ts";
import { countUndone, runsIn, undoRun } from "./undo-run.ts";

type Versions = Record<string, string>;
type Compiled<T> = { member: T; parameters: Shape; result: Shape | undefined };

/** The detail of `locum:act`, which the window gets just before an act. */
export interface ActNotice {
  session: string;
  run: string;
  element: Element | null;
  region: Region;
  /** A presence surface that shows this session sets it. Otherwise the act is refused. */
  shown: boolean;
}

const TRUSTED = "authored-by-user";
const NO_PRESENCE =
  "Nothing was done: the page does not show that an agent is acting. It needs a visible " +
  "<locum-presence> with this session, or <locum-agent>.";

function now<T>(value: Live<T>): T {
  return typeof value === "function" ? (value as () => T)() : value;
}

/** Carries out what the runtime asks of one component. The runtime decides everything else. */
export class PageComponent {
  readonly id: string;
  readonly #manifest: Manifest;
  readonly #reads: Map<string, Compiled<Read>>;
  readonly #acts: Map<string, Compiled<Act>>;
  readonly #snapshots: Snapshots;
  // Part of each version, so that a replacement with the same id and counter never matches.
  readonly #instance = newId("component");

  constructor(manifest: Manifest) {
    this.id = manifest.id;
    this.#manifest = manifest;
    this.#reads = compile(manifest.reads, ["get", "version"]);
    this.#acts = compile(manifest.acts, ["run"]);
    this.#snapshots = new Snapshots(Object.values(manifest.reads ?? {}));
    if (manifest.history) requireFunctions("history", manifest.history, ["actors", "undo"]);
    if (manifest.summary === undefined) throw new Error("it needs a `summary`.");
  }

  /** The manifest without its functions, for the runtime to check. */
  describe(): Record<string, unknown> {
    const { summary, origin, element, history, reads, acts, ...data } = this.#manifest;
    return {
      ...data,
      history: Boolean(history),
      history_groups: Boolean(history?.groups),
      reads: specs(this.#reads),
      acts: specs(this.#acts),
    };
  }

  state(): State {
    const { summary, element } = this.#manifest;
    const shown = element && now(element);
    const box = shown?.getBoundingClientRect();
    return {
      summary: String(sync(now(summary), "summary")),
      origin: this.#origin(),
      focused: shown?.matches(":focus-within") ?? false,
      visible: !box || (box.width > 0 && box.bottom > 0 && box.top < innerHeight),
      unavailable: [...this.#acts]
        .filter(([, { member }]) => !isAvailable(member))
        .map(([name]) => name),
    };
  }

  async read(request: UseComponent): Promise<Reading> {
    const [read, args] = await validated(this.#reads, request);
    // Taken first: if a slow read spans an edit, the older version only causes another read.
    const version = this.versions()[request.name] ?? "";
    const originBefore = this.#origin();
    const outcome = await attempt(read, request.name, () => read.member.get(args));
    return {
      ...outcome,
      version,
      origin: originBefore === TRUSTED ? this.#origin() : originBefore,
    };
  }

  async foresee(request: UseComponent): Promise<Outlook> {
    const [{ member }, args] = await validated(this.#acts, request);
    const known = { origin: this.#origin(), versions: this.versions(), problem: null };
    const nothing = { available: false, arguments: null, risk: null, change: null, region: {} };
    try {
      if (!isAvailable(member)) return { ...known, ...nothing };
      const risk = sync(member.risk?.(args), "risk");
      return {
        ...known,
        available: true,
        arguments: portable(args),
        risk: risk ? (typeof risk === "string" ? risk : "Its arguments are risky.") : null,
        change: portable(sync(member.preview?.(args), "preview")),
        region: sync(member.region?.(args), "region") ?? {},
      };
    } catch (error) {
      return { ...known, ...nothing, problem: messageOf(error) };
    }
  }

  async act(request: ActOnComponent, actor: ActorToken, signal: AbortSignal): Promise<Acted> {
    const [act, args] = await validated(this.#acts, request);
    signal.throwIfAborted();
    this.#requirePresence(request, act.member.region?.(args) ?? {});
    // From here to the act's first await is one task, so no edit can come in between.
    const before = this.versions();
    let after = before;
    let nesting = 0;
    let settled = false;
    const commit = <T>(change: () => T): T => {
      signal.throwIfAborted();
      if (settled) throw new Error("The act has ended. Await the change inside `run`.");
      if (!nesting && !same(after, this.versions())) {
        throw new Error("The component changed during the act. Read it again.");
      }
      nesting++;
      try {
        return withActor(actor, change);
      } finally {
        nesting--;
        after = this.versions();
      }
    };
    const run = async () => {
      const value = commit(() => act.member.run(args, { actor, signal, commit }));
      if (isThenable(value)) return value;
      // A store may apply the change in a microtask. No edit by the user can come before that.
      await Promise.resolve();
      after = this.versions();
      return value;
    };
    const began = same(request.expected, before) && isAvailable(act.member);
    const runId = request.actor.run;
    const countEntries = () => this.runsInHistory().filter((each) => each === runId).length;
    const depth_before = countEntries();
    const undone_before = countUndone(this.#manifest.history, runId);
    const isTracked = began && act.member.effect === "reversible";
    const snapshot = isTracked ? this.#snapshots.take() : undefined;
    if (isTracked) this.#snapshots.setBaseline(runId, depth_before ? undefined : snapshot);
    const outcome = began ? await attempt(act, request.name, run) : { value: null, problem: null };
    settled = true;
    try {
      const origin = outcome.value === null && outcome.problem === null ? TRUSTED : this.#origin();
      const versionChanged = !same(before, this.versions());
      const has_snapshot = snapshot !== undefined;
      const contentChanged = has_snapshot && snapshot !== this.#snapshots.take();
      // The reads do not show this change.
      if (isTracked && versionChanged && !contentChanged) this.#snapshots.invalidateBaseline(runId);
      const changed = versionChanged || contentChanged;
      const counts = { depth_before, depth: countEntries(), undone_before };
      return { ...outcome, ...counts, began, origin, before, after, changed, has_snapshot };
    } catch (error) {
      // Never `invalid`, which would say that the act did not run.
      throw new LocumError("failed", messageOf(error));
    }
  }

  async undo(run: string): Promise<Undone> {
    const outcome = await undoRun(this.#manifest.history, run);
    return { ...outcome, restored: !outcome.left.length && this.#snapshots.isRestored(run) };
  }

  /** For each entry of the history, the run that made it. A broken history has none. */
  runsInHistory(): (string | undefined)[] {
    try {
      return runsIn(this.#manifest.history);
    } catch (error) {
      reportError(error);
      return [];
    }
  }

  /** A client with no document is headless, and has nobody to show it to. */
  #requirePresence({ session, actor: { run } }: ActOnComponent, region: Region): void {
    if (!globalThis.document) return;
    const element = now(this.#manifest.element ?? null);
    const detail: ActNotice = { session, run, element, region, shown: false };
    dispatchEvent(new CustomEvent("locum:act", { detail }));
    if (!detail.shown) throw new LocumError("not-found", NO_PRESENCE);
  }

  #origin(): Reading["origin"] {
    const origin = now(this.#manifest.origin ?? TRUSTED);
    // Whatever is misspelt or missing is not taken for the user's own.
    return [TRUSTED, "imported", "other-participant"].includes(origin) ? origin : "third-party";
  }

  versions(): Versions {
    const entries = [...this.#reads].map(([name, { member }]) => [
      name,
      `${this.#instance}:${JSON.stringify(portable(versionOf(name, member)))}`,
    ]);
    return Object.fromEntries(entries);
  }
}

function isAvailable(act: Act): boolean {
  return !act.available || Boolean(sync(act.available(), "available"));
}

/** A promise is truthy and never changes, so it would silently switch a guard off. */
function sync<T>(value: T, name: string): T {
  if (isThenable(value)) throw new Error(`\`${name}\` must not be async.`);
  return value;
}

function versionOf(name: string, read: Read): unknown {
  const version = sync(read.version(), "version");
  if (version === undefined) throw new Error(`The \`version\` of ${name} gave undefined.`);
  return version;
}

function same(first: Versions, second: Versions): boolean {
  return Object.keys(second).every((read) => first[read] === second[read]);
}

function requireFunctions(name: string, owner: object, required: string[]): void {
  const missing = required.find((key) => typeof Reflect.get(owner, key) !== "function");
  if (missing) throw new Error(`${name} needs a \`${missing}\` function.`);
}

function compile<T extends Read | Act>(
  members: Record<string, T> = {},
  required: string[],
): Map<string, Compiled<T>> {
  return new Map(
    Object.entries(members).map(([name, member]) => {
      requireFunctions(name, member, required);
      const result = member.result && new Shape(member.result);
      return [name, { member, parameters: new Shape(member.parameters ?? NO_PARAMETERS), result }];
    }),
  );
}

function specs(members: Map<string, Compiled<Read | Act>>): Record<string, unknown> {
  const entries = [...members].map(([name, { member, parameters, result }]) => {
    const { get, version, run, available, risk, preview, region, maxBytes, keepsPartial, ...data } =
      member as Read & Act;
    const spec = {
      parameters: parameters.json,
      result: result?.json,
      max_bytes: maxBytes,
      keeps_partial: keepsPartial,
    };
    return [name, { ...data, ...spec }];
  });
  return Object.fromEntries(entries);
}

async function validated<T>(
  members: Map<string, Compiled<T>>,
  request: UseComponent,
): Promise<[Compiled<T>, unknown]> {
  const compiled = members.get(request.name);
  if (!compiled) throw new LocumError("invalid", `The component has no ${request.name}.`);
  return [
    compiled,
    await compiled.parameters.validate(request.arguments, `arguments for ${request.name}`),
  ];
}

/** Calls the action before its first await. */
async function attempt(
  { result }: Compiled<unknown>,
  name: string,
  action: () => unknown,
): Promise<{ value: unknown; problem: string | null }> {
  try {
    const value = portable(await action());
    const valid = result ? await result.validate(value, `result of ${name}, which did run`) : value;
    return { value: portable(valid), problem: null };
  } catch (error) {
    return { value: null, problem: messageOf(error) };
  }
}
