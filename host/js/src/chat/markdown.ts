/** `<locum-markdown>`: a model's text, as it grows. It is internal to the chat. */

import DOMPurify from "dompurify";
import { Lexer, Marked, type Token } from "marked";
import { element } from "../dom.ts";
import { define } from "../elements/base.ts";
import { localeOf, translator } from "../elements/strings/locale.ts";
import { showDestination } from "./links.ts";

// No more is parsed at once, so the cost of a delta does not grow with the answer.
const WINDOW_CHARS = 8000;
// The browser skips the layout of a full section while it is out of view.
const SECTION_CHARS = 1500;
const WORK_MS = 12;

const marked = new Marked({
  gfm: true,
  breaks: true,
  // With these off, HTML and link definitions are ordinary text.
  tokenizer: { html: () => undefined, tag: () => undefined, def: () => undefined },
  renderer: {
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    // A real heading would break the outline of whichever page holds the chat.
    heading({ tokens }) {
      return `<p class="heading">${this.parser.parseInline(tokens)}</p>`;
    },
    // An image's address can carry data away, so it is only ever a link.
    image(token) {
      const text = { type: "text", raw: token.text, text: token.text };
      return this.link({ ...token, type: "link", tokens: [text] }).replace(
        "<a ",
        '<a class="image" ',
      );
    },
  },
});

const ALLOWED = {
  ALLOWED_TAGS:
    "a blockquote br code del em hr li ol p pre strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["href", "class", "start", "align"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
  RETURN_DOM_FRAGMENT: true as const,
};

// Shared, so that opening a conversation of many answers is spread over several tasks too.
const unpainted = new Set<Markdown>();
let painting = false;

function paintSome(): void {
  const deadline = performance.now() + WORK_MS;
  // The newest first, since those are the ones in view.
  for (const each of [...unpainted].reverse()) {
    while (unpainted.has(each) && performance.now() < deadline)
      if (each.paint()) unpainted.delete(each);
  }
  painting = unpainted.size > 0;
  if (painting) setTimeout(paintSome);
}

export class Markdown extends HTMLElement {
  #text = "";
  /** How much of the text is in blocks that no later text can change. */
  #settled = 0;
  /** Reopens a code block or a table that was too long for one window. */
  #reopening = "";
  #sectionStart = 0;
  #openNodes: ChildNode[] = [];

  /** The text only ever grows. */
  set text(text: string) {
    this.#text = text;
    unpainted.add(this);
    if (!painting) queueMicrotask(paintSome);
    painting = true;
  }

  /** Paints one more piece of the text, and tells whether that was the last. */
  paint(): boolean {
    const focusable = () => [...this.querySelectorAll<HTMLElement>("a, [tabindex]")];
    const focused = this.matches(":focus-within")
      ? focusable().findIndex((each) => each.matches(":focus"))
      : -1;
    let done = this.#advance();
    if (focused < 0) return done;
    // A link that has the focus may have been drawn again.
    while (!done && !focusable()[focused]) done = this.#advance();
    focusable()[focused]?.focus({ preventScroll: true });
    return done;
  }

  #advance(): boolean {
    const fresh = this.#text.slice(this.#settled, this.#settled + WINDOW_CHARS);
    const atTheEnd = this.#settled + fresh.length === this.#text.length;
    const source = this.#reopening + fresh;
    const blocks = blocksOf(source);
    const cut = settledLength(source, blocks, atTheEnd);
    if (cut > this.#reopening.length) {
      this.#settle(source.slice(0, cut), "");
    } else if (!atTheEnd) {
      this.#settle(this.#reopening + fresh.slice(0, breakIn(fresh)), opening(blocks.at(-1)));
    } else {
      this.#openNodes = this.#draw(source);
      return true;
    }
    return false;
  }

  #settle(source: string, reopening: string): void {
    this.#draw(source);
    this.#settled += source.length - this.#reopening.length;
    this.#reopening = reopening;
    if (this.#settled - this.#sectionStart < SECTION_CHARS) return;
    this.lastElementChild?.classList.add("full");
    this.append(element("div"));
    this.#sectionStart = this.#settled;
  }

  /** In place of the nodes that were still open. */
  #draw(source: string): ChildNode[] {
    for (const node of this.#openNodes.splice(0)) node.remove();
    const nodes = [...this.#nodes(source).childNodes];
    (this.lastElementChild ?? this.appendChild(element("div"))).append(...nodes);
    return nodes;
  }

  #nodes(source: string): DocumentFragment {
    const nodes = document.createDocumentFragment();
    if (!source) return nodes;
    try {
      nodes.append(DOMPurify.sanitize(marked.parse(source, { async: false }), ALLOWED) ?? "");
    } catch {
      nodes.append(element("p", {}, source)); // It is nested deeper than the parser can go.
    }
    for (const link of nodes.querySelectorAll("a")) {
      if (link.className === "image") link.prepend(`${translator(localeOf(this))("image")}: `);
      showDestination(link);
    }
    for (const scrolling of nodes.querySelectorAll<HTMLElement>("pre, table"))
      scrolling.tabIndex = 0;
    return nodes;
  }
}

function blocksOf(source: string): Token[] {
  try {
    // Of the same length, so that the blocks' lengths are positions in the source.
    return new Lexer(marked.defaults).blockTokens(source.replaceAll("\r\n", " \n"), []);
  } catch {
    return [];
  }
}

/** About a section's worth. While text arrives, a half-written line may yet join the block before. */
function settledLength(source: string, blocks: Token[], atTheEnd: boolean): number {
  const starts = [...blocks.keys()].filter((index) => blocks[index]?.type !== "space");
  let settled = "";
  for (const { type, raw } of blocks.slice(0, starts.at(atTheEnd ? -2 : -1) ?? 0)) {
    if (settled.length >= SECTION_CHARS && type !== "space") break;
    settled += raw;
  }
  return source.replaceAll("\r\n", " \n").startsWith(settled) ? settled.length : 0;
}

function breakIn(text: string): number {
  return text.lastIndexOf("\n") + 1 || text.lastIndexOf(" ") + 1 || text.length;
}

function opening(block: Token | undefined): string {
  const pattern = block?.type === "table" ? /^.{1,500}\n.{1,500}\n/ : /^ {0,3}(`{3,20}|~{3,20})/;
  const found = block?.raw.match(pattern)?.[0];
  return found ? `${found.trimEnd()}\n` : "";
}

define("locum-markdown", Markdown);
