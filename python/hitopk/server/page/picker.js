// Shows one row's suggestions, the branches and the search, and reports the class that is chosen.

import { $, act, busy, clickOnKey, element, isBusy, onKey, request } from "./common.js";

// A pick is left out if it adds less than this share of what all the picks are worth,
const LEAST_REWARD = 0.02;
// unless it is at least this likely.
const LIKELY = 0.05;

const k = Number(new URLSearchParams(location.search).get("k") ?? 5);
const children = new Map();
let row = null;       // The inputs, or null where there are none yet.
let branch = [];      // The ids of the chosen nodes, from the top down.
let refused = [];     // The labels that were turned down for this row.
let guessing = false; // Whether to show the picks of a row that is unknown.
let shown = [];       // The labels that have been suggested for this row.
let model = null;
let latest = 0;
let accept;

export function onAccept(listener) {
  accept = listener;
}

// Starts on a row. While someone types, the chosen branch is kept.
export function show(inputs, { keepBranch = false } = {}) {
  [row, refused, shown, guessing] = [inputs, [], [], false];
  if (!keepBranch) branch = [];
  $("search").value = "";
  return refresh();
}

// A label that is a path, or the name again, tells nothing that the name does not.
export function codeOf({ label, name }) {
  return String(label).replace(/\s/g, "").endsWith(name.replace(/\s/g, "")) ? "" : String(label);
}

const described = node => `${codeOf({ label: node.id, name: node.name })} ${node.name}`.trim();
const percent = share => share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`;
const choices = () => [...$("picks").querySelectorAll(".pick")];

function choose(ids) {
  branch = ids;
  $("search").value = "";
  refresh();
}

async function childrenOf(id) {
  const path = id === null ? "branches" : `branches?within=${encodeURIComponent(id)}`;
  if (!children.has(id)) children.set(id, await request(path));
  return children.get(id);
}

function showBranches(levels) {
  const focused = [...$("branches").children].indexOf(document.activeElement);
  $("branches").replaceChildren(...levels.filter(nodes => nodes.length).map((nodes, depth) => {
    const options = nodes.map(node => element("option", { selected: node.id === branch[depth] }, described(node)));
    const select = element("select", { ariaLabel: `Level ${depth + 1}` }, element("option", {}, "Any branch"), ...options);
    select.onchange = () => {
      const node = nodes[select.selectedIndex - 1];
      choose([...branch.slice(0, depth), ...(node ? [node.id] : [])]);
    };
    return select;
  }));
  $("branches").children[focused]?.focus();
}

// `from` is the depth of the first ancestor to name under the class.
function choice(entry, from, note) {
  const above = entry.path.slice(from, -1).map(node => node.name).join(" › ");
  const ids = entry.path.map(node => node.id);
  const onclick = () => entry.is_branch ? choose(ids) : act(() => accept(entry, { shown, model }));
  return element("button", { className: "pick", onclick },
    element("kbd", {}),
    element("div", {},
      element("span", { className: "name" }, entry.name),
      element("span", { className: "code" }, codeOf(entry)),
      element("div", { className: "above" }, above)),
    element("span", { className: "probability" }, note));
}

// The picks go by the branch below the chosen one, and within each from the likeliest down.
function grouped(picks) {
  const depth = branch.length, groups = new Map();
  for (const pick of picks.toSorted((a, b) => b.probability - a.probability)) {
    const id = pick.path.length > depth + 1 ? pick.path[depth].id : null;
    groups.set(id, [...(groups.get(id) ?? []), pick]);
  }
  return [...groups].flatMap(([id, members]) => {
    const path = members[0].path.slice(0, depth + 1);
    const onclick = () => choose(path.map(node => node.id));
    const heading = id === null ? [] : [element("button", { title: "Look in this branch", onclick }, described(path.at(-1)))];
    return [
      element("div", { className: "group" }, ...heading),
      ...members.map(pick => choice(pick, depth + 1, percent(pick.probability))),
    ];
  });
}

function worthShowing(picks) {
  const total = picks.reduce((sum, pick) => sum + pick.reward, 0);
  return picks.filter((pick, at) => !at || pick.reward >= LEAST_REWARD * total || pick.probability >= LIKELY);
}

function render(items, notice, picks = [], canGuess = false) {
  $("picks").replaceChildren(...items);
  choices().forEach((button, at) => Object.assign(button.firstChild, { textContent: at + 1, hidden: at > 8 }));
  $("notice").textContent = notice;
  $("guess").hidden = !canGuess;
  $("none").hidden = !picks.length;
  $("none").onclick = () => {
    refused = [...new Set([...refused, ...picks.map(pick => pick.label)])];
    refresh();
  };
  $("restore").hidden = !refused.length;
  $("restore").textContent = `Bring back the ${refused.length} turned down`;
}

function showResult(result) {
  if (!result) return render([], "");
  const isUnknown = result.status === "unknown";
  const notice = "This is like nothing that the model was taught. Search, or choose a branch.";
  if (isUnknown && !guessing && !branch.length) return render([], notice, [], true);
  const picks = worthShowing(result.picks);
  shown = [...new Set([...shown, ...picks.map(pick => pick.label)])];
  const caveat = isUnknown ? "This is like nothing that the model was taught, so these are guesses." : "";
  render(grouped(picks), picks.length ? caveat : "No class is left to suggest here.", picks);
}

function refresh() {
  const turn = ++latest, text = $("search").value.trim();
  return busy(async () => {
    try {
      const suggest = () => request("suggest", { rows: [row], k, within: branch.slice(-1), exclude: refused });
      const [answer, ...levels] = await Promise.all([
        text ? request("search", { text }) : row && suggest(),
        ...[null, ...branch].map(childrenOf),
      ]);
      if (turn !== latest) return;  // An answer may arrive after the next one.
      showBranches(levels);
      if (text) {
        const found = answer.map(entry => choice(entry, 0, entry.is_branch ? "branch" : ""));
        return render([element("div", { className: "group" }), ...found], found.length ? "" : "No class has that name or code.");
      }
      if (answer && model && answer.model !== model) children.clear();  // Its taxonomy may be new.
      model = answer?.model ?? model;
      showResult(answer?.results[0]);
    } catch (error) {
      if (turn === latest) render([], `There are no suggestions: ${error.message}`);
    }
  });
}

$("search").oninput = refresh;
$("restore").onclick = () => {
  refused = [];
  refresh();
};
$("guess").onclick = () => {
  guessing = true;
  refresh();
};
clickOnKey("n", "none");
clickOnKey("g", "guess");
onKey("/", () => $("search").focus());
onKey("123456789", key => choices()[key - 1]?.click());

// The arrows walk the choices. Enter takes the one in focus, or else the first.
document.addEventListener("keydown", event => {
  if ((event.target.matches("select, #name") && event.key !== "Escape") || event.isComposing) return;
  const all = choices(), step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    const field = $("search").value ? $("search") : $("fields").elements[0];
    (all[Math.min(all.indexOf(event.target) + step, all.length - 1)] ?? field)?.focus();
  } else if (event.key === "Enter" && !event.target.matches("button, a")) {
    if (!event.repeat && !isBusy()) all[0]?.click();
  } else if (event.key === "Escape") {
    event.target.blur();
    if ($("search").value) choose(branch);
  } else {
    return;
  }
  event.preventDefault();
});
