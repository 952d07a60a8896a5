// The page for a new task.

import { Marking } from "./marking.js";
import { goOn } from "./notice.js";
import { Picker } from "./picker.js";
import { ask, byId, copyOf, whileBusy } from "./shared.js";

const form = byId("new-task"), classFields = () => [...byId("classes").querySelectorAll("input")];
const marking = new Marking(classFields);
const picker = new Picker(() => {
  marking.show(picker.chosen);
  byId("create").textContent = picker.chosen.length ? "Create the task" : "Create it without sensors";
});
let suggested = { name: "", sources: [] };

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
    row.remove();
    classesChanged();
  };
  return field;
}

function startFrom(radio) {
  const start = JSON.parse(radio.dataset.start);
  if (byId("name").value === suggested.name) byId("name").value = start.name;
  for (const source of suggested.sources) picker.choose(source, false);
  for (const source of start.sources) picker.choose(source, true);
  byId("classes").replaceChildren();
  start.classes.forEach(addClass);
  classesChanged();
  byId("advice").textContent = start.advice;
  byId("details").hidden = false;
  suggested = start;
  picker.start = radio.value;
  picker.changed();
  picker.look();
}

async function showProgress(task) {
  const share = (await ask("progress").catch(() => ({})))[task];
  if (share && byId("create").disabled) byId("create").textContent = `Learning from the history: ${Math.round(100 * share)} %`;
}

function refuse(text) {
  Object.assign(byId("refusal"), { textContent: text, hidden: false }).scrollIntoView({ block: "center" });
}

for (const radio of form.elements.start) {
  radio.onchange = () => startFrom(radio);
  if (radio.checked) startFrom(radio); // on a slow line, before this script had come
}

byId("add-class").onclick = () => {
  addClass("").focus();
  classesChanged();
};

// Enter in a field would make the task before its sensors are chosen.
form.onkeydown = (event) => !(event.key === "Enter" && event.target.matches("input"));

form.onsubmit = (event) => {
  event.preventDefault();
  byId("refusal").hidden = true;
  const wanted = {
    start: picker.start,
    name: byId("name").value,
    classes: classFields().map((field) => field.value),
    sensors: picker.chosen.map((source) => source.sensor),
    marks: marking.marks,
  };
  const create = async () => {
    const timer = wanted.marks.length && setInterval(showProgress, 700, wanted.name.trim());
    const { task, labels } = await ask("tasks", wanted).finally(() => clearInterval(timer));
    const text = labels ? `It has learnt from ${labels} moments of your stretches.` : "It is running. Tell it what it is right now.";
    goOn(`tasks/${encodeURIComponent(task)}`, wanted.sensors.length ? text : "It is waiting for sensors.");
  };
  whileBusy(byId("create"), wanted.marks.length ? "Learning from the history…" : "Starting it…", create, refuse);
};
