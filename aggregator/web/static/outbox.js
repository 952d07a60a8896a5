// Answers wait here until each has a receipt. They outlast the page, go in order, and keep their id when sent again.

const PATIENCE = 30000; // milliseconds for a receipt
const RETRY = 2000; // milliseconds between attempts

const root = document.body.dataset.root, shelf = `answers for ${new URL(root, location).pathname}`;
let delivery, storage = {};
try {
  storage = localStorage;
} catch {} // a browser that blocks all cookies blocks this too, and then answers last as long as the page

/** Each has `task` and `answer`, and whatever else its giver wants back with the receipt. */
export const waiting = () => JSON.parse(storage[shelf] ?? "[]");

const keep = (entries) => (storage[shelf] = JSON.stringify(entries));

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function add(entry) {
  entry.answer.id = `page-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  keep([...waiting(), entry]);
}

/** Resolves when none is left. `delayed(reason)` hears of each failed attempt, and `settled(entry, receipt)` of each end. */
export function deliver(delayed, settled) {
  return (delivery ??= sendAll(delayed, settled).finally(() => (delivery = null)));
}

async function sendAll(delayed, settled) {
  for (let entry; (entry = waiting()[0]); ) {
    let receipt;
    while ((receipt = await send(entry)).again) {
      delayed(receipt.error);
      await sleep(RETRY);
    }
    keep(waiting().filter((each) => each.answer.id !== entry.answer.id));
    await settled(entry, receipt);
  }
}

/** Only the gateway's own refusal is final. After any other failure the answer may or may not be stored. */
async function send({ task, answer }) {
  const options = { method: "POST", body: JSON.stringify(answer), signal: AbortSignal.timeout(PATIENCE) };
  try {
    const reply = await fetch(`${root}api/tasks/${encodeURIComponent(task).replaceAll("%3F", "+")}/answers`, options);
    if (reply.status === 500) return { ok: false, error: "the gateway failed on it, and its log says why" };
    if (reply.status === 403) return { ok: false, error: (await reply.text()).trim().slice(0, 200) };
    const receipt = await reply.json();
    if (typeof receipt.ok === "boolean") return { ...receipt, again: reply.status === 401 || reply.status >= 500 };
  } catch {}
  return { again: true, error: "the gateway did not reply" };
}
