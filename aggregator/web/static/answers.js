// Gives answers, and says what became of them.

import { given } from "./cards.js";
import { refresh, wanted } from "./live.js";
import { add, deliver, sleep, waiting } from "./outbox.js";
import { holdDisturbed, holdDuring } from "./steady.js";
import { gatewayTime } from "./times.js";

const TOAST_STAYS = 20000; // milliseconds, if all is well
const SLOW = 2000; // milliseconds without a receipt, after which the page says so and takes more answers

const STEPS = {
  acknowledge: "Acknowledged.",
  shelve: "Shelved.",
  unshelve: "Unshelved.",
  normal: "This way of running is now part of its baseline.",
  repaired: "Noted as repaired.",
};

const toast = document.getElementById("toast"), undoButton = document.getElementById("undo");
let undoable = null, toastTimer, refusals = [], delay = "";

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** A refusal stays in view until the next answer, whatever becomes of those that waited behind it. */
function say(text, { mood = "", undoes = null } = {}) {
  undoable = undoes;
  holdDisturbed(() => {
    undoButton.hidden = !undoes;
    toast.hidden = false;
    toast.className = refusals.length ? "refused" : mood;
    toast.querySelector("p").textContent = [...refusals, text].join(" ").trim();
  });
  clearTimeout(toastTimer);
  if (!toast.className) toastTimer = setTimeout(dismiss, TOAST_STAYS);
}

export function dismiss() {
  holdDisturbed(() => (toast.hidden = true));
  refusals = [];
}

function nameOf(answer) {
  if (answer.stop) return "Stop";
  if (answer.alarm) return `The step “${answer.alarm}”`;
  if (answer.withdraw) return answer.of ? "Undo" : "The withdrawal";
  return answer.skip ? "“Don't know”" : `“${answer.class}”`;
}

const canUndo = (entry) => ((entry.answer.of && entry.answer.withdraw) || /acknowledge|shelve/.test(entry.answer.alarm) ? null : entry);

function sayWaiting(reason = delay) {
  const entries = waiting(), last = entries.at(-1);
  if (!last) return;
  const what = entries[1] ? `${entries.length} answers are` : `${nameOf(last.answer)} is`;
  delay = reason;
  say(`${what} not confirmed yet. ${reason && `${sentence(reason.split(";")[0])} `}Trying again.`, { mood: "waiting", undoes: canUndo(last) });
}

function outcome({ answer, mark }, receipt) {
  const name = nameOf(answer), about = receipt.key ? ` for ${receipt.key}` : "";
  const learnt = receipt.warning?.startsWith("no agent") ? "Saved" : "Learnt";
  const replaced = receipt.replaced ? ` It replaced ${counted(receipt.replaced, "label")}.` : "";
  if (answer.skip) return "Skipped.";
  if (answer.alarm) return receipt.status === "repeated" ? "That step had been taken already." : STEPS[answer.alarm];
  if (answer.stop) return receipt.status === "stopped" ? "Stopped. The labels that it gave until then stay." : "That span had ended already.";
  if (answer.withdraw) return answer.of ? "Undone." : "Label withdrawn.";
  if (receipt.status === "planned") return `Learning ${name} until the span ends.${replaced}`;
  if (receipt.status === "repeated") return `It already had that as ${name}${about}.`;
  if (receipt.rounds) return `${learnt} ${name} from ${receipt.rounds.length} of that span's rounds.${replaced}`;
  if (receipt.status !== "corrected") return `${learnt} ${name}${about}.`;
  return `Corrected to ${name}${about}.${mark ? " Somebody had answered otherwise." : ""}`;
}

async function settled(entry, receipt) {
  const { answer, mark } = entry, undoes = answer.withdraw && answer.of;
  delay = "";
  if (receipt.ok && mark && undoes) given.delete(mark), wanted.push(mark);
  else if (receipt.ok && mark) given.set(mark, answer);
  else if (!receipt.ok) refusals.push(undoes ? "There was nothing left to undo." : `Not saved: ${receipt.error}.`);
  if (waiting().length) return sayWaiting();
  if (!receipt.ok) say("");
  else if (receipt.warning) say(`${outcome(entry, receipt)} ${sentence(receipt.warning)}`, { mood: "warned", undoes: canUndo(entry) });
  else say(outcome(entry, receipt), { undoes: canUndo(entry) });
  await refresh();
}

/** Also those that an earlier visit has left. */
export function sendWaiting() {
  if (!waiting().length) return;
  const slow = sleep(delay ? 0 : SLOW).then(() => sayWaiting());
  return holdDuring(Promise.race([deliver(sayWaiting, settled), slow]));
}

/** `mark` names the question that it answers, if any. */
export function give(task, answer, mark) {
  const said = (task, { id, given: _, ...rest }) => JSON.stringify([task, rest]), last = waiting().at(-1);
  refusals = [];
  if (!last || said(last.task, last.answer) !== said(task, answer)) {
    const earlier = !answer.withdraw && given.get(mark); // it goes whole, as its stretch may have been another
    if (earlier) add({ task, mark, answer: { withdraw: true, of: earlier.id } }), given.delete(mark);
    add({ task, mark, answer: { ...answer, given: new Date(gatewayTime()).toISOString() } });
  }
  return sendWaiting();
}

export function undo() {
  if (!undoable) return;
  const { task, answer, mark } = undoable;
  undoable = null;
  return give(task, { withdraw: true, of: answer.id }, mark);
}
