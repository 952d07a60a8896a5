// The searchable list of what could be a sensor, with live values.

import { ask, byId } from "./shared.js";

const PAUSE = 2000; // milliseconds between looks at the values
const TYPING = 150; // milliseconds after a key

const keyOf = (sensor) => JSON.stringify([sensor.mqtt, sensor.entity, sensor.clock, sensor.field, sensor.match?.id]);

export class Picker {
  #chosen = new Map();
  #rows = new Map();
  #timer;
  #latest;
  #listedFor;

  /** It is the list within `holder`. `present` are the sources that the task has already. */
  constructor(holder, changed, present = []) {
    this.start = "";
    this.single = false;
    this.changed = changed;
    this.present = new Set(present.map((source) => keyOf(source.sensor)));
    this.part = (selector) => holder.querySelector(`.picker ${selector}`);
    this.part("[type=search]").oninput = () => this.look(TYPING);
    this.part("[type=search]").onkeydown = (event) => event.key !== "Enter";
    this.look();
  }

  get chosen() {
    return [...this.#chosen.values()];
  }

  get #query() {
    const task = byId("settings")?.dataset.task ?? byId("name").value;
    return String(new URLSearchParams({ q: this.part("[type=search]").value, start: this.start, task }));
  }

  has(source) {
    return this.#chosen.has(keyOf(source.sensor));
  }

  forget() {
    for (const source of this.chosen) this.choose(source, false);
  }

  choose(source, wanted) {
    const key = keyOf(source.sensor);
    if (wanted && this.single) this.forget();
    if (wanted) this.#chosen.set(key, source);
    else this.#chosen.delete(key);
    if (this.#rows.has(key)) this.#rows.get(key).querySelector("input").checked = wanted;
    this.part(".chips").replaceChildren(...this.chosen.map((each) => this.#chip(each)));
    this.changed();
  }

  look(after = 0) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#fetch(), after);
  }

  async #fetch() {
    if (document.hidden || !this.part(".sources").checkVisibility()) return this.look(PAUSE / 4);
    const query = this.#query;
    const mine = (this.#latest = Symbol());
    const found = await ask(`sources?${query}`).catch((error) => ({ problems: [error.message] }));
    if (mine !== this.#latest) return;
    Object.assign(this.part(".complaint"), { textContent: found.problems.join(" "), hidden: !found.problems.length });
    if (found.sources) this.#show(found, query);
    if (query === this.#query) this.look(PAUSE);
  }

  /** Under one search, rows keep their places and newcomers go to the end, so that none moves from under a finger. */
  #show({ sources, more, secret }, query) {
    if (query !== this.#listedFor) {
      this.#listedFor = query;
      this.#rows.clear();
      this.part(".sources").replaceChildren();
    }
    for (const source of sources) {
      const key = keyOf(source.sensor);
      if (!this.#rows.has(key)) this.#rows.set(key, this.part(".sources").appendChild(this.#row(source, key)));
      this.#rows.get(key).querySelector(".value").textContent = source.value;
    }
    const rest = more ? `Search to see ${more} more.` : this.#rows.size || secret ? "" : "Nothing has those words.";
    this.part(".more").textContent = rest + (secret ? ` ${secret} left out, as they look like passwords or codes.` : "");
  }

  #copyOf(template) {
    return this.part(`.${template}-template`).content.firstElementChild.cloneNode(true);
  }

  #row(source, key) {
    const row = this.#copyOf("row"), box = row.querySelector("input");
    row.querySelector(".title").textContent = source.title;
    row.querySelector(".detail").textContent = source.detail;
    box.disabled = this.present.has(key);
    box.checked = box.disabled || this.#chosen.has(key);
    box.onchange = () => this.choose(source, box.checked);
    return row;
  }

  #chip(source) {
    const chip = this.#copyOf("chip");
    chip.querySelector("bdi").textContent = source.title;
    Object.assign(chip.firstChild, { ariaLabel: `Drop ${source.title}`, onclick: () => this.choose(source, false) });
    return chip;
  }
}
