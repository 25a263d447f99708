import type { Schema } from "../schema.ts";
import type { Reading, Region } from "../wire.generated.ts";
import type { ActorToken } from "./actors.ts";

// biome-ignore lint/suspicious/noExplicitAny: the schema, not the compiler, checks the arguments.
type Args = any;
type Origin = Reading["origin"];
export type Live<T> = T | (() => T);

interface Member {
  description: string;
  parameters?: Schema;
  result?: Schema;
  /** The most bytes of JSON that the arguments may take. 65,536 by default. */
  maxBytes?: number;
  autonomy?: "suggest" | "review" | "auto";
  traits?: {
    cost?: "free" | "cheap" | "costly";
    latency?: "instant" | "fast" | "slow";
    stability?: "stable" | "volatile";
    staleness?: "live" | "cached";
  };
}

export interface Read extends Member {
  get(args: Args): unknown;
  /** Any JSON value that changes whenever `get` would give something else. */
  version(): unknown;
}

export interface ActContext {
  actor: ActorToken;
  signal: AbortSignal;
  /** For a change after an `await`: checks the versions again, and makes it as this actor. */
  commit<T>(change: () => T): T;
}

export interface Act extends Member {
  effect: "reversible" | "irreversible";
  run(args: Args, context: ActContext): unknown;
  available?(): boolean;
  /** A reason, or true, raises this one call to review. */
  risk?(args: Args): string | boolean | null | undefined;
  /** The concrete change as a JSON value, for a review to show. It must change nothing. */
  preview?(args: Args): unknown;
  region?(args: Args): Region;
  /** If the run fails after this act, it is not rolled back. */
  keepsPartial?: boolean;
}

/** The component's own undo history. */
export interface History {
  /** The token that each entry was made with, oldest first. */
  actors(): readonly unknown[];
  /** The token of each entry that has been undone, such as those of a redo stack. */
  undone?(): readonly unknown[];
  /** Undoes the newest entry, or returns false if it cannot. */
  undo(): unknown;
  /** Undoes an older entry and keeps those after it, or returns false if it cannot. */
  undoAt?(index: number): boolean | Promise<boolean>;
  /** It merges changes that follow each other and have the same token into one entry. */
  groups?: boolean;
}

export interface Manifest {
  id: string;
  type: string;
  label: string;
  summary: Live<string>;
  tier: "reads-only" | "reversible" | "full";
  parent?: string;
  sensitive?: boolean;
  /** Where its content came from. A function is asked at each read. */
  origin?: Live<Origin>;
  /** Tells whether it is focused or visible. */
  element?: Live<Element | null>;
  reads?: Record<string, Read>;
  acts?: Record<string, Act>;
  history?: History;
}
