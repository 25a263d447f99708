import { actorOf } from "../components/actors.ts";
import type { History } from "../components/manifest.ts";
import { messageOf } from "../errors.ts";
import type { Undone } from "../wire.generated.ts";

const SETTLE_MS = 1000;
const POLL_MS = 10;

export function runsIn(history: History | undefined): (string | undefined)[] {
  return (history?.actors() ?? []).map(getRun);
}

/** The indexes of a run's entries. */
function findEntries(history: History | undefined, run: string): number[] {
  return runsIn(history).flatMap((each, index) => (each === run ? [index] : []));
}

export function countUndone(history: History | undefined, run: string): number {
  return (history?.undone?.() ?? []).filter((token) => getRun(token) === run).length;
}

function getRun(token: unknown): string | undefined {
  const actor = actorOf(token);
  return actor.kind === "agent" ? actor.run : undefined;
}

/** Newest first. The history decides whether an entry can be undone out of order. */
export async function undoRun(
  history: History | undefined,
  run: string,
): Promise<Omit<Undone, "restored">> {
  const undone_before = countUndone(history, run);
  const count = () => findEntries(history, run).length;
  const found = count();
  const left: number[] = [];
  let problem = null;
  for (let position = found; history && position > 0; ) {
    const indexes = findEntries(history, run);
    const index = indexes[position - 1] as number;
    let refused = true;
    try {
      const isNewest = index === history.actors().length - 1;
      refused = isNewest ? (await history.undo()) === false : !(await history.undoAt?.(index));
    } catch (error) {
      problem = `The undo failed: ${messageOf(error)}`;
    }
    // Undoing again before the history shows the last one could take the user's edit instead.
    const deadline = Date.now() + SETTLE_MS;
    while (!refused && count() >= indexes.length && Date.now() < deadline)
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (count() < indexes.length) {
      position -= indexes.length - count();
      continue;
    }
    left.push(--position);
    if (!refused) {
      problem = "The undo failed: the history did not take the entry back.";
      while (position > 0) left.push(--position);
    }
  }
  return { found, left, undone_before, undone_after: countUndone(history, run), problem };
}
