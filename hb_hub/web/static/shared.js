// Asking the hub, and small helpers for the page's elements.

export const byId = (id) => document.getElementById(id);
export const copyOf = (template) => byId(template).content.firstElementChild.cloneNode(true);

/** Throws an Error whose message is fit to show. */
export async function ask(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const url = `${document.body.dataset.root}api/hub/${path}`;
  const reply = await fetch(url, options).then((each) => each.json()).catch(() => null);
  if (!reply) throw new Error("The hub did not reply. Check the connection, and load the page again.");
  if (reply.ok === false) throw new Error(`${body && path !== "history" ? "Nothing was changed: " : ""}${reply.error}.`);
  return reply;
}

/** Keeps the button from being pressed again meanwhile. It stays so after a success, as another page follows. */
export async function whileBusy(button, text, work, refuse) {
  const before = button.textContent;
  Object.assign(button, { disabled: true, textContent: text });
  try {
    await work();
  } catch (error) {
    Object.assign(button, { disabled: false, textContent: before });
    refuse(error.message);
  }
}
