// A line at the foot of the page that says how a change went, also on the page that follows it.

import { followLearning } from "./shared.js";

const STAYS = 10000; // milliseconds
const KEY = "hub-notice";

export function notice(text, refused = false) {
  document.getElementById("notice")?.remove();
  const line = Object.assign(document.createElement("p"), { id: "notice", role: refused ? "alert" : "status" });
  line.classList.toggle("refused", refused);
  line.onclick = () => line.remove();
  document.body.append(line);
  line.textContent = text;
  if (!refused) setTimeout(() => line.remove(), STAYS);
}

export function goOn(path, text) {
  sessionStorage.setItem(KEY, text);
  location.assign(document.body.dataset.root + path);
}

const waiting = sessionStorage.getItem(KEY);
sessionStorage.removeItem(KEY);
if (waiting) notice(waiting);

for (const line of document.querySelectorAll("[data-learning]")) {
  const ended = followLearning(line.dataset.learning, line).then(({ done }) => done, (error) => error.message);
  ended.then((text) => (line.textContent = text));
}

if (top !== self && top.location.hash === "#review") {
  top.history.replaceState(top.history.state, "", top.location.pathname);
  location.replace(`${document.body.dataset.root}review`);
}
