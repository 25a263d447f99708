/** Folds the log's events into what each run did and did not apply. */

import type { Translate } from "../elements/strings/locale.ts";
import { type EventOf, TONES, type Tone } from "../elements/tones.ts";
import { asText, oneLine, unambiguous } from "../elements/values.ts";
import type { Event, Review, ReviewItem, RunResult } from "../index.ts";
import { getToolName } from "./display-names.ts";
import { getRequestTitle } from "./item-views.ts";
import { outcomeText } from "./wording.ts";

type CallStatus = EventOf<"call_ended">["status"];
/** `interrupted` and `incomplete` actions had started, so they may be partly applied. */
type ActionStatus = Exclude<CallStatus, "abandoned"> | "denied" | "interrupted" | "incomplete";

interface Action {
  tool: string;
  /** JSON text. */
  arguments: string;
  item?: ReviewItem;
  /** The preview of a proposal. */
  change?: unknown;
  isRequest?: boolean;
  denied?: boolean;
  /** Set by `call_started`. */
  changes?: boolean;
  status?: ActionStatus;
}

interface RunState {
  /** By call id. An item that has no call in this log is keyed by the item itself. */
  actions: Map<string | ReviewItem, Action>;
  reviews: Map<string, Review>;
  rolledBack: boolean;
}

/** The text of the app's `renderChange`, for each item that a presence has shown. */
export const itemLabels = new WeakMap<ReviewItem, string>();

export class RunReport {
  readonly #result: RunResult;
  readonly #applied: Action[];
  readonly #unapplied: Action[];

  constructor(result: RunResult, actions: Action[], rolledBack: boolean) {
    this.#result = result;
    // After a rollback, `result.remaining` says what is applied.
    this.#applied = rolledBack ? [] : actions.filter(({ status }) => status === "succeeded");
    this.#unapplied = rolledBack ? [] : removeRetried(actions);
  }

  get hasUnapplied(): boolean {
    return this.#unapplied.length > 0;
  }

  get tone(): Tone {
    const tone = TONES[this.#result.outcome];
    return tone === "success" && this.hasUnapplied ? "neutral" : tone;
  }

  getHeadline(t: Translate): string {
    const { outcome, reason, remaining } = this.#result;
    if (!this.hasUnapplied || remaining.length || !["completed", "partial"].includes(outcome))
      return outcomeText(this.#result, t);
    const count = this.#applied.length;
    const headline = count
      ? t("applied_some", { count, total: count + this.#unapplied.length })
      : t(this.#unapplied.some(mayBeApplied) ? "none_succeeded" : "applied_none");
    return `${headline} ${t.maybe(`reason_${reason}`) ?? ""}`.trim();
  }

  /** One line for each action, with the unapplied ones first. Empty if all were applied. */
  getLines(t: Translate, maxCount: number): string[] {
    const actions = this.hasUnapplied ? [...this.#unapplied, ...this.#applied] : [];
    const lines = actions.slice(0, maxCount).map((action) => {
      const { status = "skipped" } = action;
      const key = status === "proposed" ? "proposal" : (`action_${status}` as const);
      return t(key, { name: describeAction(action, t) });
    });
    const count = actions.length - lines.length;
    return count ? [...lines, t("and_more", { count })] : lines;
  }
}

export class RunReporter {
  readonly #runs = new Map<string, RunState>();
  /** A call that ends before its policy decision does not say whether it is a read. */
  readonly #readTools = new Set<string>();

  /** Returns the run's report if `event` is `run_ended`. */
  receive(event: Event): RunReport | undefined {
    if (event.type === "run_queued")
      this.#runs.set(event.run, { actions: new Map(), reviews: new Map(), rolledBack: false });
    const run = "run" in event ? this.#runs.get(event.run) : undefined;
    if (event.type === "run_ended") {
      this.#runs.delete(event.run);
      for (const { call, change } of event.result.proposals)
        Object.assign(run?.actions.get(call) ?? {}, { change });
      const actions = [...(run?.actions.values() ?? [])].filter((each) => this.#isReported(each));
      return new RunReport(event.result, actions, run?.rolledBack ?? false);
    }
    if (run) this.#update(run, event);
    return undefined;
  }

  #update(run: RunState, event: Event): void {
    const action = "call" in event ? run.actions.get(event.call) : undefined;
    if (event.type === "call_accepted") {
      run.actions.set(event.call, { tool: event.tool, arguments: event.arguments });
    } else if (event.type === "call_decided" && action) {
      if (event.rule === "read") this.#readTools.add(action.tool);
      if (event.rule === "sub-agent-acts") action.changes = true;
      action.denied = event.verdict === "deny";
    } else if (event.type === "call_started" && action) {
      action.changes = event.changes;
    } else if ((event.type === "call_ended" || event.type === "call_ended_late") && action) {
      action.status = getStatus(action, event.status);
    } else if (event.type === "review_opened") {
      run.reviews.set(event.review.id, event.review);
    } else if (event.type === "review_closed") {
      recordReview(run, event);
    } else if (event.type === "run_undone") {
      run.rolledBack = true;
    }
  }

  /** A read applies nothing, so it is reported only if the policy or a person blocked it. */
  #isReported({ tool, changes, status }: Action): boolean {
    if (status === "refused" || status === "denied" || status === "proposed") return true;
    return changes ?? !this.#readTools.has(tool);
  }
}

function getStatus({ changes, denied }: Action, status: CallStatus): ActionStatus {
  if (status === "abandoned") return "interrupted";
  if (status === "failed" && changes) return "incomplete";
  // A call that had started was refused because its permission was withdrawn.
  return status === "refused" && (denied || changes) ? "denied" : status;
}

/** Plan steps, requests and a sub-agent's calls have no call event of their own if rejected. */
function recordReview(run: RunState, { review: id, approved }: EventOf<"review_closed">): void {
  const review = run.reviews.get(id);
  for (const item of review?.items ?? []) {
    const action = run.actions.get(item.id);
    if (action?.tool === item.tool && !action.status) {
      action.item = item;
    } else if (!approved.includes(item.id)) {
      run.actions.set(item, {
        tool: item.tool,
        arguments: asText(item.arguments),
        item,
        isRequest: review?.kind === "fetch",
        status: "refused",
      });
    }
  }
}

/** The actions that did not succeed, except those that a later identical call applied. */
function removeRetried(actions: Action[]): Action[] {
  const succeededLater = new Set<string>();
  const unapplied = actions.toReversed().filter((action) => {
    const key = `${action.tool} ${action.arguments}`;
    if (action.status === "succeeded") succeededLater.add(key);
    return action.status !== "succeeded" && (mayBeApplied(action) || !succeededLater.has(key));
  });
  return unapplied.reverse();
}

function mayBeApplied({ status }: Action): boolean {
  return status === "incomplete" || status === "interrupted";
}

function describeAction(action: Action, t: Translate): string {
  const { tool, arguments: given, item, change, isRequest } = action;
  const label = item && (isRequest ? getRequestTitle(item, t) : itemLabels.get(item));
  if (label) return unambiguous(oneLine(label));
  const values = change ? formatValues(change) : formatArguments(given);
  const name = oneLine(getToolName(tool, item?.component));
  return unambiguous(values ? `${name} (${oneLine(values)})` : name);
}

/** The arguments of an `invalid` call may not be JSON. */
function formatArguments(json: string): string {
  try {
    return formatValues(JSON.parse(json));
  } catch {
    return "";
  }
}

function formatValues(value: unknown): string {
  return (value && typeof value === "object" ? Object.values(value) : [value])
    .map(asText)
    .join(", ");
}
