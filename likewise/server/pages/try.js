import { byId, call, element } from "./shared.js";

const EXAMPLES = {
  "A paraphrase": ["How do I reset my password?", "How can I get my password reset?"],
  "A number": ["Take 10 mg before breakfast", "Take 100 mg before breakfast"],
  "A direction": ["Flights from Lima to Quito", "Flights from Quito to Lima"],
  "A denial": ["My parcel has arrived", "My parcel hasn't arrived"],
};
const latest = {};

// A slow reply must not cover a later one.
async function ask(path, body) {
  const pending = (latest[path] = call(path, body));
  const reply = await pending;
  return latest[path] === pending ? reply : null;
}

// Positions count code points, as Array.from does.
const part = (text, [start, end]) => Array.from(text).slice(start, end).join("");

function marked(text, alone, clashing) {
  const letters = Array.from(text);
  const kinds = letters.map(() => null);
  for (const [kind, spans] of [["", alone], ["clash", clashing]]) for (const span of spans) kinds.fill(kind, ...span);
  const runs = [];
  letters.forEach((letter, at) => (at && kinds[at] === kinds[at - 1] ? runs.at(-1)[1].push(letter) : runs.push([kinds[at], [letter]])));
  return element("div", "text", ...runs.map(([kind, run]) => (kind === null ? run.join("") : element("mark", kind, run.join("")))));
}

function verdict([head, { probability, threshold, match, answer, reasons }]) {
  const said = typeof answer === "boolean" ? (answer ? "yes" : "no") : (answer.toFixed?.(2) ?? answer);
  const [bar, mark] = [element("div", match ? "yes" : "no"), element("div", "threshold")];
  bar.style.width = `${100 * probability}%`;
  mark.style.left = `${100 * threshold}%`;
  const lines = reasons.map(({ share, text }) =>
    element("div", "reason", element("span", share < 0 ? "no" : "yes", (share < 0 ? "−" : "+") + Math.abs(share).toFixed(2)), element("span", "text", text)));
  return element("section", "card verdict",
    element("h2", "", `${head}: `, element("span", match ? "yes" : "no", said)),
    element("div", "faint", `Probability ${probability.toFixed(3)}, against a threshold of ${threshold.toFixed(3)}`),
    element("div", "meter", bar, mark), ...lines);
}

function words(found) {
  const against = Object.values(found.heads).flatMap((each) => each.reasons).filter((reason) => reason.share < 0);
  const sides = ["a", "b"].map((side) =>
    marked(found[`text_${side}`], found[`alone_${side}`], against.flatMap((reason) => reason[`in_${side}`])));
  const links = found.aligned.map((link) => [...new Set([part(found.text_a, link.in_a), part(found.text_b, link.in_b)])].join(" ↔ "));
  return element("section", "card", element("div", "two", ...sides),
    element("div", "faint field", "Marked: ", element("mark", "clash", "conflicts"), " and ", element("mark", "", "words without a partner"),
      `. Aligned: ${links.join(", ") || "nothing"}.`));
}

async function compare(first, second) {
  [byId("a").value, byId("b").value] = [first, second];
  const found = await ask("explain", { text_a: first, text_b: second });
  if (found) byId("result").replaceChildren(words(found), ...Object.entries(found.heads).map(verdict));
}

function button(title, action) {
  return Object.assign(element("button", "", title), { type: "button", onclick: action });
}

async function search(query) {
  const found = await ask("search", { queries: [query] });
  if (!found) return;
  const rows = found[0].map((hit) => {
    const isMatch = hit.matches.every(Boolean);
    const notes = [`id ${hit.id}`, ...Object.entries(hit.fields).map(([name, value]) => `${name}: ${value ?? ""}`)];
    return element("div", "field hit",
      element("div", "", element("div", "text", hit.text), element("div", "faint",
        element("span", isMatch ? "yes" : "no", `${isMatch ? "match" : "no match"} ${hit.probabilities.map((each) => each.toFixed(2)).join(" / ")}`),
        ` · ${notes.join(" · ")}`)),
      button("Why?", () => compare(query, hit.text).then(() => byId("compare").scrollIntoView())));
  });
  byId("problem").textContent = found[0][0]?.warning ?? "";
  byId("hits").replaceChildren(...(rows.length ? rows : ["The index is empty."]));
}

async function describe() {
  const info = await call("info");
  if (!info) return;
  byId("about").textContent = info.starter ? "The starter: not calibrated on your labels" : `A likewise ${info.kind}`;
  byId("search").hidden = !info.index;
}

byId("examples").append(...Object.entries(EXAMPLES).map(([title, pair]) => button(title, () => compare(...pair))));
byId("compare").onsubmit = (event) => (event.preventDefault(), compare(byId("a").value, byId("b").value));
byId("search").onsubmit = (event) => (event.preventDefault(), search(byId("query").value));
for (const box of [byId("a"), byId("b")])
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    byId("compare").requestSubmit();
  };
byId("key").onchange = describe;
describe();
