// What a tap or a key does.

import { dismiss, give, sendWaiting, undo } from "./answers.js";
import { focusCard, moveEdge, movedEdges } from "./cards.js";
import { followKeys } from "./keys.js";
import { choose, keepLive } from "./live.js";
import { holdDuring, isMeant, mark } from "./steady.js";
import { followPointer, showPanel } from "./timeline.js";
import { gatewayTime, timeIn } from "./times.js";

/** In milliseconds. The minute that is under way ends now. */
function spanOf(form) {
  const [from, to] = [...form.querySelectorAll("input")].map(timeIn), now = gatewayTime();
  return [from, to - now < 60e3 ? Math.min(to, now) : to];
}

/** Has the gateway say what the span holds, before it can be labelled. */
function preview(form, [start, end]) {
  if (0 <= start && start <= end) holdDuring(choose({ [form.dataset.span]: `${Math.floor(start / 1000)}-${Math.ceil(end / 1000)}` }));
}

async function answerWith(button, byKey) {
  const answer = JSON.parse(button.dataset.answer), form = button.closest("[data-span]");
  if (form) {
    if (![...form.querySelectorAll("input")].every((input) => input.reportValidity())) return;
    [answer.from, answer.to] = spanOf(form).map((time) => new Date(time).toISOString());
  }
  if (button.closest("[data-for]")) answer.for = button.closest("[data-for]").querySelector("select").value;
  const question = button.closest(".question"), hadFocus = document.activeElement.matches("#teach .question :focus-visible");
  await give(button.dataset.task, { ...answer, ...(question && !answer.skip && movedEdges(question)) }, question?.dataset.mark);
  button.closest(".label, [data-for]")?.removeAttribute("open");
  if (hadFocus) document.querySelector(".question button, #now button")?.focus();
  if (byKey && question?.closest("#review")) focusCard(document.querySelector(`#${CSS.escape(question.id)} ~ .open`) ?? document.querySelector("#review .open"));
}

const actions = {
  click: {
    "[data-answer]": (button, event) => isMeant(button, event) && answerWith(button, !event.detail),
    "#undo": (button, event) => isMeant(button, event) && undo(),
    "#dismiss": dismiss,
    "[data-in-place][href]": (link, event) => {
      const settings = Object.fromEntries(new URL(link.href).searchParams);
      event.preventDefault();
      choose(settings).then(() => (settings.marked || settings.at) && showPanel());
    },
    "#span:not([open]) summary": ({ parentElement: form }) => {
      const end = 60e3 * Math.ceil(gatewayTime() / 60e3);
      if (!form.querySelector("input").value) preview(form, [end - 3600e3, end]);
    },
  },
  change: {
    "#taught": ({ value }) => choose({ teach: value, find: "" }),
    "[data-span]": (form) => preview(form, spanOf(form)),
  },
  input: {
    "#find input": ({ value }) => value || choose({ find: "" }),
    ".edges input": moveEdge,
  },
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

mark();
keepLive();
followPointer();
followKeys();
sendWaiting();
