// The page of a task's settings. Each form is one change, and what is typed in the others outlasts it.

import { Marking } from "./marking.js";
import { goOn, notice } from "./notice.js";
import { Picker } from "./picker.js";
import { ask, byId, followLearning, keepDraft, pathOf, whileBusy } from "./shared.js";

const { task, classes } = byId("settings").dataset, path = pathOf(task);
const forms = [...document.querySelectorAll("form[data-change]")], kindOf = (form) => JSON.parse(form.dataset.change).change;
const sensors = [...document.querySelectorAll("[data-source]")].map((line) => JSON.parse(line.dataset.source)).filter((each) => each.sensor);
const classFields = JSON.parse(classes).map((value) => ({ value }));
const marking = byId("history") && new Marking(() => classFields, task, () => (byId("teach").disabled = !marking.marks.length));
const adding = byId("adding") && new Picker(byId("adding"), () => (byId("add").disabled = !adding.chosen.length), sensors);
const teacher = byId("teacher") && new Picker(byId("teacher"), () => (byId("choose").disabled = !teacher.chosen.length), sensors);

const fieldsOf = (form) => [...form.elements].filter((field) => field.name);
const keyOf = (field) => JSON.stringify([field.form.dataset.change, field.name, field.type === "checkbox" && field.value]);
const property = (field) => (field.type === "checkbox" ? "checked" : "value");
const unedited = new Map(forms.flatMap(fieldsOf).map((field) => [field, field[property(field)]]));
const isEdited = (field) => field[property(field)] !== unedited.get(field);
let saved = null, learning = false; // the form whose change was made, and whether marks are on their way

const draft = keepDraft(path, () => ({
  fields: forms.filter((form) => form !== saved).flatMap(fieldsOf).filter(isEdited).map((field) => [keyOf(field), field[property(field)]]),
  adding: adding?.chosen,
  teacher: teacher?.chosen.length ? teacher.chosen : undefined,
  marks: marking?.marks,
  learning,
}));

function restore(before) {
  const typed = new Map(before.fields);
  for (const field of unedited.keys()) if (typed.has(keyOf(field))) field[property(field)] = typed.get(keyOf(field));
  for (const source of before.adding ?? []) adding.choose(source, (byId("adding").open = true));
  for (const source of before.teacher ?? JSON.parse(byId("teacher")?.dataset.chosen ?? "[]")) teacher.choose(source, true);
  if (before.marks?.length) [marking.marks, byId("history").open] = [before.marks, true];
  if (before.learning) send(byId("teach").form, byId("teach"), () => followLearning(task, byId("teach")));
}

/** Not the browser's own box, which an app's web view may never show. */
function confirmed(question) {
  const dialog = byId("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

function changeIn(form) {
  const data = new FormData(form), change = JSON.parse(form.dataset.change);
  for (const [name, value] of data) {
    const [, group, key] = name.match(/^(options|says):(.*)$/s) ?? [];
    Object.assign(change, group ? { [group]: { ...change[group], [key]: value } } : { [name]: value });
  }
  if (form.elements.phones) change.phones = data.getAll("phones");
  if (change.change === "add-sensors") change.sensors = adding.chosen.map((source) => source.sensor);
  if (change.change === "mark-history") change.marks = marking.marks;
  if (change.says) change.teacher = teacher.chosen[0].sensor;
  return change;
}

function send(form, button, request) {
  const kind = kindOf(form);
  const make = async () => {
    learning = kind === "mark-history";
    const { done } = await request();
    [saved, learning] = [form, false];
    if (kind === "mark-history") marking.marks = [];
    if (kind === "remove-task") draft.drop();
    for (const picker of { "add-sensors": [adding], "set-teacher": [teacher] }[kind] ?? []) picker.forget();
    goOn(kind === "remove-task" ? "" : `${path}/settings`, done);
  };
  whileBusy(button, "Saving…", make, (error) => {
    learning &&= !error.refused;
    notice(error.message, true);
  });
}

if (teacher) teacher.single = true;
restore(draft.before ?? {});
if (marking) byId("history").ontoggle = () => marking.show(sensors);

for (const form of forms) {
  const guarded = form.querySelector("[data-when-edited]");
  if (guarded) (form.oninput = () => (guarded.disabled = !fieldsOf(form).some(isEdited)))();

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.dataset.confirm && !(await confirmed(form.dataset.confirm))) return;
    const request = () => ask(path, changeIn(form)), button = event.submitter;
    send(form, button, kindOf(form) === "mark-history" ? () => followLearning(task, button, request()) : request);
  };
}
byId("settings").inert = false; // until now a form would have been sent without this script
