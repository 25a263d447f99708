/** Announces a run's start, each time that it needs a person, and its outcome. Never its acts. */

import type { Translate } from "../elements/strings/locale.ts";
import type { Tone } from "../elements/tones.ts";
import type { Event } from "../index.ts";
import { announce, liveRegion } from "./live-region.ts";
import { type RunReport, RunReporter } from "./run-report.ts";
import { labelled, reviewTitle, undoText } from "./wording.ts";

const ANSWER_CHARS_READ = 500;
const ACTIONS_READ = 5;

export interface Announcement {
  text: string;
  tone: Tone;
  /** Present if the event is `run_ended`. */
  report?: RunReport;
}

// Several elements may follow one session.
const announced = new WeakSet<Event>();

export class Narrator {
  /** The open runs that are worth a word. A page's own unlabelled reads are not. */
  readonly #notable = new Map<string, string | null>();
  readonly #reporter = new RunReporter();

  constructor() {
    liveRegion();
  }

  /** Returns the announcement for `event`. It reaches the live region only if `live` is true. */
  tell(event: Event, live: boolean, t: Translate): Announcement | undefined {
    const news = this.#news(event, t);
    if (!news || !live) return news;
    if (!announced.has(event)) announce(news.text, t.locale);
    announced.add(event);
    return news;
  }

  #news(event: Event, t: Translate): Announcement | undefined {
    const report = this.#reporter.receive(event);
    switch (event.type) {
      case "run_queued":
        if (event.has_model || event.label) this.#notable.set(event.run, event.label);
        return undefined;
      case "call_decided":
        if (event.rule !== "read" && !this.#notable.has(event.run))
          this.#notable.set(event.run, null);
        return undefined;
      case "run_started":
        if (!this.#notable.has(event.run)) return undefined;
        return { text: labelled(t("working"), this.#notable.get(event.run)), tone: "busy" };
      case "review_opened": {
        const { review } = event;
        const question = review.kind === "question" ? review.message : null;
        return { text: labelled(reviewTitle(review, t), question), tone: "attention" };
      }
      case "run_ended": {
        const { result } = event;
        const isNotable = this.#notable.delete(event.run);
        if (!report || (!isNotable && report.tone === "success")) return undefined;
        const said = (result.error ?? result.text)
          .slice(0, ANSWER_CHARS_READ)
          .replace(/[*`#|]/g, "");
        const text = [report.getHeadline(t), ...report.getLines(t, ACTIONS_READ), said].join(" ");
        return { text: text.trim(), tone: report.tone, report };
      }
      case "run_undone":
        return event.rollback ? undefined : { text: undoText(event.result, t), tone: "neutral" };
      case "storage_changed":
        return event.error
          ? { text: t("storage_failed", { error: event.error }), tone: "loss" }
          : { text: t("storage_works"), tone: "neutral" };
      default:
        return undefined;
    }
  }
}
