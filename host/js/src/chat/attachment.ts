/** A file in the message box, and the encoding that the runtime reads it with. */

import type { FileRef, Session } from "../index.ts";

const PREVIEW_BYTES = 2 ** 16;

export class Attachment {
  readonly file: File;
  /** The visitor's choice, in place of the detected encoding. */
  readonly override: string | undefined;
  /** As the runtime reports it. It is undefined if the file is binary or invalid in `override`. */
  encoding: string | undefined;
  /** The first line with a non-ASCII character, where a wrong encoding shows. */
  preview = "";
  state: "new" | "inspecting" | "inspected" = "new";
  #inspection: Promise<void> | undefined;

  constructor(file: File, override?: string) {
    this.file = file;
    this.override = override;
  }

  /** Sets `encoding` and `preview`. */
  inspect(session: Session): Promise<void> {
    this.#inspection ??= this.#readEncoding(session);
    return this.#inspection;
  }

  async upload(session: Session): Promise<FileRef> {
    await this.inspect(session).catch(() => {}); // The upload below reports a lasting failure.
    // The charset is declared in the media type, so that the conversation can show it.
    const detected = this.encoding === "utf-8" ? undefined : this.encoding;
    return this.#uploadAs(session, this.override ? (this.encoding ?? this.override) : detected);
  }

  async #readEncoding(session: Session): Promise<void> {
    this.state = "inspecting";
    const reference = await this.#uploadAs(session, this.override);
    // The visitor may never send it, and the session must not keep or export it then.
    await session.removeFile(reference);
    this.encoding = reference.encoding;
    if (this.encoding) this.preview = await readPreview(this.file, this.encoding);
    this.state = "inspected";
  }

  #uploadAs(session: Session, charset: string | undefined): Promise<FileRef> {
    const { file } = this;
    if (!charset) return session.upload(file);
    const type = `${file.type.split(";")[0] || "text/plain"}; charset=${charset}`;
    return session.upload(new Blob([file], { type }), file.name);
  }
}

async function readPreview(file: File, encoding: string): Promise<string> {
  const bytes = await file.slice(0, PREVIEW_BYTES).arrayBuffer();
  try {
    const lines = new TextDecoder(encoding).decode(bytes, { stream: true }).split(/[\r\n]/);
    return lines.find((line) => /\P{ASCII}/u.test(line)) ?? lines[0] ?? "";
  } catch {
    return ""; // The runtime reads some encodings that browsers lack, such as UTF-32.
  }
}
