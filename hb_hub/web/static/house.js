// The page that proposes a task for each room and appliance.

import { goOn } from "./notice.js";
import { ask, byId, copyOf, followLearning, keepDraft, refuse, whileBusy } from "./shared.js";

const rows = new Map(); // each proposal's task, by its row
const nameOf = (row) => row.querySelector(".name"), tickOf = (row) => row.querySelector(".tick input");
const ticked = () => [...rows].filter(([row]) => tickOf(row).checked).map(([row, task]) => ({ ...task, name: nameOf(row).value }));
const edits = () => Object.fromEntries([...rows].map(([row, task]) => [task.name, [tickOf(row).checked, nameOf(row).value]]));
const draft = keepDraft("house", () => ({ ...draft.before, ...edits() }));

function count() {
  const { length } = ticked();
  Object.assign(byId("create"), { disabled: !length, textContent: `Create ${length} ${length === 1 ? "task" : "tasks"}` });
}

async function fill(section) {
  const status = section.querySelector("[role=status]");
  const { proposals = [], message } = await ask(`proposals?start=${section.dataset.start}`).catch((error) => error);
  Object.assign(status, { textContent: message ?? section.dataset.none, hidden: proposals.length > 0 });
  for (const { task, reason } of proposals) {
    const row = section.querySelector("ul").appendChild(copyOf("proposal"));
    [tickOf(row).checked, nameOf(row).value] = draft.before?.[task.name] ?? [true, task.name];
    tickOf(row).ariaLabel = `Create ${task.name}`;
    row.querySelector("small").textContent = reason;
    rows.set(row, task);
  }
  count();
}

document.querySelectorAll("[data-start]").forEach(fill);
byId("house").onchange = count;
byId("house").onkeydown = (event) => !(event.key === "Enter" && event.target.matches("input"));
byId("house").onsubmit = (event) => {
  event.preventDefault();
  const create = async () => {
    const request = ask("house", { tasks: ticked() });
    for (const [row, task] of rows) {
      if (task.from_history) followLearning(nameOf(row).value.trim(), row.querySelector("small"), request).catch(() => {});
    }
    const { done } = await request;
    draft.drop();
    goOn("", done);
  };
  whileBusy(byId("create"), "Starting them…", create, refuse);
};
