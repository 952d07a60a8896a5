// Times in the viewer's zone and language.

const MINUTE = 60, HOUR = 3600, DAY = 86400;
const TICKS = [MINUTE, 2 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
const TICK_ROOM = 70; // pixels for one label of the axis

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const TIME = { hour: "numeric", minute: "2-digit" }, DATE = { month: "short", day: "numeric" };
const asTime = format(TIME), asDate = format(DATE), asBoth = format({ weekday: "short", ...DATE, ...TIME });
const asSeconds = format({ timeStyle: "medium" }), asExact = format({ dateStyle: "medium", timeStyle: "medium" });
const asZoned = format({ ...TIME, timeZoneName: "short" });

let skew = 0; // milliseconds by which the gateway's clock is ahead of this one

export function setGatewayTime(seconds) {
  skew = 1000 * seconds - Date.now();
}

export const gatewayTime = () => Date.now() + skew;

function ago(date) {
  const seconds = (gatewayTime() - date) / 1000;
  if (seconds < 15) return "just now";
  const [size, unit] = [[DAY, "days"], [HOUR, "h"], [MINUTE, "min"], [1, "s"]].find(([size]) => seconds >= 2 * size);
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

function clock(date) {
  return Math.abs(Date.now() - date) < 2000 * MINUTE ? asSeconds(date) : minute(date);
}

function minute(date) {
  return date.toDateString() === new Date().toDateString() ? asTime(date) : asBoth(date);
}

/** The moments at which the clock shows what it does at this one: two in the hour that repeats when it goes back. */
function namesakes(time) {
  const shift = 60000 * (new Date(time + 1000 * DAY).getTimezoneOffset() - new Date(time - 1000 * DAY).getTimezoneOffset());
  return shift > 0 ? [time - shift, time, time + shift].filter((each) => asInput(each) === asInput(time)) : [time];
}

const ORDINALS = ["first", "second"];

export function showTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    const date = new Date(time.dateTime), both = time.dataset.form === "ago" ? [] : namesakes(+date);
    const text = { ago, clock, minute, end: asTime, exact: asExact }[time.dataset.form](date) + (both[1] ? ` (the ${ORDINALS[both.indexOf(+date)]})` : "");
    if (time.textContent !== text) time.textContent = text;
    time.title = asExact(date);
  }
}

/** Fills each field of a span, and offers a choice beside one that names two moments. */
function fillTimes(root) {
  for (const input of root.querySelectorAll("input[data-time]")) {
    const time = 1000 * input.step * Math[input.name === "to" ? "ceil" : "floor"](input.dataset.time / input.step), both = namesakes(time);
    input.defaultValue = asInput(time);
    if (!both[1] || input.nextElementSibling) continue;
    const choice = Object.assign(document.createElement("select"), { id: `${input.closest("[id]").id}-${input.name}-${both[0]}` });
    choice.setAttribute("aria-label", "The clocks went back. Which of the two?");
    choice.append(...both.map((each, at) => new Option(`the ${ORDINALS[at]} ${asZoned(each)}`, at, each === time, each === time)));
    input.after(choice);
  }
}

export function dressTimes(root) {
  showTimes(root);
  fillTimes(root);
}

/** What a field of a span says, in milliseconds. */
export function timeIn(input) {
  const time = new Date(input.value).getTime();
  return namesakes(time)[input.nextElementSibling?.value ?? 0] ?? time;
}

/** Ticks fall on round local times, which only the browser knows. */
export function drawAxes(root) {
  const axes = [...root.querySelectorAll(".axis")], widths = axes.map((axis) => axis.getBoundingClientRect().width);
  axes.forEach((axis, at) => drawAxis(axis, widths[at]));
}

function drawAxis(axis, pixels) {
  const period = axis.closest("[data-start]").dataset, start = Number(period.start), span = period.end - start;
  const step = TICKS.find((size) => (pixels * size) / span >= TICK_ROOM) ?? TICKS.at(-1);
  const add = (name, attributes) => {
    const element = axis.appendChild(document.createElementNS(axis.namespaceURI, name));
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    return element;
  };
  axis.replaceChildren();
  const tick = new Date(1000 * start);
  for (tick.setHours(0, 0, 0, 0); tick < 1000 * (start + span); ) {
    const share = (tick / 1000 - start) / span, x = `${100 * share}%`;
    if (share >= 0 && (1 - share) * pixels > TICK_ROOM / 5) {
      add("line", { x1: x, x2: x, y1: -3, y2: 2 });
      add("text", { x, y: 15 }).textContent = tick.getHours() || tick.getMinutes() ? asTime(tick) : asDate(tick);
    }
    if (step >= DAY) tick.setDate(tick.getDate() + step / DAY);
    else tick.setTime(tick.getTime() + 1000 * step);
  }
}

/** The value of a `datetime-local` input. */
function asInput(milliseconds) {
  return new Date(milliseconds - 60000 * new Date(milliseconds).getTimezoneOffset()).toISOString().slice(0, 19);
}
