// Keeps a tap from landing on a button that its giver has not seen: one that has just come, moved, been uncovered or
// changed its meaning.

const SETTLE = 500; // milliseconds; longer than a double tap, and than it takes to stop a finger
const SHIFT = 20; // pixels that a button may move unnoticed; under half its height

const holds = new WeakMap(); // the timer that frees each button that is held
let busy = 0;

const buttons = () => [...document.querySelectorAll("[data-answer], #undo")];
export const meaning = (button) => `${button.dataset.task} ${button.dataset.answer}`;

/** The gateway sends every answer's button held, as a tap before this script has come would be lost. */
export function mark() {
  document.body.classList.toggle("sending", busy > 0);
  for (const button of buttons()) {
    if (busy || holds.has(button)) button.setAttribute("aria-disabled", "true");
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

function sightOf(button) {
  const box = button.getBoundingClientRect(), toast = document.getElementById("toast").getBoundingClientRect();
  const covered = box.bottom > toast.top && box.top < toast.bottom && box.right > toast.left && box.left < toast.right;
  return { meant: meaning(button), x: box.x, y: box.y, coveredFrom: covered && toast.top };
}

/** Runs `change`, and holds the buttons that it disturbs. */
export function holdDisturbed(change) {
  const before = new Map(buttons().map((button) => [button, sightOf(button)]));
  change();
  const disturbed = [...document.querySelectorAll("[data-answer]")].filter((button) => {
    const was = before.get(button), is = sightOf(button);
    return was?.meant !== is.meant || was.coveredFrom !== is.coveredFrom || Math.hypot(is.x - was.x, is.y - was.y) > SHIFT;
  });
  const timer = setTimeout(() => {
    for (const button of disturbed) if (holds.get(button) === timer) holds.delete(button);
    mark();
  }, SETTLE);
  for (const button of disturbed) holds.set(button, timer);
  mark();
}
