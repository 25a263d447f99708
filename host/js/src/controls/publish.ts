/**
 * Publishes the controls and cells of a page's own store, as a component. It only reports and
 * writes: Python checks the values, waits, and decides what is a result.
 */

import { actorOf, currentActor, USER } from "../components/actors.ts";
import type { ActContext, History, Manifest } from "../components/manifest.ts";
import { register } from "../components/registry.ts";
import { messageOf } from "../errors.ts";
import type { CellState, ControlSpec, PanelNews } from "../wire.generated.ts";

type Values = Record<string, unknown>;
type PanelState = Omit<PanelNews, "instance" | "specs">;

export interface PageControl extends ControlSpec {
  get(): unknown;
}

export interface PageCell {
  description?: string;
  /** The controls that it depends on, also by way of other cells. */
  inputs: string[];
  /** The store's latest evaluation, whichever inputs that was for. */
  get(): {
    state: CellState["state"];
    /** The values that this evaluation was started with. */
    inputs: Values;
    value?: unknown;
    error?: unknown;
    progress?: { fraction?: number; message?: string };
    last_good?: CellState["last_good"];
  };
}

export interface PanelManifest extends Pick<Manifest, "id" | "element" | "origin" | "parent"> {
  label?: string;
  summary?: string;
  controls: Record<string, PageControl>;
  cells?: Record<string, PageCell>;
  /** Writes these controls, so that `get` shows them when it returns. An undo has no actor. */
  set(values: Values, context: { actor: ActContext["actor"] | undefined }): void;
  /** Calls the listener after each change of a control or a cell. Returns a function to stop. */
  subscribe(listener: () => void): () => void;
  /** The store's own undo history, if it records these writes. */
  history?: History;
}

const WRITES_KEPT = 1000;
// Python has checked the arguments, so no validator is loaded.
const CHECKED_ALREADY = {
  "~standard": {
    vendor: "locum",
    validate: (value: unknown) => ({ value }),
    jsonSchema: { input: () => ({ type: "object" }), output: () => ({ type: "object" }) },
  },
};

/** Like `register`: with no runtime it does nothing. Returns a function that withdraws the panel. */
export function registerPanel(manifest: PanelManifest): () => void {
  const { controls, cells = {}, set, subscribe, summary = "", history, ...common } = manifest;
  const store = new WatchedStore(manifest);
  const withdraw = register({
    label: manifest.id,
    ...common,
    ...{ panel: { controls: mapped(controls, inert), cells: mapped(cells, inert) } },
    type: manifest.id,
    tier: "reversible",
    summary: () => `${summary} ${JSON.stringify(store.state([]).controls)}`,
    history: history ?? store,
    reads: {
      read: {
        description: "Give the controls, and these cells.",
        parameters: CHECKED_ALREADY,
        get: ({ cells, after }) => store.look(cells, after),
        version: () => store.state([]).changed_at,
      },
    },
    acts: {
      set: {
        description: "Write controls.",
        parameters: CHECKED_ALREADY,
        effect: "reversible",
        preview: ({ values }) =>
          mapped(values, (to, name) => ({ from: controls[name]?.get(), to })),
        region: ({ values }) => {
          const [part, ...others] = Object.keys(values);
          return part && !others.length ? { part } : {};
        },
        run: ({ values, cells }, { actor }) => ({
          before: store.write(values, actor),
          state: store.state(cells),
        }),
      },
    },
  });
  return () => {
    withdraw();
    store.close();
  };
}

/** Counts a store's changes, and keeps an undo history for one that has none. */
class WatchedStore implements History {
  readonly #manifest: PanelManifest;
  readonly #unsubscribe: () => void;
  readonly #writes: { actor: unknown; before: Values }[] = [];
  #values: Values;
  #changedAt: Record<string, number>;
  #revision = 0;
  #waiting: (() => void)[] = [];
  #undoing = false;
  #closed = false;

