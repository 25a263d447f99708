import { Board } from "./board.js";
import { Calendar } from "./calendar.js";
import { register } from "./locum/components.js";
import { boardManifest, calendarManifest, notesManifest } from "./manifests.js";
import { Notes } from "./notes.js";
import { forgetEverything, undoLatest } from "./store.js";

const find = (selector) => document.querySelector(selector);

const board = new Board(find("#board"));
const calendar = new Calendar(find("#calendar"));
const notes = new Notes(find("#notes"));
const stores = [board.store, calendar.store, notes.store];

find("#undo").onclick = () => undoLatest(stores);
for (const store of stores) {
  store.addEventListener("change", () => {
    find("#undo").ariaDisabled = String(!stores.some(({ history }) => history.length));
  });
}
find("#reset").onclick = () => {
  if (!confirm("Replace the board, the calendar and the note with the sample?")) return;
  forgetEverything();
  location.reload();
};

// The planner is complete without what follows.

register(boardManifest(board));
register(calendarManifest(calendar));
register(notesManifest(notes));

const agent = find("locum-agent");
const askFirst = find("#ask-first");
const setAutonomy = () =>
  agent.session?.permissions.setAutonomy(askFirst.checked ? "review" : "auto");

askFirst.onchange = setAutonomy;
agent.addEventListener("locum-session", setAutonomy);
agent.renderChange = ({ change }) => change?.summary;
agent.addEventListener("locum-proposals", ({ detail }) => {
  const proposals = detail.map((item) => ({
    ...item,
    choose: (chosen) => agent.presence.choose(item.id, chosen),
  }));
  board.propose(proposals.filter(({ component }) => component === "board"));
  calendar.propose(proposals.filter(({ component }) => component === "calendar"));
});
