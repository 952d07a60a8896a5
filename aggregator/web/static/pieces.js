// Pieces of the page that are slow to make, such as traces. Each is fetched apart, once it is nearly in view.

import { holdDisturbed } from "./steady.js";
import { dressTimes, drawAxes } from "./times.js";

const RETRY = 10000; // milliseconds
const asked = new WeakMap(); // the address that each piece has, or waits for

async function fill(piece) {
  const address = piece.dataset.fill;
  asked.set(piece, address);
  try {
    const reply = await fetch(address), text = await reply.text();
    if (!reply.ok) throw new Error(text);
    if (asked.get(piece) !== address) return;
    holdDisturbed(() => {
      piece.innerHTML = text;
      dressTimes(piece);
      drawAxes(piece);
    });
  } catch {
    setTimeout(() => (asked.delete(piece), fillPieces()), RETRY);
  }
}

const watcher = new IntersectionObserver((sightings) => {
  for (const { target, isIntersecting } of sightings) {
    if (!isIntersecting) continue;
    watcher.unobserve(target);
    fill(target);
  }
}, { rootMargin: "200% 0px" });

export function fillPieces() {
  for (const piece of document.querySelectorAll("[data-fill]")) if (asked.get(piece) !== piece.dataset.fill) watcher.observe(piece);
}
