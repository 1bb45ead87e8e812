export const byId = (id) => document.getElementById(id);

// Strings become text nodes, so users' text is never read as markup.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Gives the reply, or shows what went wrong and gives null.
export async function call(path, body) {
  const key = byId("key")?.value;
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  try {
    const response = await fetch(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
    const reply = await response.json();
    if (response.status === 401) byId("locked").hidden = false;
    const problems = response.ok ? [] : [reply.detail].flat();
    byId("problem").textContent = problems.map((each) => each.msg ?? each).join(" ");
    return response.ok ? reply : null;
  } catch {
    byId("problem").textContent = "The server doesn't answer. Start it again, and then try once more.";
    return null;
  }
}
