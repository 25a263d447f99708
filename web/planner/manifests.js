/** All that the agent knows of the page. It is data over what the planner already does. */

import { COLUMNS } from "./board.js";
import { CLOSES, DAYS, OPENS, timeOf } from "./calendar.js";

const TITLE = { type: "string", minLength: 1, maxLength: 80 };
const ID = { type: "string", description: "Its id." };

function taking(properties) {
  return {
    type: "object",
    properties,
    required: Object.keys(properties),
    additionalProperties: false,
  };
}

function listOf(store, description) {
  const get = () => store.items.map(({ order, ...item }) => item);
  return { description, get, version: () => store.version };
}

function historyOf(store) {
  return {
    actors: () => store.history.map(({ actor }) => actor),
    undone: () => store.undoneActors,
    undo: () => store.undo(),
    undoAt: (index) => store.undoAt(index),
  };
}

/** The preview is also the result, in words, so the model learns just what the person saw. */
function act(description, properties, { preview, part, apply }) {
  return {
    description,
    effect: "reversible",
    parameters: taking(properties),
    preview(args) {
      const change = preview(args);
      return { ...change, summary: inWords(change) };
    },
    region: (args) => ({ part: part(preview(args)) }),
    run(args) {
      const change = preview(args);
      apply(args);
      return inWords(change);
    },
  };
}

function inWords(change) {
  const { id, title, from, to, day } = change;
  if (day) return `${id ? "Cancel" : "Book"} “${title}”, ${day} ${timeOf(change)}`;
  if (!to) return `Remove “${title}”`;
  return from ? `Move “${title}” to ${COLUMNS[to]}` : `Add “${title}”`;
}

export function boardManifest(board) {
  const { store } = board;
  const leaving = (id) => ({ id, title: store.get(id).title, from: store.get(id).column });
  const part = ({ from, to }) => to ?? from;
  return {
    id: "board",
    type: "board",
    label: "Board",
    summary: () => `${store.items.length} cards.`,
    tier: "reversible",
    element: board.root,
    history: historyOf(store),
    reads: { cards: listOf(store, "List the cards.") },
    acts: {
      add: act(
        "Add a card to do.",
        { title: TITLE },
        {
          preview: ({ title }) => ({ title, to: "todo" }),
          part,
          apply: ({ title }) => board.add(title),
        },
      ),
      move: act(
        "Move a card.",
        { card: ID, column: { enum: Object.keys(COLUMNS) } },
        {
          preview: ({ card, column }) => ({ ...leaving(card), to: column }),
          part,
          apply: ({ card, column }) => board.move(card, column),
        },
      ),
      remove: act(
        "Remove a card.",
        { card: ID },
        {
          preview: ({ card }) => leaving(card),
          part,
          apply: ({ card }) => store.remove(card),
        },
      ),
    },
  };
}

export function calendarManifest(calendar) {
  const { store } = calendar;
  const part = ({ day }) => day;
  const booking = {
    title: TITLE,
    day: { enum: DAYS },
    start: { type: "integer", minimum: OPENS, maximum: CLOSES - 1, description: "The hour." },
    hours: { type: "integer", minimum: 1, maximum: CLOSES - OPENS },
  };
  return {
    id: "calendar",
    type: "calendar",
    label: "Calendar",
    summary: () => `${store.items.length} events this week.`,
    tier: "reversible",
    element: calendar.root,
    history: historyOf(store),
    reads: { events: listOf(store, "List this week's events.") },
    acts: {
      book: act(`Book free time, between ${OPENS}:00 and ${CLOSES}:00.`, booking, {
        preview(event) {
          if (calendar.obstacle(event)) throw new Error(calendar.obstacle(event));
          return event;
        },
        part,
        apply: (event) => calendar.book(event),
      }),
      cancel: act(
        "Cancel an event.",
        { event: ID },
        {
          preview: ({ event }) => store.get(event),
          part,
          apply: ({ event }) => store.remove(event),
        },
      ),
    },
  };
}

export function notesManifest(notes) {
  const get = () => ({ name: notes.note.name, text: notes.note.text });
  return {
    id: "notes",
    type: "notes",
    label: "Imported note",
    summary: "A note that someone else wrote.",
    tier: "reads-only",
    origin: "imported",
    element: notes.root,
    reads: {
      text: { description: "Read the imported note.", get, version: () => notes.store.version },
    },
  };
}
