// On the timeline a tap picks a round, and a drag marks a stretch.

import { choose } from "./live.js";
import { gatewayTime } from "./times.js";

const DRAG = 10; // pixels that a tap may slip
const REACH = 14; // pixels within which a tap on the row of labels means the nearest label

let drag;

function place(timeline, x) {
  const box = timeline.querySelector(".overlay").getBoundingClientRect();
  return Math.min(1, Math.max(0, (x - box.left) / box.width));
}

function secondAt(timeline, x) {
  const start = Number(timeline.dataset.start), second = start + (timeline.dataset.end - start) * place(timeline, x);
  return Math.round(Math.min(second, gatewayTime() / 1000));
}

function labelNear({ target, clientX }) {
  const distance = (mark) => Math.abs(mark.querySelector("rect").getBoundingClientRect().x - clientX);
  const marks = [...(target.closest(".marks")?.querySelectorAll("[data-round]") ?? [])];
  return marks.filter((mark) => distance(mark) <= REACH).sort((a, b) => distance(a) - distance(b))[0]?.dataset.round;
}

function move({ clientX }) {
  if (!drag || (!drag.timeline.matches(".dragging") && Math.abs(clientX - drag.x) < DRAG)) return;
  const [a, b] = [drag.x, clientX].map((x) => 100 * place(drag.timeline, x)), shade = drag.timeline.querySelector(".marked");
  drag.timeline.classList.add("dragging");
  shade.setAttribute("x", `${Math.min(a, b)}%`);
  shade.setAttribute("width", `${Math.abs(a - b)}%`);
}

function release(event) {
  if (!drag) return;
  const { timeline, x, label } = drag, dragged = timeline.matches(".dragging");
  const seconds = [x, event.clientX].map((each) => secondAt(timeline, each)).sort((a, b) => a - b);
  drag = null;
  timeline.classList.remove("dragging");
  if (event.type === "pointercancel") return dragged && choose({});
  const picked = dragged ? { marked: seconds.join("-") } : label ? { round: label } : { at: seconds[0] };
  choose({ ...Object.fromEntries(new URLSearchParams(timeline.dataset.stay)), marked: "", round: "", at: "", ...picked }).then(showPanel);
}

export function showPanel() {
  document.querySelector("#picked, #marked")?.scrollIntoView({ block: "nearest" });
}

export function followPointer() {
  addEventListener("pointerdown", (event) => {
    const timeline = event.target.closest(".timeline");
    drag = timeline && event.isPrimary && !event.button ? { timeline, x: event.clientX, label: labelNear(event) } : null;
  });
  addEventListener("pointermove", move);
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, release);
}