  constructor(manifest: PanelManifest) {
    this.#manifest = manifest;
    this.#values = mapped(manifest.controls, (control) => control.get());
    this.#changedAt = mapped(manifest.controls, () => 0);
    this.#unsubscribe = manifest.subscribe(() => {
      this.#notice();
      this.#advance();
    });
  }

  state(names: string[]): PanelState {
    this.#notice();
    const cells = names.map((name) => [name, reportOf(name, this.#manifest.cells?.[name])]);
    return {
      revision: this.#revision,
      controls: this.#values,
      changed_at: this.#changedAt,
      cells: Object.fromEntries(cells),
    };
  }

  async look(cells: string[], after: number | null): Promise<PanelState> {
    if (after === this.#revision) await new Promise<void>((wake) => this.#waiting.push(wake));
    if (this.#closed) throw new Error("The panel is no longer on the page.");
    return this.state(cells);
  }

  /** Returns the values from before. */
  write(values: Values, actor?: ActContext["actor"]): Values {
    const before = this.#values;
    const changes = Object.entries(values).filter(([name, value]) => before[name] !== value);
    try {
      if (changes.length) this.#manifest.set(Object.fromEntries(changes), { actor });
    } finally {
      this.#notice();
    }
    return before;
  }

  actors(): unknown[] {
    this.#notice();
    return this.#writes.map(({ actor }) => actor);
  }

  undo(): boolean {
    return this.undoAt(this.#writes.length - 1);
  }

  undoAt(index: number): boolean {
    const [write, ...later] = this.#writes.slice(index);
    const movedSince = (name: string) => later.some(({ before }) => Object.hasOwn(before, name));
    if (!write || Object.keys(write.before).some(movedSince)) return false;
    this.#undoing = true;
    try {
      this.write(write.before);
    } finally {
      this.#undoing = false;
    }
    const refused = Object.keys(write.before).find(
      (name) => !Object.is(this.#values[name], write.before[name]),
    );
    if (refused) throw new Error(`\`set\` did not restore the control ${refused}.`);
    this.#writes.splice(index, 1);
    return true;
  }

  close(): void {
    this.#closed = true;
    this.#unsubscribe();
    this.#advance();
  }

  #notice(): void {
    const now = mapped(this.#manifest.controls, (control) => control.get());
    const moved = Object.entries(this.#values).filter(([name, was]) => !Object.is(was, now[name]));
    if (!moved.length) return;
    const before = Object.fromEntries(moved);
    this.#advance();
    this.#values = now;
    this.#changedAt = { ...this.#changedAt, ...mapped(before, () => this.#revision) };
    if (!this.#undoing) this.#record(currentActor(), before);
  }

  #record(actor: unknown, before: Values): void {
    const last = this.#writes.at(-1);
    // A drag is one entry, and so never pushes the agent's out.
    if (last && actorOf(actor) === USER && actorOf(last.actor) === USER)
      last.before = { ...before, ...last.before };
    else if (this.#writes.push({ actor, before }) > WRITES_KEPT) this.#writes.shift();
  }

  #advance(): void {
    this.#revision++;
    for (const wake of this.#waiting.splice(0)) wake();
  }
}

function reportOf(name: string, cell: PageCell | undefined): CellState {
  const { state, inputs, value, error, progress, last_good } = cell?.get() ?? {};
  const tagged = inputs && cell?.inputs.every((control) => control in inputs);
  if (!tagged || !state || !["running", "ready", "failed"].includes(state)) {
    throw new Error(`The cell ${name} must give its \`state\`, and the \`inputs\` that it is for.`);
  }
  if (state === "ready") return { state, inputs, value };
  const unfinished = { state, inputs, ...(last_good && { last_good }) };
  if (state === "failed") return { ...unfinished, error: messageOf(error ?? "It failed.") };
  return {
    ...unfinished,
    ...(progress && { progress: { fraction: null, message: "", ...progress } }),
  };
}

function inert({ get: _, ...data }: PageControl | PageCell): Values {
  return data;
}

function mapped<T, U>(record: Record<string, T>, change: (each: T, name: string) => U) {
  const entries = Object.entries(record).map(([name, each]) => [name, change(each, name)] as const);
  return Object.fromEntries(entries);
}
