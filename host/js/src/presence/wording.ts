import type { Translate } from "../elements/strings/locale.ts";
import { oneLine, unambiguous } from "../elements/values.ts";
import type { Remaining, Review, RunResult, UndoResult } from "../index.ts";

const REMAINING_LISTED = 10;

export function outcomeText({ outcome, reason }: RunResult, t: Translate): string {
  return `${t(`outcome_${outcome}`)} ${t.maybe(`reason_${reason}`) ?? ""}`.trim();
}

export function undoText({ outcome }: UndoResult, t: Translate): string {
  return t(outcome === "undone" ? "undone" : "partly_undone");
}

export function reviewTitle({ kind, items }: Review, t: Translate): string {
  return t(`review_${kind}`, { count: items.length });
}

export function labelled(text: string, label: string | null | undefined): string {
  return label ? `${text}: ${oneLine(label)}` : text;
}

export function remainingLines(remaining: Remaining[], t: Translate): string[] {
  const lines = remaining.slice(0, REMAINING_LISTED).map((each) => formatRemaining(each, t));
  const count = remaining.length - lines.length;
  return count ? [...lines, t("and_more", { count })] : lines;
}

function formatRemaining(remaining: Remaining, t: Translate): string {
  const { label, summary, tool, component, reason, why, uncertain } = remaining;
  const name = [label, summary].filter(Boolean).join(": ") || (tool ?? `${component}`);
  return t(uncertain ? "maybe_applied" : "still_applied", {
    name: unambiguous(name),
    why: t.maybe(`remaining_${reason}`) ?? why,
  });
}
