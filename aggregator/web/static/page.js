// What a tap or a key does.

import { dismiss, give, sendWaiting, undo } from "./answers.js";
import { choose, keepLive } from "./live.js";
import { holdDuring, isMeant, mark } from "./steady.js";
import { followPointer, showPanel } from "./timeline.js";
import { asInput, gatewayTime } from "./times.js";

/** In milliseconds. A span includes the minute or second that it ends in, as far as that has passed. */
function spanOf(form) {
  const [from, to] = form.querySelectorAll("input"), last = new Date(to.value).getTime();
  return [new Date(from.value).getTime(), Math.max(last, Math.min(last + 1000 * to.step - 1, gatewayTime()))];
}

/** Has the gateway say what the span holds, before it can be labelled. */
function preview(form, [start, end]) {
  if (0 <= start && start <= end) holdDuring(choose({ [form.dataset.span]: `${Math.floor(start / 1000)}-${Math.floor(end / 1000)}` }));
}

async function answerWith(button) {
  const answer = JSON.parse(button.dataset.answer), form = button.closest("[data-span]");
  if (form) {
    if (![...form.querySelectorAll("input")].every((input) => input.reportValidity())) return;
    [answer.from, answer.to] = spanOf(form).map((time) => new Date(time).toISOString());
  }
  if (button.closest("#ahead")) answer.for = document.querySelector("#ahead select").value;
  const hadFocus = document.activeElement.matches(".question :focus-visible");
  await give(button.dataset.task, answer, button.closest(".question")?.dataset.mark);
  button.closest(".label, #ahead")?.removeAttribute("open");
  if (hadFocus) document.querySelector(".question button, #now button")?.focus();
}

const actions = {
  click: {
    "[data-answer]": (button, event) => isMeant(button, event) && answerWith(button),
    "#undo": (button, event) => isMeant(button, event) && undo(),
    "#dismiss": dismiss,
    "[data-in-place][href]": (link, event) => {
      const settings = Object.fromEntries(new URL(link.href).searchParams);
      event.preventDefault();
      choose(settings).then(() => (settings.marked || settings.at) && showPanel());
    },
    "#span:not([open]) summary": ({ parentElement: form }) => {
      const minute = gatewayTime() - (gatewayTime() % 60e3), [from, to] = form.querySelectorAll("input");
      if (from.value) return;
      [from.value, to.value] = [minute - 3600e3, minute].map(asInput);
      preview(form, spanOf(form));
    },
  },
  change: {
    "#taught": ({ value }) => choose({ teach: value, find: "" }),
    "[data-span]": (form) => preview(form, spanOf(form)),
  },
  input: { "#find input": ({ value }) => value || choose({ find: "" }) },
  submit: {
    "#find form": (form, event) => {
      event.preventDefault();
      form.find.select(); // so that a barcode scanner's next key takes its place
      choose({ find: form.find.value });
    },
  },
};

for (const [type, bySelector] of Object.entries(actions)) {
  document.addEventListener(type, (event) => {
    for (const [selector, act] of Object.entries(bySelector)) {
      const target = event.target.closest(selector);
      if (target) act(target, event);
    }
  });
}

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea, .scroll")) return;
  const button = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}" i]`);
  if (button && !button.closest("[hidden]")) button.click();
});

mark();
keepLive();
followPointer();
sendWaiting();
