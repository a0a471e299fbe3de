// What a person can do on the page. Only `signUp`, `likeAsFriend` and `takeBack` store anything.
import * as api from "explorer/api.js";
import { newDraft, tried, withAdded, withMoreChips, without } from "explorer/drafts.js";
import { ITEMS, wholeMatches } from "explorer/finder.js";
import { showNews } from "explorer/notices.js";
import { change, changeAfterWrite, snapshot, state } from "explorer/page.js";
import { titleOf } from "explorer/snapshot.js";
import { checkedId, newId, quoted } from "explorer/text.js";

const editDraft = (edit, ...details) => change({ [state.mode]: edit(state[state.mode], ...details) });

export function add({ kind, id }) {
  const { stored } = snapshot;
  if (kind === "items") {
    if (stored.items.includes(id)) throw new Error(`They already like ${quoted(titleOf(id))}.`);
  } else if (id === stored.id) {
    throw new Error("A user cannot follow themself.");
  } else if (stored.friends.includes(id) || stored[kind].includes(id)) {
    throw new Error(`They already follow ${quoted(id)}.`);
  }
  return editDraft(withAdded, kind, id);
}

export const remove = ({ kind, id }) => editDraft(without, kind, id);
export const showMore = ({ kind }) => editDraft(withMoreChips, kind);

export const showNewcomer = () => change({ mode: "newcomer" });
export const showUser = (id) => change({ mode: "user", user: state.user?.id === id ? state.user : newDraft(id) });

/** The user who was last on show or, if there is none or they have been erased, the first. */
export async function showLastUser() {
  const last = state.user?.id;
  const isThere = last && (await api.findUsers(last, 1)).includes(last);
  const [id] = isThere ? [last] : await api.findUsers("", 1);
  if (!id) throw new Error("There are no users.");
  await showUser(id);
}

export async function signUp(typed) {
  if (state.mode !== "newcomer") return; // sent twice
  const { id } = await api.signUp({ id: newId(typed), ...tried(state.newcomer) });
  await changeAfterWrite({ mode: "user", user: newDraft(id), newcomer: newDraft() });
  showNews(`${quoted(id)} is signed up.`);
}

/** `typed` is an item's title or id, or the id of an item that nobody has heard of. */
export async function likeAsFriend(user, typed) {
  const known = typed.trim() ? wholeMatches(ITEMS, await ITEMS.find(typed.trim()), typed) : [];
  if (known.length > 1) throw new Error(`Several items are called ${quoted(typed)}. Type the id of one.`);
  const id = checkedId(known[0] ?? newId(typed));
  const title = quoted(titleOf(id));
  // Taking the like back clears all that they have said of the item, so there must be nothing to lose.
  const { items, views, seen, dislikes } = await api.user(user);
  if ([items, views, seen, dislikes].flat().includes(id)) throw new Error(`${quoted(user)} has already met ${title}. Try another item.`);

  await api.like(user, id);
  await changeAfterWrite({ friendLikes: [...state.friendLikes, { user, id }] });
  const place = snapshot.personal.items.findIndex((item) => item.id === id) + 1;
  showNews(`${quoted(user)} now likes ${title}. ${place ? `It is number ${place} in the list.` : "It is not among the items shown."}`);
}

export async function takeBack({ user, id }) {
  await api.takeBack(user, id);
  await changeAfterWrite({ friendLikes: state.friendLikes.filter((like) => like.user !== user || like.id !== id) });
}
