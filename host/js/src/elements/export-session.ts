import type { Session } from "../index.ts";
import { saveFile } from "./values.ts";

export async function exportSession(session: Session): Promise<void> {
  saveFile(await session.export(), `${session.id}.jsonl`);
}
