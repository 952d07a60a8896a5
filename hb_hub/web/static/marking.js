// Marking stretches of the history with a class.

import { drawChart, drawOverview } from "./chart.js";
import { ask, byId, copyOf } from "./shared.js";

const HOUR = 3600; // all times are in seconds since the epoch
const SHORTEST_DRAG = 4; // pixels

const CLOCK = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit" });
const DAY = new Intl.DateTimeFormat([], { weekday: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

const endOf = ({ from, to }) => (to - from < 20 * HOUR ? CLOCK : DAY).format(1000 * to);
const asInput = (time) => new Date(1000 * time - 60000 * new Date(1000 * time).getTimezoneOffset()).toISOString().slice(0, 16);

export class Marking {
  #marks = []; // each has `from`, `to`, and the field that names its class, so that it follows a change of name
  #data = null;
  #brush = null;
  #end = Infinity; // of what the chart shows
  #shown = 24 * HOUR; // its length
  #asked = "[]";

  /** With `task`, the chart is of the time that can be marked for that running task. */
  constructor(classFields, task = null, changed = () => {}) {
    Object.assign(this, { classFields, task, changed });
    byId("zoom").onchange = () => this.#centre(this.#end - this.#shown / 2);
    byId("earlier").onclick = () => this.#centre(this.#end - 1.25 * this.#width);
    byId("later").onclick = () => this.#centre(this.#end + 0.25 * this.#width);
    byId("overview").onclick = (event) => this.#centre(this.#timeAt(event, byId("overview"), this.#data.start, this.#data.end));
    byId("chart").onpointerdown = (event) => this.#drag(event);
    byId("add-mark").onclick = () => {
      this.#marks.push({ field: this.#brush, from: this.#end - HOUR, to: this.#end });
      this.draw();
      byId("marks").lastElementChild.querySelector("details").open = true;
    };
    addEventListener("resize", () => this.#drawCharts());
  }

  get marks() {
    return this.#marks.map(({ field, from, to }) => ({ class: field.value.trim(), from, to }));
  }

  /** One whose class has gone since keeps its name, so that the hub can say so. */
  set marks(marks) {
    const fieldOf = (value) => this.classFields().find((field) => field.value.trim() === value) ?? { value };
    this.#marks = marks.map((mark) => ({ field: fieldOf(mark.class), from: mark.from, to: mark.to }));
    this.draw();
  }

  uses(field) {
    return this.#marks.some((mark) => mark.field === field);
  }

  get #width() {
    return HOUR * byId("zoom").value;
  }

  async show(sources) {
    const recorded = sources.filter((source) => source.sensor.entity);
    const entities = recorded.map((source) => source.sensor.entity), asked = JSON.stringify(entities);
    if (asked === this.#asked) return;
    this.#asked = asked;
    byId("history-state").textContent = "Reading the history…";
    const data = entities.length ? await ask("history", { entities, task: this.task }).catch((error) => error) : {};
    if (asked !== this.#asked) return;
    this.#data = data.series ? data : null;
    byId("history-state").textContent = data.message ?? "";
    const readAgain = () => {
      this.#asked = "";
      this.show(sources);
    };
    Object.assign(byId("read-again"), { hidden: !data.message, onclick: readAgain });
    byId("marking").hidden = !this.#data;
    data.series?.forEach((series, at) => (series.title = recorded[at].title));
    this.draw();
  }

  draw() {
    const fields = this.classFields();
    if (!fields.includes(this.#brush)) this.#brush = fields[0];
    byId("brushes").replaceChildren(...fields.map((field) => this.#brushButton(field)));
    byId("marks").replaceChildren(...this.#marks.map((mark) => this.#markRow(mark)));
    this.#drawCharts();
    this.changed();
  }

  #hue(field) {
    return `tint-${this.classFields().indexOf(field) % 8}`;
  }

  #drawCharts(dragged = []) {
    if (!this.#data) return;
    const { start, end } = this.#data;
    this.#shown = Math.min(this.#width, end - start);
    this.#end = Math.min(end, Math.max(this.#end, start + this.#shown));
    const view = { from: this.#end - this.#shown, to: this.#end };
    const marks = [...this.#marks, ...dragged].map((mark) => ({ ...mark, hue: this.#hue(mark.field), name: mark.field.value }));
    drawChart(byId("chart"), this.#data, view, marks);
    drawOverview(byId("overview"), this.#data, view, marks);
    byId("earlier").disabled = view.from <= start;
    byId("later").disabled = view.to >= end;
  }

  #centre(time) {
    this.#end = time + this.#width / 2;
    this.#drawCharts();
  }

  #timeAt(event, element, from, to) {
    const box = element.getBoundingClientRect(), share = Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
    return 60 * Math.floor((from + share * (to - from)) / 60);
  }

  #drag(down) {
    const chart = byId("chart"), at = (event) => this.#timeAt(event, chart, this.#end - this.#shown, this.#end);
    const markTo = (event) => ({ field: this.#brush, from: Math.min(at(down), at(event)), to: Math.max(at(down), at(event)) });
    chart.setPointerCapture(down.pointerId);
    chart.onpointermove = (event) => this.#drawCharts([markTo(event)]);
    chart.onpointerup = chart.onpointercancel = (event) => {
      chart.onpointermove = chart.onpointerup = chart.onpointercancel = null;
      if (event.type === "pointerup" && Math.abs(event.clientX - down.clientX) >= SHORTEST_DRAG) this.#add(markTo(event));
      this.draw();
    };
  }

  /** Like paint, a new stretch covers what was there. */
  #add(mark) {
    const left = (old) => [{ ...old, to: Math.min(old.to, mark.from) }, { ...old, from: Math.max(old.from, mark.to) }];
    this.#marks = [...this.#marks.flatMap(left), mark].filter(({ from, to }) => from < to).sort((a, b) => a.from - b.from);
  }

  #brushButton(field) {
    const button = Object.assign(document.createElement("button"), { type: "button", className: `brush-name ${this.#hue(field)}` });
    button.append(document.createElement("i"), field.value || "(no name)");
    if (field === this.#brush) button.ariaPressed = "true";
    button.onclick = () => {
      this.#brush = field;
      for (const each of byId("brushes").children) each.ariaPressed = each === button ? "true" : null;
    };
    return button;
  }

  #markRow(mark) {
    const row = copyOf("mark");
    row.querySelector("span").classList.add(this.#hue(mark.field));
    row.querySelector("bdi").textContent = mark.field.value;
    const showTimes = () => (row.querySelector("small").textContent = `${DAY.format(1000 * mark.from)} to ${endOf(mark)}`);
    showTimes();
    for (const input of row.querySelectorAll("input")) {
      input.value = asInput(mark[input.dataset.end]);
      input.onchange = () => {
        if (input.value) mark[input.dataset.end] = new Date(input.value) / 1000;
        showTimes();
        this.#drawCharts();
      };
    }
    row.querySelector("button").onclick = () => {
      this.#marks = this.#marks.filter((each) => each !== mark);
      this.draw();
    };
    return row;
  }
}
