import { button, byId, element, reasonLines, request } from "./shared.js";

const CLASH = 409;
// A quicker click is the second half of a double click, and would fall on a group that nobody has read.
const MILLISECONDS_TO_READ = 400;
let state = null;
let busy = false;

function bars(title, rows) {
  const most = Math.max(...rows.map(([, value]) => value), 1e-9);
  const lines = rows.map(([name, value, shown = value]) => {
    const bar = element("div", "");
    bar.style.width = `${(100 * Math.max(0, value)) / most}%`;
    return element("div", "bar", element("span", "text", name), element("div", "meter", bar), `${shown}`);
  });
  return rows.length ? [element("h2", "field", title), ...lines] : [];
}

function summary({ are_links, rows, groups, grouped, spread, fields, largest }) {
  const counts = are_links
    ? `${groups} links join ${grouped} of ${rows} records.`
    : `${grouped} of ${rows} rows fall into ${groups} clusters, so ${grouped - groups} rows are duplicates.`;
  const bins = spread.map((count, at) => [`${at / spread.length} to ${(at + 1) / spread.length}`, count]).filter(([, count]) => count);
  return [counts,
    ...bars(`${are_links ? "Links" : "Clusters"}, by the probability of their least sure match`, bins),
    ...bars("How much each field sets matches apart from other pairs", fields.map(([name, gap]) => [name, gap, gap.toFixed(1)])),
    ...bars("The largest clusters, by their rows", largest.map(([size, text]) => [text, size]))];
}

function group({ number, sureness, size, rows, compared, reasons }) {
  const isLink = state.summary.are_links;
  const lines = rows.map(({ row, id, fields }) =>
    element("div", "field hit",
      element("div", "text", element("b", "", id), ...Object.entries(fields).flatMap(([name, value]) => [element("span", "faint", ` ${name}: `), value || "—"])),
      ...(size > 2 ? [button("Take out", () => send({ number, row }))] : [])));
  const actions = [button(isLink ? "Confirm the link" : "Confirm the cluster", () => send({ number }))];
  if (size === 2) actions.push(button("Not the same", () => send({ number, row: rows[0].row })));
  return element("section", "card group",
    element("h2", "", `${size} records, with a least probability of ${sureness.toFixed(2)}`), ...lines,
    size > rows.length ? `The ${size - rows.length} surest rows are not shown.` : "",
    element("div", "faint field", `What counts for and against ${compared.join(" and ")} being the same:`), ...reasonLines(reasons),
    element("div", "actions", ...actions));
}

async function send(verdict) {
  if (busy) return;
  busy = byId("groups").ariaBusy = true;
  let { status, reply, problem } = await request(verdict ? "verdict" : "state", verdict && { ...verdict, run: state.run });
  if (status === CLASH) ({ reply } = await request("state"));
  byId("problem").textContent = problem;
  if (reply) {
    state = reply;
    byId("file").textContent = `Your answers are saved in ${state.file}`;
    byId("summary").replaceChildren(...summary(state.summary));
    const finished = element("section", "card yes", `Nothing is left to review. Run your command again with --labels ${state.file}`);
    byId("groups").replaceChildren(...(state.doubtful.length ? [element("h2", "", "The least sure first"), ...state.doubtful.map(group)] : [finished]));
  }
  setTimeout(() => (busy = byId("groups").ariaBusy = false), verdict ? MILLISECONDS_TO_READ : 0);
}

send();
