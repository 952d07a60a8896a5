// Keeps the page up to date: asks for it again, and changes only what differs, so that focus and typing survive.

import { dressCards } from "./cards.js";
import { fillPieces } from "./pieces.js";
import { holdDisturbed } from "./steady.js";
import { dressTimes, drawAxes, setGatewayTime, showTimes } from "./times.js";

const PAUSE = 1000; // milliseconds between requests, at least
const REST = 10; // times as long as a request took, so that an open page takes a tenth of a busy gateway at most
const LONGEST_PAUSE = 10000; // milliseconds
const PATIENCE = 8000; // milliseconds without a reply, after which the connection counts as lost
const HOLD_STILL = 120000; // milliseconds after a sign of the viewer, in which newer questions wait their turn
const DWELL = 3000; // milliseconds for which the latest part stays on offer, however fast the next ones come

const main = document.querySelector("main");
export const wanted = []; // marks of questions whose answers were undone, which come first
let version = "", timer, latest, heard = new Date(), active = 0, partShown = -DWELL;

/** Resolves once the page shows how things stand now. */
export function refresh() {
  version = "";
  return poll();
}

/** Changes part of the address and of the page, and leaves the rest as it is. An empty value removes a setting. */
export function choose(settings) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(settings)) value ? url.searchParams.set(name, value) : url.searchParams.delete(name);
  history.replaceState(null, "", url);
  return refresh();
}

async function poll() {
  clearTimeout(timer);
  const mine = (latest = Symbol()), began = performance.now();
  try {
    const headers = version ? { "If-None-Match": version } : {};
    const reply = await fetch(address(), { headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE) });
    const text = await reply.text();
    if (mine !== latest) return;
    if (reply.status === 401) return location.reload();
    if (reply.status !== 304) show(text, reply);
    heard = new Date();
    setLinked(true);
  } catch {
    if (mine !== latest) return;
    setLinked(false);
  }
  showTimes(document);
  if (!document.hidden) timer = setTimeout(poll, Math.min(LONGEST_PAUSE, Math.max(PAUSE, REST * (performance.now() - began))));
}

function address() {
  const url = new URL(location);
  const marks = [...main.querySelectorAll(".question")].map((question) => question.dataset.mark);
  if (main.querySelector("#teach")) marks.unshift(...wanted.slice(-1));
  if (performance.now() - active < HOLD_STILL) for (const mark of marks) url.searchParams.append("shown", mark);
  return url;
}

function show(text, reply) {
  const page = new DOMParser().parseFromString(text, "text/html"), fresh = page.querySelector("body[data-root] > main");
  if (!fresh) throw new Error("something other than the gateway replied");
  if (fresh.dataset.now) setGatewayTime(fresh.dataset.now);
  version = "";
  if (main.querySelector(".dragging")) return;
  const dwells = keepPart(main.querySelector("#now"), fresh.querySelector("#now"));
  dressTimes(fresh);
  holdDisturbed(() => {
    morphChildren(main, fresh);
    dressCards();
    drawAxes(main);
  });
  fillPieces();
  if (reply.ok) morph(document.querySelector(".paints"), page.querySelector(".paints"));
  document.title = page.title;
  if (!dwells) version = reply.headers.get("ETag");
}

/** True if the part that is on offer has to stay a little longer, in place of the next. */
function keepPart(shown, next) {
  if (!shown || shown.dataset.task !== next?.dataset.task || shown.dataset.round === next.dataset.round) return false;
  const dwells = performance.now() - partShown < DWELL;
  if (dwells) next.replaceWith(shown.cloneNode(true));
  else partShown = performance.now();
  return dwells;
}

function setLinked(linked) {
  const link = document.getElementById("link"), lost = document.getElementById("lost");
  if (lost.hidden === linked) return;
  link.className = `state ${linked ? "on" : "off"}`;
  link.textContent = linked ? "Live" : "Not live";
  lost.querySelector("time").dateTime = heard.toISOString();
  lost.hidden = linked;
}

/** An element with an id is only ever matched with its namesake, so a button never comes to mean another question. */
function morphChildren(old, fresh) {
  const kind = (node) => `${node.nodeName}#${node.id ?? ""}`, spare = new Map();
  for (const node of old.childNodes) {
    if (!spare.has(kind(node))) spare.set(kind(node), []);
    spare.get(kind(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kind(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    if (match) morph(match, node);
    // Moving an element would take its focus away, so the white space before it gives way.
    while (match instanceof Element && next instanceof Text) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
  }
}

function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  const isTold = old instanceof HTMLInputElement && old.defaultValue !== fresh.defaultValue;
  if (isTold && old !== document.activeElement) old.value = fresh.defaultValue;
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (!old.dataset.fill) morphChildren(old, fresh);
}

export function keepLive() {
  setGatewayTime(main.dataset.now);
  dressTimes(main);
  dressCards();
  drawAxes(main);
  fillPieces();
  timer = setTimeout(poll, PAUSE);
  document.addEventListener("visibilitychange", () => document.hidden || poll());
  for (const sign of ["pointerdown", "pointermove", "keydown"]) addEventListener(sign, () => (active = performance.now()));
  addEventListener("resize", () => drawAxes(main));
}
