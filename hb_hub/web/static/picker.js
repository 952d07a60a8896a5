// The searchable list of what could be a sensor, with live values.

import { ask, byId, copyOf } from "./shared.js";

const PAUSE = 2000; // milliseconds between looks at the values
const TYPING = 150; // milliseconds after a key

const keyOf = (sensor) => JSON.stringify([sensor.mqtt, sensor.entity, sensor.clock, sensor.field, sensor.match?.id]);

export class Picker {
  #chosen = new Map();
  #rows = new Map();
  #timer;
  #latest;
  #listedFor;

  /** `present` are sensors that the task has already. */
  constructor(changed, present = []) {
    this.start = "";
    this.changed = changed;
    this.present = new Set(present.map(keyOf));
    byId("search").oninput = () => this.look(TYPING);
    byId("search").onkeydown = (event) => event.key !== "Enter";
  }

  get chosen() {
    return [...this.#chosen.values()];
  }

  get #query() {
    return String(new URLSearchParams({ q: byId("search").value, start: this.start, task: byId("settings")?.dataset.task ?? "" }));
  }

  choose(source, wanted) {
    const key = keyOf(source.sensor);
    if (wanted) this.#chosen.set(key, source);
    else this.#chosen.delete(key);
    if (this.#rows.has(key)) this.#rows.get(key).querySelector("input").checked = wanted;
    byId("chosen").replaceChildren(...this.chosen.map((each) => this.#chip(each)));
    this.changed();
  }

  look(after = 0) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#fetch(), after);
  }

  async #fetch() {
    if (document.hidden || !byId("picker").checkVisibility()) return this.look(PAUSE / 4);
    const query = this.#query;
    const mine = (this.#latest = Symbol());
    const found = await ask(`sources?${query}`).catch((error) => ({ problems: [error.message] }));
    if (mine !== this.#latest) return;
    Object.assign(byId("source-problems"), { textContent: found.problems.join(" "), hidden: !found.problems.length });
    if (found.sources) this.#show(found, query);
    if (query === this.#query) this.look(PAUSE);
  }

  /** Under one search, rows keep their places and newcomers go to the end, so that none moves from under a finger. */
  #show({ sources, more }, query) {
    if (query !== this.#listedFor) {
      this.#listedFor = query;
      this.#rows.clear();
      byId("sources").replaceChildren();
    }
    for (const source of sources) {
      const key = keyOf(source.sensor);
      if (!this.#rows.has(key)) this.#rows.set(key, byId("sources").appendChild(this.#row(source, key)));
      this.#rows.get(key).querySelector(".value").textContent = source.value;
    }
    byId("more").textContent = more ? `Search to see ${more} more.` : this.#rows.size ? "" : "Nothing has those words.";
  }

  #row(source, key) {
    const row = copyOf("source"), box = row.querySelector("input");
    row.querySelector(".title").textContent = source.title;
    row.querySelector(".detail").textContent = source.detail;
    box.disabled = this.present.has(key);
    box.checked = box.disabled || this.#chosen.has(key);
    box.onchange = () => this.choose(source, box.checked);
    return row;
  }

  #chip(source) {
    const chip = copyOf("chip");
    chip.querySelector("bdi").textContent = source.title;
    Object.assign(chip.firstChild, { ariaLabel: `Drop ${source.title}`, onclick: () => this.choose(source, false) });
    return chip;
  }
}
