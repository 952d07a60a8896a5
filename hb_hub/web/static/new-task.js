// The page for a new task. What is typed and marked outlasts a reload.

import { Marking } from "./marking.js";
import { goOn, notice } from "./notice.js";
import { Picker } from "./picker.js";
import { ask, byId, copyOf, followLearning, keepDraft, pathOf, refuse, whileBusy } from "./shared.js";

const form = byId("new-task"), classFields = () => [...byId("classes").querySelectorAll("input")];
const classes = () => classFields().map((field) => field.value);
const marking = new Marking(classFields);
const picker = new Picker(form, () => {
  marking.show(picker.chosen);
  byId("unrecorded").hidden = !picker.chosen.some((source) => source.sensor.mqtt);
  byId("history").hidden = !marking.marks.length && !picker.chosen.some((source) => source.sensor.entity);
  if (!byId("create").disabled) byId("create").textContent = picker.chosen.length ? "Create the task" : "Create it without sensors";
});
let suggested = { name: "", classes: [], sources: [] }; // by the starting point, and not chosen by hand
let learning = false;

const wanted = () => ({ start: picker.start, name: byId("name").value, classes: classes(), marks: marking.marks });
const draft = keepDraft("new", () => ({ ...wanted(), sources: picker.chosen, suggested, learning }));

function classesChanged() {
  classFields().forEach((field, at, all) => {
    field.ariaLabel = `Class ${at + 1}`;
    field.nextElementSibling.hidden = all.length <= 2;
  });
  marking.draw();
}

function addClass(name) {
  const row = byId("classes").appendChild(copyOf("class")), field = row.querySelector("input");
  Object.assign(field, { value: name, oninput: classesChanged });
  row.querySelector("button").onclick = () => {
    if (marking.uses(field)) return notice("Stretches are marked with this class. Remove them first.", true);
    row.remove();
    classesChanged();
  };
  return field;
}

function setClasses(names) {
  byId("classes").replaceChildren();
  names.forEach(addClass);
  classesChanged();
}

/** A starting point replaces only what the one before had suggested. */
function startFrom(radio) {
  const start = JSON.parse(radio.dataset.start);
  if (byId("name").value === suggested.name) byId("name").value = start.name;
  if (String(classes()) === String(suggested.classes) && !marking.marks.length) setClasses(start.classes);
  for (const source of suggested.sources) picker.choose(source, false);
  suggested = { ...start, sources: start.sources.filter((source) => !picker.has(source)) };
  for (const source of suggested.sources) picker.choose(source, true);
  show(radio);
}

function show(radio) {
  byId("advice").textContent = JSON.parse(radio.dataset.start).advice;
  byId("details").hidden = false;
  picker.start = radio.value;
  picker.changed();
  picker.look();
}

function restore(before) {
  form.elements.start.value = before.start;
  [byId("name").value, suggested] = [before.name, before.suggested];
  setClasses(before.classes);
  marking.marks = before.marks;
  for (const source of before.sources) picker.choose(source, true);
  show(form.querySelector("[name=start]:checked"));
  if (before.learning) create(() => followLearning(before.name.trim(), byId("create")));
}

function create(request) {
  const work = async () => {
    learning = marking.marks.length > 0;
    const { done } = await request();
    draft.drop();
    goOn(pathOf(byId("name").value.trim()), done);
  };
  byId("refusal").hidden = true;
  whileBusy(byId("create"), "Starting it…", work, (error) => {
    learning &&= !error.refused;
    refuse(error);
  });
}

for (const radio of form.elements.start) {
  radio.onchange = () => startFrom(radio);
  if (radio.checked && !draft.before?.start) startFrom(radio); // on a slow line, before this script had come
}
if (draft.before?.start) restore(draft.before);

byId("name").onchange = () => picker.look();
byId("add-class").onclick = () => {
  addClass("").focus();
  classesChanged();
};

// Enter in a field would make the task before its sensors are chosen.
form.onkeydown = (event) => !(event.key === "Enter" && event.target.matches("input"));

form.onsubmit = (event) => {
  event.preventDefault();
  const request = () => ask("tasks", { ...wanted(), sensors: picker.chosen.map((source) => source.sensor) });
  create(marking.marks.length ? () => followLearning(byId("name").value.trim(), byId("create"), request()) : request);
};
