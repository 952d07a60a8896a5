// Drawing the history. A series has the lowest and the highest value of each step of time, or null where it has none.

const ROW = 74, TITLE = 20, FOOT = 22, HEAD = 20, OVERVIEW = 34; // pixels
const TICK_HOURS = [1, 2, 3, 6, 12, 24, 48, 96];
const TICK_ROOM = 64; // pixels for one label

function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

const scaleOf = (view, width) => (time) => (width * (time - view.from)) / (view.to - view.from);

function line(data, series, view, x, top, height) {
  const y = (value) => (top + height * (1 - (value - series.lowest) / (series.highest - series.lowest || 1))).toFixed(1);
  const first = Math.max(0, Math.floor((view.from - data.start) / data.step)), last = Math.ceil((view.to - data.start) / data.step);
  let path = "", joined = false;
  series.steps.slice(first, last + 1).forEach((step, at) => {
    const left = x(data.start + (first + at) * data.step).toFixed(1);
    if (step) path += `${joined ? "V" : "M" + left + " "}${y(step[0])}V${y(step[1])}H${x(data.start + (first + at + 1) * data.step).toFixed(1)}`;
    joined = Boolean(step);
  });
  return shape("path", { d: path, class: "series" });
}

function band(mark, x, height, kind = mark.hue) {
  return shape("rect", { x: x(mark.from), width: Math.max(1, x(mark.to) - x(mark.from)), height, class: `band ${kind}` });
}

function* ticks(view, width) {
  const hours = TICK_HOURS.find((each) => (width * each * 3600) / (view.to - view.from) >= TICK_ROOM) ?? 96;
  const date = new Date(1000 * view.from);
  date.setHours(0, 0, 0, 0);
  for (; date / 1000 <= view.to; date.setHours(date.getHours() + hours)) {
    const label = date.getHours() ? { hour: "2-digit", minute: "2-digit" } : { weekday: "short", day: "numeric" };
    if (date / 1000 >= view.from) yield [date / 1000, date.toLocaleString([], label)];
  }
}

function axis(view, x, width, height) {
  return [...ticks(view, width)].flatMap(([time, label]) => [
    shape("line", { x1: x(time), x2: x(time), y2: height + 4, class: "tick" }),
    ...(x(time) > 18 && x(time) < width - 18 ? [shape("text", { x: x(time), y: height + 16, "text-anchor": "middle" }, label)] : []),
  ]);
}

export function drawChart(holder, data, view, marks) {
  const width = holder.clientWidth, height = HEAD + ROW * data.series.length, x = scaleOf(view, width);
  const day = (time) => new Date(1000 * time).toLocaleDateString([], { weekday: "short", day: "numeric", month: "short" });
  const svg = holder.firstChild ?? holder.appendChild(shape("svg", { role: "img" }));
  Object.assign(svg.dataset, view);
  svg.setAttribute("height", height + FOOT);
  svg.setAttribute("aria-label", `The history from ${day(view.from)} to ${day(view.to)}`);
  const named = marks.filter((mark) => x(mark.to) - Math.max(0, x(mark.from)) > 7 * mark.name.length + 4);
  svg.replaceChildren(
    ...marks.map((mark) => band(mark, x, height)),
    ...axis(view, x, width, height),
    ...named.map((mark) => shape("text", { x: Math.max(0, x(mark.from)) + 3, y: 14, class: "name" }, mark.name)),
    ...data.series.flatMap((series, at) => [
      shape("text", { x: 4, y: HEAD + at * ROW + 12, class: "name" }, `${series.title} · ${series.scale}`),
      line(data, series, view, x, HEAD + at * ROW + TITLE, ROW - TITLE - 8),
    ]),
  );
}

export function drawOverview(svg, data, view, marks) {
  const all = { from: data.start, to: data.end }, width = svg.getBoundingClientRect().width, x = scaleOf(all, width);
  svg.setAttribute("height", OVERVIEW + FOOT);
  svg.replaceChildren(
    ...marks.map((mark) => band(mark, x, OVERVIEW)),
    ...axis(all, x, width, OVERVIEW),
    line(data, data.series[0], all, x, 4, OVERVIEW - 8),
    band(view, x, OVERVIEW, "window"),
  );
}
