/** Shows the destination of each link, because a model chooses the label and the URL separately. */

import { element } from "../dom.ts";

// A longer label could move the destination out of the viewport.
const MAX_LABEL_CHARS = 200;

/** Appends the destination to `link`, or replaces `link` with its label if the URL is not allowed. */
export function showDestination(link: HTMLAnchorElement): void {
  const url = parseAllowedUrl(link.getAttribute("href") ?? "");
  if (!url) {
    link.replaceWith(...link.childNodes);
    return;
  }
  Object.assign(link, {
    href: url.href,
    title: url.href,
    target: "_blank",
    rel: "noopener noreferrer",
  });
  // <bdi> keeps bidirectional controls in the label or the surrounding text from reordering it.
  const label = element("bdi", { className: "label" }, ...link.childNodes);
  const destination = element("bdi", { className: "destination", dir: "ltr" }, getDestination(url));
  if (label.querySelector("br") || label.textContent.length > MAX_LABEL_CHARS) {
    link.before(label, " ");
  } else {
    link.append(label, " ");
  }
  link.append(destination);
}

/** Returns an absolute http, https or mailto URL, without the userinfo that can imitate a host. */
function parseAllowedUrl(href: string): URL | undefined {
  if (!/^(https?:\/\/|mailto:(?!\/))/i.test(href) || !URL.canParse(href)) return undefined;
  return Object.assign(new URL(href), { username: "", password: "" });
}

/** The result is ASCII: `URL` writes a host in Punycode, and percent-encodes the other parts. */
function getDestination(url: URL): string {
  if (url.protocol !== "mailto:") return url.host;
  // Fields such as `cc` and `bcc` add recipients.
  const fields = url.search
    .slice(1)
    .split("&")
    .filter((field) => field && !/^(subject|body)=/i.test(field));
  return [`mailto:${url.pathname}`, ...fields].join(" ");
}
