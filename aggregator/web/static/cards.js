// The review's cards: the edges of a stretch, and what this page has answered.

import { gatewayTime, showTimes } from "./times.js";

export const given = new Map(); // the answer that stands, by its card's mark

const sliders = (card) => [...card.querySelectorAll(".edges input")];
const isMoved = (slider) => slider.value !== slider.defaultValue;
const secondsOf = (slider) => Number(isMoved(slider) ? slider.value : slider.dataset.exact);

/** The part of an answer that corrects a card's stretch. */
export function movedEdges(card) {
  const [from, to] = sliders(card).map((slider) => new Date(1000 * secondsOf(slider)).toISOString());
  return sliders(card).some(isMoved) ? { from, to } : {};
}

/** An edge passes neither the other one nor the present. */
export function moveEdge(slider) {
  const card = slider.closest(".question"), [from, to] = sliders(card), now = gatewayTime() / 1000;
  if (slider === from) from.value = Math.min(from.value, to.value - 60);
  else to.value = Math.max(Math.min(to.value, now - (now % 60)), Number(from.value) + 60);
  showEdges(card);
}

function showEdges(card) {
  const edges = sliders(card), times = card.querySelectorAll("h2 time"), shade = card.querySelector(".marked");
  if (!edges.length) return;
  const [left, right] = edges.map((slider) => (100 * (secondsOf(slider) - slider.min)) / (slider.max - slider.min));
  shade.setAttribute("x", `${left}%`);
  shade.setAttribute("width", `${right - left}%`);
  edges.forEach((slider, at) => (times[at].dateTime = new Date(1000 * secondsOf(slider)).toISOString()));
  showTimes(card);
  edges.forEach((slider, at) => slider.setAttribute("aria-valuetext", times[at].textContent));
}

/** Puts back what the gateway's copy of the page does not know. */
export function dressCards() {
  for (const card of document.querySelectorAll("#review .question")) {
    const answer = card.matches(".open") ? null : given.get(card.dataset.mark);
    showEdges(card);
    for (const button of answer ? card.querySelectorAll("[data-answer]") : []) {
      if (JSON.parse(button.dataset.answer).class === answer.class) button.setAttribute("aria-pressed", "true");
    }
  }
}

/** The card that keys are for: the one with the focus, or else the first that is open. */
export const currentCard = () => document.activeElement.closest("#review .question") ?? document.querySelector("#review .open");

export function focusCard(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

export function stepCard(by) {
  const cards = [...document.querySelectorAll("#review .question")];
  focusCard(document.activeElement.closest(".question") ? cards[cards.indexOf(currentCard()) + by] : currentCard());
}
