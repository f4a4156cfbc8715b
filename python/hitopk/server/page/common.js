// What both screens need: elements, requests and keys.

export const $ = id => document.getElementById(id);

// `append` takes a string as text, so nothing typed or named is ever read as HTML.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// JavaScript rounds a long integer, such as a SNOMED id. The end of its path has it as a string.
function exactLabel(key, value) {
  return typeof value?.label === "number" && value.path ? { ...value, label: value.path.at(-1).id } : value;
}

// Paths are relative, since the service may be mounted under a prefix.
export async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(new URL(path, location.origin + location.pathname), body && post);
  if (response.ok) return response.status === 204 ? null : JSON.parse(await response.text(), exactLabel);
  const { detail = response.statusText } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail), { status: response.status });
}

let pending = 0;

// Runs `work` with the page marked as busy. Until it ends, what is on the screen may be stale.
export async function busy(work) {
  document.body.ariaBusy = ++pending > 0;
  try {
    return await work();
  } finally {
    document.body.ariaBusy = --pending > 0;
  }
}

export const isBusy = () => pending > 0;

export function tell(message, isDone = false) {
  Object.assign($("outcome"), { textContent: message, className: isDone ? "done" : "" });
}

// Runs what a person asked for, one thing at a time, and shows why it failed.
export async function act(work) {
  if (isBusy()) return;
  await busy(work).catch(error => tell(`That did not go through: ${error.message}`));
}

// A letter or a digit is a command, unless a field is taking it as text.
export function onKey(keys, action) {
  document.addEventListener("keydown", event => {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
    const key = event.key?.toLowerCase();
    if (isPlain && key?.length === 1 && keys.includes(key) && !event.target.matches("input, select")) {
      event.preventDefault();
      action(key);
    }
  });
}

export function clickOnKey(key, id) {
  onKey(key, () => $(id).hidden || $(id).click());
}
