/** The planner's data. Each change is kept with who made it, so that it can be taken back. */

import { currentActor } from "./locum/components.js";

const PREFIX = `planner:${location.pathname.replace(/index\.html$/, "")}:`;

let changesMade = 0;

export class Store extends EventTarget {
  version = 0;
  history = [];
  /** Who made each change that has been undone. */
  undoneActors = [];
  #key;
  #items;
  #canRestore;

  /** `canRestore` says whether an earlier item still fits beside the present ones. */
  constructor(name, sample, canRestore = () => true) {
    super();
    this.#key = PREFIX + name;
    this.#items = load(this.#key) ?? sample;
    this.#canRestore = canRestore;
    addEventListener("storage", ({ key }) => {
      if (key !== this.#key) return;
      this.#items = load(key) ?? sample;
      this.history = []; // Another tab's edits have overtaken it.
      this.#changed();
    });
  }

  get items() {
    return this.#items.toSorted((first, second) => first.order - second.order);
  }

  get(id) {
    const item = this.#items.find((each) => each.id === id);
    if (!item) throw new Error(`There is nothing with the id ${id}.`);
    return item;
  }

  /** Adds an item or replaces one, and puts it last. */
  put(item) {
    const order = Math.max(0, ...this.#items.map((each) => each.order)) + 1;
    const id = item.id ?? Math.random().toString(36).slice(2, 8);
    this.#record(id, { ...item, id, order });
  }

  remove(id) {
    this.#record(id, undefined);
  }

  /** An older change can be skipped back to, unless a later one depends on it. */
  undoAt(index) {
    const { id, before, actor } = this.history[index];
    const later = this.history.slice(index + 1).filter((each) => each.id === id);
    // If the user has since removed an item that was added, there is nothing left to take back.
    const isRemoved = !before && !this.#items.some((each) => each.id === id);
    if (later.some((each) => each.actor || !isRemoved)) return false;
    if (before && !this.#canRestore(before)) return false;
    this.history = this.history.filter((each, at) => at !== index && !later.includes(each));
    this.undoneActors.push(actor);
    this.#set(id, before);
    return true;
  }

  undo() {
    return this.undoAt(this.history.length - 1);
  }

  #record(id, item) {
    const before = this.#items.find((each) => each.id === id);
    this.history.push({ id, before, actor: currentActor(), number: ++changesMade });
    this.#set(id, item);
  }

  #set(id, item) {
    this.#items = [...this.#items.filter((each) => each.id !== id), ...(item ? [item] : [])];
    save(this.#key, this.#items);
    this.#changed();
  }

  #changed() {
    this.version++;
    this.dispatchEvent(new Event("change"));
  }
}

/** Takes back the latest change, or all that the agent did in a row in one run. */
export function undoLatest(stores) {
  const latest = () =>
    stores
      .filter(({ history }) => history.length)
      .sort((first, second) => second.history.at(-1).number - first.history.at(-1).number)[0];
  const actor = latest()?.history.at(-1).actor;
  for (let store = latest(); store?.undoAt(store.history.length - 1); store = latest())
    if (!actor || latest()?.history.at(-1).actor !== actor) break;
}

export function forgetEverything() {
  for (const key of Object.keys(localStorage))
    if (key.startsWith(PREFIX)) localStorage.removeItem(key);
}

// Where the browser allows no storage, the planner works until the page closes.

function load(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function save(key, items) {
  try {
    localStorage.setItem(key, JSON.stringify(items));
  } catch (error) {
    console.warn(`The planner could not be saved: ${error.message}`);
  }
}
