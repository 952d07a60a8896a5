// Asking the hub, keeping what was typed, and small helpers for the page's elements.

const LOOK_EVERY = 700; // milliseconds between looks at the learning

export const byId = (id) => document.getElementById(id);
export const copyOf = (template) => byId(template).content.firstElementChild.cloneNode(true);
export const pathOf = (task) => `tasks/${encodeURIComponent(task).replaceAll("%3F", "+")}`;

const refusal = (text) => Object.assign(new Error(`${text}.`), { refused: true });

/** Throws an Error whose message is fit to show. It is `refused` if the hub has said no. */
export async function ask(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const url = `${document.body.dataset.root}api/hub/${path}`;
  const reply = await fetch(url, options).then((each) => each.json()).catch(() => null);
  if (!reply) throw new Error("The hub did not reply. Check the connection, and load the page again.");
  if (reply.ok === false) throw refusal(`${body && path !== "history" ? "Nothing was changed: " : ""}${reply.error}`);
  return reply;
}

/** Shows in `element` how far a task has learnt. Without the `request` that began it, it follows it to its end. */
export async function followLearning(task, element, request) {
  let waiting = true;
  request?.catch(() => {}).finally(() => (waiting = false));
  while (waiting) {
    const share = new Map(Object.entries(await ask("progress").catch(() => ({ [task]: 0 })))).get(task);
    if (typeof share === "number" && waiting) element.textContent = `Learning from the history: ${Math.round(100 * share)} %`;
    else if (!request && share) throw refusal(`Nothing was changed: ${share}`);
    else if (!request) return { done: "It has learnt from your stretches." };
    await Promise.race([new Promise((resolve) => setTimeout(resolve, LOOK_EVERY)), ...(request ? [request.catch(() => {})] : [])]);
  }
  return request;
}

/** Stores what `now` gives when the page is left. The result has what was stored `before`. */
export function keepDraft(name, now) {
  const key = `hub-draft ${name}`;
  const store = () => sessionStorage.setItem(key, JSON.stringify(now()));
  addEventListener("pagehide", store);
  const drop = () => {
    removeEventListener("pagehide", store);
    sessionStorage.removeItem(key);
  };
  return { before: JSON.parse(sessionStorage.getItem(key)), drop };
}

export function refuse(error) {
  Object.assign(byId("refusal"), { textContent: error.message, hidden: false }).scrollIntoView({ block: "center" });
}

/** Keeps the button from being pressed again meanwhile. It stays so after a success, as another page follows. */
export async function whileBusy(button, text, work, failed) {
  const before = [...button.childNodes];
  Object.assign(button, { disabled: true }, button.ariaLabel ? {} : { textContent: text });
  try {
    await work();
  } catch (error) {
    Object.assign(button, { disabled: false }).replaceChildren(...before);
    failed(error);
  }
}
