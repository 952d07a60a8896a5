// The form for the daily notification.

import { goOn, notice } from "./notice.js";
import { ask, byId, whileBusy } from "./shared.js";

const form = byId("notification");
// Inside Home Assistant only its panel can be opened, and that shows the first page. notice.js goes on from there.
const url = top === self ? new URL("review", location).href : `${top.location.pathname}#review`;

form.onsubmit = (event) => {
  event.preventDefault();
  const wanted = { at: form.at.value, phones: new FormData(form).getAll("phones"), url };
  const save = async () => goOn("review", (await ask("review", wanted)).done);
  whileBusy(event.submitter, "Saving…", save, (error) => notice(error.message, true));
};
form.inert = false;
