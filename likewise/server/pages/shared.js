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
  const key = sessionStorage.apiKey;
  const headers = { "Content-Type": "application/json", "X-Requested-With": "likewise", ...(key && { Authorization: `Bearer ${key}` }) };
  try {
    const response = await fetch(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
    const reply = parseExactly(await response.text());
    return response.ok ? { status: response.status, reply, problem: "" } : { status: response.status, problem: reply.error };
  } catch {
    return { status: 0, problem: "The server doesn't answer. Start it again, and then try once more." };
  }
}

export function button(title, action) {
  return Object.assign(element("button", "", title), { type: "button", onclick: action });
}

export const reasonLines = (reasons) =>
  reasons.map(({ share, text }) =>
    element("div", "reason", element("span", share < 0 ? "no" : "yes", (share < 0 ? "−" : "+") + Math.abs(share).toFixed(2)), element("span", "text", text)));
