// Connects the page's controls to their actions, and starts it.
import * as actions from "explorer/actions.js";
import { $, ignoreRepeatedPresses } from "explorer/dom.js";
import { KINDS } from "explorer/drafts.js";
import { ITEMS, USERS, connectFinder } from "explorer/finder.js";
import { clearNotice } from "explorer/notices.js";
import { attempt, keepRefreshing, unlock } from "explorer/page.js";

/** `action` gets the fields' values as they were when the form was sent. */
function onSubmit(form, action) {
  form.onsubmit = (event) => {
    const values = [...form.querySelectorAll("input, select")].map((field) => field.value);
    event.preventDefault();
    attempt(() => action(...values));
  };
}

ignoreRepeatedPresses();
$("dismiss").onclick = clearNotice;
$("explorer").onclick = ({ target }) => {
  const { action, ...details } = target.dataset;
  if (action) attempt(() => actions[action](details));
};

connectFinder($("find-user"), USERS, actions.showUser);
for (const kind of KINDS) connectFinder($(`find-${kind}`), kind === "items" ? ITEMS : USERS, (id) => actions.add({ kind, id }));

onSubmit($("unlock"), (key) => unlock(key.trim()));
onSubmit($("sign-up"), async (id) => {
  await actions.signUp(id);
  $("sign-up").reset();
  $("as-user").focus();
});
onSubmit($("friend-like"), actions.likeAsFriend);

keepRefreshing();
