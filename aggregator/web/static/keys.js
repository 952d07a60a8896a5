// Shortcuts. A barcode scanner types too, so a character counts only if it comes alone; a burst is a part's id.

import { currentCard, stepCard } from "./cards.js";
import { meaning } from "./steady.js";

const ALONE = 250; // milliseconds without another key; a scanner needs under 100 for each
const STEPS = { ArrowDown: 1, ArrowUp: -1 }; // between the review's cards

let typed = "", timer;

function buttonFor(key) {
  const found = document.querySelectorAll(`[aria-keyshortcuts~="${CSS.escape(key)}" i]:not([hidden], [hidden] *)`);
  return [...found].find((button) => [null, currentCard()].includes(button.closest("#review .question")));
}

function find(id) {
  const form = document.querySelector("#find form");
  if (!form) return;
  form.find.value = id;
  form.requestSubmit();
}

export function followKeys() {
  document.addEventListener("keydown", (event) => {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=range]), select, textarea")) return;
    if (STEPS[event.key] && currentCard()) return event.preventDefault(), stepCard(STEPS[event.key]);
    const endsScan = typed && ["Enter", "Tab"].includes(event.key);
    if (event.key.length > 1 && !endsScan) return event.target.matches(".scroll") || buttonFor(event.key)?.click();
    if (typed) event.preventDefault(); // or a space or an Enter would press the button that has the focus
    const button = typed ? null : buttonFor(event.key), meant = button && meaning(button);
    if (!endsScan) typed += event.key;
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (button?.isConnected && meaning(button) === meant) button.click();
      else if (typed.length > 1) find(typed);
      typed = "";
    }, ALONE);
  });
}
