import { button, byId, element, reasonLines, request } from "./shared.js";

const EXAMPLES = {
  "A paraphrase": ["How do I reset my password?", "How can I get my password reset?"],
  "A number": ["Take 10 mg before breakfast", "Take 100 mg before breakfast"],
  "A direction": ["Flights from Lima to Quito", "Flights from Quito to Lima"],
  "A denial": ["My parcel has arrived", "My parcel hasn't arrived"],
};
const UNAUTHORISED = 401;
const LONGEST_ALIGNMENT = 40;
const latest = {};
let heads = [];

// The old answer goes at once, and a slow reply must not cover a later one.
async function ask(path, body, place) {
  place?.replaceChildren(element("div", "card faint", "Working…"));
  const pending = (latest[path] = request(path, body));
  const { status, reply, problem } = await pending;
  if (latest[path] !== pending) return null;
  const isLocked = status === UNAUTHORISED;
  byId("locked").hidden = !isLocked;
  byId("problem").textContent = !isLocked ? problem : sessionStorage.apiKey ? "That key is not right. Try again." : "";
  if (!reply) place?.replaceChildren();
  if (isLocked) byId("key").focus();
  return reply ?? null;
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

function meter(share, className, threshold) {
  const [bar, mark] = [element("div", className), element("div", "threshold")];
  bar.style.width = `${100 * share}%`;
  mark.style.left = `${100 * threshold}%`;
  return element("div", "meter", bar, ...(threshold === undefined ? [] : [mark]));
}

// Gives a head's answer, the figures behind it, and what its reasons count for.
function reading({ probability, threshold, match, answer, classes, same_class, scale }) {
  if (scale) return [`${answer.toFixed(2)} out of ${scale[1]}`, [meter(probability, "")], "a higher score"];
  const each = Object.entries(classes).map(([name, share]) => element("div", "bar", element("span", "text", name), meter(share, ""), share.toFixed(3)));
  if (same_class) return [answer, each, `the class ${same_class}`];
  const figures = element("div", "faint", `The probability of a match is ${probability.toFixed(3)}, and the threshold is ${threshold.toFixed(3)}.`);
  return [element("span", match ? "yes" : "no", match ? "yes" : "no"), [figures, meter(probability, match ? "yes" : "no", threshold), ...each], "a match"];
}

function verdict([head, found]) {
  const [said, figures, aim] = reading(found);
  return element("section", "card verdict", element("h2", "", `${head}: `, said), ...figures,
    element("div", "faint", `What counts for and against ${aim}:`), ...reasonLines(found.reasons));
}

function unread(found) {
  const counts = ["a", "b"].map((side) => found[`unread_${side}`].reduce((sum, [start, end]) => sum + end - start, 0));
  const message = `Left out, because both texts share them or they are past the limit: ${counts[0]} characters of the first text, and ${counts[1]} of the second.`;
  return counts.some(Boolean) ? [element("section", "card unread", message)] : [];
}

function words(found) {
  const against = Object.values(found.heads).flatMap((each) => each.reasons).filter((reason) => reason.share < 0);
  const sides = ["a", "b"].map((side) =>
    marked(found[`text_${side}`], found[`alone_${side}`], against.flatMap((reason) => reason[`in_${side}`])));
  const links = found.aligned.slice(0, LONGEST_ALIGNMENT).map((link) => [...new Set([part(found.text_a, link.in_a), part(found.text_b, link.in_b)])].join(" ↔ "));
  return element("section", "card", element("div", "two field", ...sides),
    element("div", "faint field", "Marked: ", element("mark", "clash", "conflicts"), " and ", element("mark", "", "words without a partner"),
      `. Aligned: ${links.join(", ") || "nothing"}${found.aligned.length > links.length ? ", and more" : ""}.`));
}

async function compare(first, second) {
  [byId("a").value, byId("b").value] = [first, second];
  const found = await ask("explain", { text_a: first, text_b: second }, byId("result"));
  if (!found) return;
  byId("result").replaceChildren(...unread(found), ...Object.entries(found.heads).map(verdict), words(found));
  byId("result").firstChild.scrollIntoView({ block: "nearest" });
}

const written = (value) => (typeof value === "object" && value !== null ? JSON.stringify(value) : (value ?? ""));

async function search(query) {
  const found = await ask("search", { queries: [query] }, byId("hits"));
  if (!found) return;
  const rows = found[0].map((hit) => {
    const isMatch = hit.matches.every(Boolean);
    const notes = [`id ${hit.id}`, ...Object.entries(hit.fields).map(([name, value]) => `${name}: ${written(value)}`)];
    return element("div", "field hit",
      element("div", "", element("div", "text", hit.text), element("div", "faint",
        element("span", isMatch ? "yes" : "no", isMatch ? "match" : "no match"),
        ...hit.probabilities.map((each, at) => ` · probability for ${heads[at]}: ${each.toFixed(2)}`),
        ` · ${notes.join(" · ")}`)),
      button("Why?", () => compare(query, hit.text).then(() => byId("compare").scrollIntoView())));
  });
  byId("problem").textContent = found[0][0]?.warning ?? "";
  byId("hits").replaceChildren(...(rows.length ? rows : ["The index is empty."]));
}

async function describe() {
  const info = await ask("info");
  if (!info) return;
  heads = info.heads;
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
byId("locked").onsubmit = (event) => (event.preventDefault(), (sessionStorage.apiKey = byId("key").value.trim()), describe());
describe();
