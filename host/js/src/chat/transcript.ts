/** Folds a session's events into what a chat shows. */

import type { EventOf, State } from "../elements/tones.ts";
import type { Event, FileRef, Message, RunResult, UndoResult } from "../index.ts";

export interface UserInput {
  text: string;
  files: FileRef[];
}

export interface Said extends UserInput {
  kind: "user";
}

/** A run that was stopped in the queue, with its prompt and its steering messages. */
export interface Unsent {
  kind: "unsent";
  run: string;
  messages: UserInput[];
  resumed?: boolean;
}

export interface Answer {
  kind: "answer";
  text: string;
  reasoning: string;
}

export interface Call {
  kind: "call";
  tool: string;
  arguments: string;
  state: State;
  /** Its progress, and then its result. */
  text: string;
  files: FileRef[];
}

export interface Ending {
  kind: "ending";
  run: string;
  result: RunResult;
  /** A replayed run may be from before a reload, and past undoing or resuming. */
  live: boolean;
  undone?: UndoResult;
  resumed?: boolean;
}

export type Entry =
  Said | Unsent | Answer | Call | Ending | { kind: "retry"; error: string } | { kind: "compacted" };

export class Transcript {
  readonly entries: Entry[] = [];
  storageError: string | null = null;
  /** The open runs that have a model, each with the messages that the model has not received. */
  readonly #runs = new Map<string, { prompt: UserInput | undefined; steering: UserInput[] }>();
  readonly #unsent = new Map<string, Unsent>();
  readonly #calls = new Map<string, Call>();
  readonly #endings = new Map<string, Ending>();
  #answer: Answer | undefined;

  getPendingPrompt(run: string): UserInput | undefined {
    return this.#runs.get(run)?.prompt;
  }

  getPendingSteering(run: string): UserInput[] {
    return this.#runs.get(run)?.steering ?? [];
  }

  apply(event: Event, live: boolean): void {
    if (event.type === "history_seeded") {
      for (const message of event.messages) this.#seed(message);
    } else if (event.type === "run_queued") {
      const prompt = event.prompt === null ? undefined : { text: event.prompt, files: event.files };
      if (event.has_model) this.#runs.set(event.run, { prompt, steering: [] });
      const continues = event.continues ?? "";
      const continued = this.#unsent.get(continues) ?? this.#endings.get(continues);
      if (continued) continued.resumed = true;
    } else if (event.type === "run_undone") {
      const ending = this.#endings.get(event.run);
      if (ending) ending.undone = event.result;
    } else if (event.type === "storage_changed") {
      this.storageError = event.error;
    } else if ("run" in event && this.#runs.has(event.run)) {
      if (event.type === "run_ended") this.#end(event, live);
      else this.#applyInRun(event);
    }
  }

  #applyInRun(event: Event): void {
    switch (event.type) {
      case "text_delta":
        this.#streaming().text += event.text;
        break;
      case "reasoning_delta":
        this.#streaming().reasoning += event.text;
        break;
      case "response_ended":
        if (event.stop === "failed" && this.#answer)
          this.entries.splice(this.entries.lastIndexOf(this.#answer), 1);
        this.#answer = undefined;
        break;
      case "steering_queued":
        this.getPendingSteering(event.run).push(event);
        break;
      case "message_added": {
        const pending = this.#runs.get(event.run);
        if (!pending || event.message.role !== "user") break;
        if (!pending.prompt) pending.steering.shift();
        pending.prompt = undefined;
        this.#seed(event.message);
        break;
      }
      case "retry_scheduled":
        this.entries.push({ kind: "retry", error: event.error });
        break;
      case "compacted":
        this.entries.push({ kind: "compacted" });
        break;
      case "call_accepted":
        this.#addCall(event.call, event.tool, event.arguments);
        break;
      case "call_decided":
        if (event.rule === "sub-agent-acts") break; // Its call is running already.
        this.#updateCall(event.call, { state: event.verdict === "review" ? "review" : "queued" });
        break;
      case "call_started":
        this.#updateCall(event.call, { state: "running" });
        break;
      case "call_progress":
        this.#updateCall(event.call, { text: event.progress.message });
        break;
      case "call_ended":
        this.#updateCall(event.call, { state: event.status, text: event.text, files: event.files });
        this.#calls.delete(event.call);
    }
  }

  #end({ run, result }: EventOf<"run_ended">, live: boolean): void {
    const [prompt, steering] = [this.getPendingPrompt(run), this.getPendingSteering(run)];
    this.#runs.delete(run);
    if (prompt && !result.error) {
      if (result.reason === "withdrawn") return;
      const unsent: Unsent = { kind: "unsent", run, messages: [prompt, ...steering] };
      this.#unsent.set(run, unsent);
      this.entries.push(unsent);
      return;
    }
    this.#answer = undefined;
    if (result.outcome === "completed" && !result.undoable) return;
    const ending: Ending = { kind: "ending", run, result, live };
    this.#endings.set(run, ending);
    this.entries.push(ending);
  }

  #seed(message: Message): void {
    if (message.role === "user") {
      this.entries.push({ kind: "user", text: message.text, files: message.files });
    } else if (message.role === "assistant") {
      const { text, reasoning } = message;
      if (text || reasoning) this.entries.push({ kind: "answer", text, reasoning });
      for (const call of message.calls) this.#addCall(call.id, call.name, call.arguments);
    } else if (message.role === "tool") {
      const { call, text, files, is_error } = message;
      this.#updateCall(call, { state: is_error ? "failed" : "succeeded", text, files });
    }
  }

  #streaming(): Answer {
    if (!this.#answer) {
      this.#answer = { kind: "answer", text: "", reasoning: "" };
      this.entries.push(this.#answer);
    }
    return this.#answer;
  }

  #addCall(id: string, tool: string, given: string): void {
    const call: Call = {
      kind: "call",
      tool,
      arguments: given,
      state: "queued",
      text: "",
      files: [],
    };
    this.#calls.set(id, call);
    this.entries.push(call);
  }

  #updateCall(id: string, change: Partial<Call>): void {
    Object.assign(this.#calls.get(id) ?? {}, change);
  }
}
