// The page of a task's settings. Each form is one change.

import { goOn, notice } from "./notice.js";
import { Picker } from "./picker.js";
import { ask, byId, whileBusy } from "./shared.js";

const path = `tasks/${encodeURIComponent(byId("settings").dataset.task)}`;
const present = [...document.querySelectorAll("[data-sensor]")].map((line) => JSON.parse(line.dataset.sensor));
const picker = byId("picker") && new Picker(() => (byId("add").disabled = !picker.chosen.length), present.filter(Boolean));
picker?.look();
byId("settings").inert = false; // until now a form would have been sent without this script

/** Not the browser's own box, which an app's web view may never show. */
function confirmed(question) {
  const dialog = byId("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

for (const form of document.querySelectorAll("form[data-change]")) {
  const entries = () => JSON.stringify([...new FormData(form)]), unedited = entries();
  const guarded = form.querySelector("[data-when-edited]");
  if (guarded) form.oninput = () => (guarded.disabled = entries() === unedited);

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.dataset.confirm && !(await confirmed(form.dataset.confirm))) return;
    const change = { ...JSON.parse(form.dataset.change), ...Object.fromEntries(new FormData(form)) };
    if (form.elements.phones) change.phones = new FormData(form).getAll("phones");
    if (change.change === "add-sensors") change.sensors = picker.chosen.map((source) => source.sensor);
    const make = async () => goOn(change.change === "remove-task" ? "" : `${path}/settings`, (await ask(path, change)).done);
    whileBusy(event.submitter, "Saving…", make, (text) => notice(text, true));
  };
}
