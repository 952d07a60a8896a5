// Keeps a tap from landing on a button that its giver has not seen: one that has just come, moved or changed its meaning.

const SETTLE = 500; // milliseconds; longer than a double tap, and than it takes to stop a finger
const SHIFT = 20; // pixels that a button may move unnoticed; under half its height

const heldUntil = new WeakMap();
let busy = 0;

const buttons = () => [...document.querySelectorAll("[data-answer], #undo")];
const meaning = (button) => button.dataset.task + button.dataset.answer;

/** The gateway sends every answer's button held, as a tap before this script has come would be lost. */
export function mark() {
  document.body.classList.toggle("sending", busy > 0);
  for (const button of buttons()) {
    if (busy || performance.now() < heldUntil.get(button)) button.setAttribute("aria-disabled", "true");
    else button.removeAttribute("aria-disabled");
  }
}

/** A key goes to a button by its name or its focus, so it does not matter where that has moved. */
export function isMeant(button, click) {
  return click.detail ? !button.hasAttribute("aria-disabled") : !busy || button.id === "undo";
}

/** No answer can be given until `work` is done and its result has been seen. */
export async function holdDuring(work) {
  busy++;
  mark();
  await work.finally(() => setTimeout(() => (busy--, mark()), SETTLE));
}

/** Runs `change`, and holds the buttons that it disturbs. */
export function holdDisturbed(change) {
  const before = new Map(buttons().map((button) => [button, [meaning(button), button.getBoundingClientRect()]]));
  change();
  for (const button of document.querySelectorAll("[data-answer]")) {
    const [meant, was] = before.get(button) ?? [], is = button.getBoundingClientRect();
    if (meant !== meaning(button) || Math.hypot(is.x - was.x, is.y - was.y) > SHIFT) heldUntil.set(button, performance.now() + SETTLE);
  }
  mark();
  setTimeout(mark, SETTLE + 10);
}
