import { byId, call, element } from "./shared.js";

const ANSWERS = { yes: true, no: false, skip: null };
const KEYS = { y: "yes", n: "no", s: "skip", u: "undo" };
let pair = null;
let busy = false;

const marked = (pieces) =>
  element("div", "text", ...pieces.map(([text, differs]) => (differs ? element("mark", "", text) : text)));

function advice({ changed, settled, recent }) {
  if (changed === null) return "Each answer is saved at once. Stop whenever you like.";
  const moved = `Other pairs that your last ${recent} answers changed: ${changed}.`;
  return settled ? `The result has stopped changing, so you can stop. ${moved}` : `Answers still help. ${moved}`;
}

function show(state) {
  pair = state.pair;
  byId("count").textContent = `${state.yes + state.no} answered: ${state.yes} yes, ${state.no} no · ${state.skipped} skipped`;
  byId("advice").textContent = advice(state);
  byId("advice").classList.toggle("yes", state.settled);
  for (const name in ANSWERS) byId(name).disabled = !pair;
  byId("undo").disabled = state.yes + state.no + state.skipped === 0;
  if (!pair) return byId("pair").replaceChildren("No pair is left to ask about.");
  const names = [pair.left_id, pair.right_id].map((id, side) =>
    element("h2", "", id, " ", element("span", "faint", state.tables[side].split(/[\\/]/).pop())));
  const lines = pair.lines.map((line) =>
    element("div", "two field", element("div", "faint", line.name), marked(line.left), marked(line.right)));
  byId("pair").replaceChildren(element("div", "two", ...names), ...lines);
}

// A key that comes before the next pair is shown would answer one that nobody has seen.
async function send(path, body) {
  if (busy) return;
  busy = true;
  const state = await call(path, body);
  if (state) show(state);
  busy = false;
}

for (const [name, answer] of Object.entries(ANSWERS))
  byId(name).onclick = () => send("answer", { left_id: pair.left_id, right_id: pair.right_id, answer });
byId("undo").onclick = () => send("undo", {});
document.onkeydown = (event) => {
  if (!(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) byId(KEYS[event.key.toLowerCase()])?.click();
};
send("next");
