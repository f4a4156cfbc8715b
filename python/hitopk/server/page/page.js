// The two screens: typing a row to get suggestions, and working through a queue.

import { $, act, busy, clickOnKey, element, request, tell } from "./common.js";
import { codeOf, onAccept, show } from "./picker.js";

const named = entry => `${entry.name} ${codeOf(entry)}`.trim();
const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
const coder = () => $("name").value.trim();

function typing(inputs) {
  const fields = inputs.map(({ name, kind }) =>
    element("input", { name, maxLength: 10000, inputMode: kind === "number" ? "decimal" : "text" }));
  const labels = inputs.length === 1 && inputs[0].kind === "text" ? ["Describe it"] : inputs.map(input => input.name);
  $("fields").append(...fields.map((field, at) => element("label", {}, labels[at], field)));
  // A browser's own field for numbers would read "1,5" as 15. Sent as text, it gets an error.
  const isNumber = field => field.inputMode === "decimal" && /^\s*[-+]?(\d+\.?\d*|\.\d+)\s*$/.test(field.value);
  const valueOf = field => !field.value.trim() ? null : isNumber(field) ? Number(field.value) : field.value;
  const read = () => Object.fromEntries(fields.map(field => [field.name, valueOf(field)]));
  const isBlank = () => fields.every(field => valueOf(field) === null);
  let id = newId();  // It stays until the row changes, so that a retry adds no second pick.

  $("fields").oninput = () => {
    id = newId();
    tell("");
    show(isBlank() ? null : read(), { keepBranch: true });
  };
  onAccept(async (entry, screen) => {
    if (isBlank()) return tell("Describe it first, so that the model can learn from your choice.");
    await request("picks", { id, row: read(), label: entry.label, by: coder() || null, ...screen });
    id = newId();
    $("fields").reset();
    fields[0].focus();
    await show(null);
    tell(`Saved: ${named(entry)}`, true);
  });
  fields[0].focus();
  return show(null);
}

function reviewing() {
  let row = null, last = null, by = "";  // `by` is the name under which `row` is held.

  async function next() {
    by = coder();
    const turn = await request("review/next", { by });
    ({ row, last } = turn);
    const { reviewed, to_review, automatic, yours } = turn.progress, count = x => x.toLocaleString();
    $("title").textContent = `Review ${turn.table}`;
    Object.assign($("bar"), { max: to_review || 1, value: to_review ? reviewed : 1 });
    $("progress").textContent = `${count(reviewed)} of ${count(to_review)} reviewed, ${count(yours)} by you. ${count(automatic)} needed no review.`;
    $("cells").replaceChildren(...(row?.cells ?? []).flatMap(([name, cell]) => cell ? [
      element("dt", {}, name),
      element("dd", { className: Object.keys(row.inputs).some(key => key.toLowerCase() === name.toLowerCase()) ? "input" : "" }, cell),
    ] : []));
    $("queue").hidden = false;
    $("work").hidden = $("skip").hidden = !row;
    $("undo").hidden = !last;
    $("again").hidden = Boolean(row) || reviewed === to_review;
    document.activeElement.blur();  // So that the next key is a command.
    await show(row?.inputs ?? null);
    if (!row) tell(reviewed === to_review ? "Every row is done." : "Other people have the remaining rows.", true);
  }

  async function step(path, body, message) {
    try {
      await request(`review/${path}`, { by, ...body });
      tell(message, true);
    } catch (error) {
      if (error.status !== 409) throw error;
      tell(`That did not go through: ${error.message}`);
    }
    await next();
  }

  onAccept((entry, screen) => step("accept", { number: row.number, label: entry.label, ...screen }, `Row ${row.number}: ${named(entry)}`));
  $("skip").onclick = () => act(() => step("skip", { number: row.number }, `Skipped row ${row.number}.`));
  $("undo").onclick = () => act(() => step("undo", { number: last.number }, `Took back ${named(last)}.`));
  const resume = () => {
    tell(coder() ? "" : "Type your name and press Enter.");
    return coder() && next();
  };
  $("again").onclick = () => act(resume);
  $("who").addEventListener("submit", () => act(resume));
  clickOnKey("s", "skip");
  clickOnKey("u", "undo");
  $("cells").hidden = false;
  $("work").hidden = true;
  if (!coder()) $("name").focus();
  return resume();
}

$("name").value = sessionStorage.getItem("hitopk-name") ?? "";
$("name").oninput = () => sessionStorage.setItem("hitopk-name", coder());
$("who").onsubmit = $("fields").onsubmit = event => event.preventDefault();
busy(async () => {
  const { inputs, review } = await request("model");
  await (review ? reviewing() : typing(inputs));
}).catch(error => tell(`The service did not answer: ${error.message}`));
