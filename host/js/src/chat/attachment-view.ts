import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";
import { icon } from "../elements/icons.ts";
import type { Translate } from "../elements/strings/locale.ts";
import { oneLine, problemText, unambiguous } from "../elements/values.ts";
import { Attachment } from "./attachment.ts";

// WHATWG labels, each with a language that uses it, which helps a visitor to choose.
const ENCODINGS: Record<string, string> = {
  "utf-8": "",
  "utf-16le": "",
  "utf-16be": "",
  "windows-1252": "",
  "iso-8859-15": "",
  macintosh: "",
  "windows-1250": "",
  "iso-8859-2": "",
  "windows-1257": "",
  "windows-1251": "ru",
  "koi8-r": "ru",
  "koi8-u": "uk",
  "windows-1253": "el",
  "windows-1254": "tr",
  "windows-1255": "he",
  "windows-1256": "ar",
  "windows-1258": "vi",
  "windows-874": "th",
  shift_jis: "ja",
  "euc-jp": "ja",
  "iso-2022-jp": "ja",
  gb18030: "zh-Hans",
  big5: "zh-Hant",
  "euc-kr": "ko",
};

/** `replace` gets the attachment with another encoding, or nothing if the visitor removes it. */
export function renderAttachment(
  attachment: Attachment,
  replace: (replacement?: Attachment) => void,
  t: Translate,
): TemplateResult {
  const { file, encoding, override, preview, state } = attachment;
  const { name } = file;
  const selected = encoding ?? override;
  const isInvalid = state === "inspected" && !encoding && (override || /^text\//.test(file.type));
  const isProminent = isInvalid || override || (encoding && encoding !== "utf-8");
  const onChange = ({ target }: Event) =>
    replace(new Attachment(file, (target as HTMLSelectElement).value));
  return html`<div class="row wrap attachment ${isProminent ? "prominent" : ""}">
    <button type="button" class="small" aria-label=${t("remove_file", { name })} @click=${() => replace()}><span class="clipped">${name}</span>${icon("close")}</button>
    ${selected || isInvalid ? html`<select aria-label=${t("file_encoding", { name })} title=${t("file_encoding", { name })} @change=${onChange}>${renderOptions(selected ?? "", t)}</select>` : nothing}
    ${isProminent && preview ? html`<span class="note clipped preview" dir="auto">${unambiguous(oneLine(preview))}</span>` : nothing}
    ${problemText(isInvalid ? t("invalid_encoding") : "")}
  </div>`;
}

function renderOptions(selected: string, t: Translate): TemplateResult[] {
  const languages = new Intl.DisplayNames(t.locale, { type: "language" });
  return [...new Set([...Object.keys(ENCODINGS), selected])].map((label) => {
    const language = ENCODINGS[label];
    const text = `${label.toUpperCase()}${language ? ` (${languages.of(language)})` : ""}`;
    return html`<option value=${label} .selected=${live(label === selected)}>${text}</option>`;
  });
}
