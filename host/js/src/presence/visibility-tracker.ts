/** Records which parts of a review have been on screen, in any scroll container and by any input. */

import { element } from "../dom.ts";

/** Covers fractional layout, and is less than a section's padding. */
const TOLERANCE_PX = 3;
/** About one line, so that a line that was cut off is shown whole after the next scroll. */
const OVERLAP_PX = 20;

interface Section {
  element: HTMLElement;
  height: number;
  /** The vertical ranges that have been on screen, as offsets from the element's top. */
  ranges: [start: number, end: number][];
  seen: boolean;
}

export class VisibilityTracker {
  /** False until the browser has reported the first layout. */
  measured = false;
  readonly #sections = new Map<Element, Section>();
  readonly #observer = new IntersectionObserver((entries) => this.#record(entries));
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** A callback for Lit's `ref`. Sections are numbered from 0, in the order of rendering. */
  readonly observeSection = (target: Element | undefined): void => {
    if (!(target instanceof HTMLElement) || this.#sections.has(target)) return;
    this.#sections.set(target, { element: target, height: 0, ranges: [], seen: false });
    this.#observer.observe(target);
  };

  hasSeen(indexes: number[]): boolean {
    const sections = [...this.#sections.values()];
    return indexes.every((index) => sections[index]?.seen);
  }

  /** Scrolls by at most one page, to the first part of these sections that has not been shown. */
  revealNext(indexes: number[]): void {
    const sections = [...this.#sections.values()];
    const section = indexes.map((index) => sections[index]).find((each) => each && !each.seen);
    const list = section?.element.parentElement;
    if (!section || !list) return;
    const offset = Math.max(0, getFirstGap(section.ranges) - OVERLAP_PX);
    const remainingHeight = list.scrollHeight - section.element.offsetTop - offset;
    const marker = section.element.appendChild(element("div"));
    // An ancestor can clip the page-sized marker. The second, small one then ensures progress.
    for (const height of [Math.min(list.clientHeight, remainingHeight), 2 * OVERLAP_PX]) {
      marker.style.cssText = `position:absolute;top:${offset}px;width:1px;height:${height}px`;
      marker.scrollIntoView({ block: "nearest", behavior: "instant" });
    }
    marker.remove();
  }

  disconnect(): void {
    this.#observer.disconnect();
    this.#sections.clear();
  }

  #record(entries: IntersectionObserverEntry[]): void {
    let changed = !this.measured;
    this.measured = true;
    for (const { target, isIntersecting, boundingClientRect: box, intersectionRect } of entries) {
      const section = this.#sections.get(target);
      if (!section || section.seen || !isIntersecting) continue;
      // After a reflow, the offsets refer to other content.
      if (Math.abs(box.height - section.height) > TOLERANCE_PX) section.ranges = [];
      section.height = box.height;
      const [start, end] = [intersectionRect.top - box.top, intersectionRect.bottom - box.top];
      if (!section.ranges.some((range) => range[0] <= start && end <= range[1]))
        section.ranges.push([start, end]);
      section.seen = getFirstGap(section.ranges) >= box.height - TOLERANCE_PX;
      changed ||= section.seen;
      // Scrolling within a tall section crosses no threshold. Observing again reports the next frame.
      this.#observer.unobserve(target);
      if (!section.seen) this.#observer.observe(target);
    }
    if (changed) this.#onChange();
  }
}

/** The first offset that no range covers. */
function getFirstGap(ranges: Section["ranges"]): number {
  let offset = 0;
  for (const [start, end] of ranges.toSorted((a, b) => a[0] - b[0])) {
    if (start > offset + TOLERANCE_PX) break;
    offset = Math.max(offset, end);
  }
  return offset;
}
