import { button, byId, element, request } from "./shared.js";

const ANSWERS = { yes: true, no: false, skip: null };
const KEYS = { y: "yes", n: "no", s: "skip", u: "undo" };
// Nobody reads a pair in less time, so a quicker answer is the second half of a double click.
const MILLISECONDS_TO_READ = 400;
const CLASH = 409;
const tab = (sessionStorage.tab ??= crypto.getRandomValues(new Uint32Array(2)).join("-"));
// This tab's own answers, which are all that its Undo takes back.
const history = JSON.parse(sessionStorage.history ?? "[]");
let pair = null;
let busy = false;

const CONTEXT = 60;

// A long stretch that both records share is folded, so that what differs is in view.
function folded(text) {
  const letters = Array.from(text);
  if (letters.length <= 4 * CONTEXT) return [text];
  const [start, middle, end] = [[0, CONTEXT], [CONTEXT, -CONTEXT], [-CONTEXT]].map((span) => letters.slice(...span).join(""));
  const more = button(`… ${letters.length - 2 * CONTEXT} more characters …`, () => more.replaceWith(middle));
  more.className = "fold";
  return [start, more, end];
}

function marked(pieces) {
  const runs = [];
  for (const [text, differs] of pieces) runs.at(-1)?.[1] === false && !differs ? (runs.at(-1)[0] += text) : runs.push([text, differs]);
  return element("div", "text", ...runs.flatMap(([text, differs]) => (differs ? [element("mark", "", text)] : folded(text))));
}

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
  byId("undo").disabled = history.length === 0;
  if (!pair) return byId("pair").replaceChildren("No pair is left to ask about. To use your answers, run:", element("pre", "text", state.next));
  const names = [pair.left_id, pair.right_id].map((id, side) =>
    element("h2", "", id, " ", element("span", "faint", state.tables[side].split(/[\\/]/).pop())));
  const lines = pair.lines.map((line) =>
    element("div", "two field", element("div", "faint", line.name), marked(line.left), marked(line.right)));
  byId("pair").replaceChildren(element("div", "two", ...names), ...lines);
}

function setBusy(value) {
  busy = value;
  for (const each of byId("answers").children) each.ariaDisabled = value;
}

// Keys and clicks are ignored until the next pair has been in view, or they would answer one that nobody has seen.
async function send(path, body, onReply = () => {}) {
  if (busy) return;
  setBusy(true);
  let { status, reply, problem } = await request(path, body);
  if (reply || status === CLASH) onReply(reply);
  sessionStorage.history = JSON.stringify(history);
  if (status === CLASH) ({ reply } = await request(`next?tab=${tab}`));
  if (reply?.saved === false) problem = "That pair was already answered elsewhere, and that answer stays.";
  byId("problem").textContent = problem;
  if (reply) show(reply);
  setTimeout(() => setBusy(false), reply && body ? MILLISECONDS_TO_READ : 0);
}

for (const [name, answer] of Object.entries(ANSWERS))
  byId(name).onclick = () => {
    const given = { left_id: pair.left_id, right_id: pair.right_id, records: pair.records, answer, tab };
    send("answer", given, (reply) => reply?.saved && history.push(given));
  };
byId("undo").onclick = () => send("undo", history.at(-1), () => history.pop());
document.onkeydown = (event) => {
  if (!(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) byId(KEYS[event.key.toLowerCase()])?.click();
};
send(`next?tab=${tab}`);
