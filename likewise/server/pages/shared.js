export const byId = (id) => document.getElementById(id);

// Strings become text nodes, so users' text is never read as markup.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// A whole number that JavaScript would round, such as a long id, stays the text that was sent.
function parseExactly(json) {
  const isRounded = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[-+.\deE]+/g, (token) => (isRounded(token) ? `"${token}"` : token)));
}

// Gives the reply's status, and the reply itself or else what went wrong. The status is 0 if nothing answered.
export async function request(path, body) {
  const key = byId("key")?.value;
  const headers = { "Content-Type": "application/json", "X-Requested-With": "likewise", ...(key && { Authorization: `Bearer ${key}` }) };
  try {
    const response = await fetch(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
    const reply = parseExactly(await response.text());
    return response.ok ? { status: response.status, reply, problem: "" } : { status: response.status, problem: reply.error };
  } catch {
    return { status: 0, problem: "The server doesn't answer. Start it again, and then try once more." };
  }
}

// Gives the reply, or shows what went wrong and gives null.
export async function call(path, body) {
  const { status, reply, problem } = await request(path, body);
  if (status === 401) byId("locked").hidden = false;
  byId("problem").textContent = problem;
  return reply ?? null;
}
