// A form that offers users or items as one types. It takes a whole id or title, and never guesses.
import { findItems, findUsers } from "explorer/api.js";
import { button, setChips } from "explorer/dom.js";
import { attempt } from "explorer/page.js";
import { rememberTitle, titleOf } from "explorer/snapshot.js";
import { MAX_ID_LENGTH, MAX_TITLE_LENGTH, checkedText, isSameText, quoted } from "explorer/text.js";

const MATCHES = 6;
const TYPING_PAUSE_MS = 200;

export const USERS = {
  noun: "user",
  nameOf: (id) => id,
  find: (text) => findUsers(checkedText(text, MAX_ID_LENGTH), MATCHES),
};

export const ITEMS = {
  noun: "item",
  nameOf: titleOf,
  async find(text) {
    const items = await findItems(checkedText(text, MAX_TITLE_LENGTH), MATCHES);
    items.forEach(rememberTitle);
    return items.map((item) => item.id);
  },
};

/** The matches that are the text itself. An id may differ from another only in its case or spaces. */
export function wholeMatches({ nameOf }, ids, text) {
  const exact = [text, text.trim()].find((id) => ids.includes(id));
  return exact ? [exact] : ids.filter((id) => isSameText(id, text) || isSameText(nameOf(id), text));
}

/** Calls `choose` with the id that is entered or picked. */
export function connectFinder(form, source, choose) {
  const [input, hint, list] = ["input", ".hint", ".matches"].map((part) => form.querySelector(part));
  let typingTimer;

  function offer(ids, message = "") {
    const names = ids.map(source.nameOf);
    const isShared = (name) => names.indexOf(name) !== names.lastIndexOf(name);
    hint.textContent = message;
    setChips(list, ids.map((id, n) => button(isShared(names[n]) ? `${names[n]} (${id})` : names[n], null, { id })));
  }

  async function search(text) {
    const ids = text.trim() ? await source.find(text.trim()) : [];
    const message = ids.length ? "Pick one:" : text.trim() && `No ${source.noun} matches ${quoted(text.trim())}.`;
    if (input.value === text) offer(ids, message);
    return ids;
  }

  async function take(id, text) {
    await choose(id);
    if (input.value !== text) return; // something else has been typed meanwhile
    input.value = "";
    offer([]);
  }

  input.oninput = () => {
    const text = input.value;
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => search(text).catch((error) => input.value === text && offer([], error.message)), TYPING_PAUSE_MS);
  };
  form.onsubmit = (event) => {
    const text = input.value;
    event.preventDefault();
    clearTimeout(typingTimer);
    attempt(async () => {
      const whole = wholeMatches(source, await search(text), text);
      if (whole.length === 1) await take(whole[0], text);
    });
  };
  list.onclick = ({ target }) => {
    const text = input.value;
    if (target.matches("button")) attempt(() => take(target.dataset.id, text));
  };
}
