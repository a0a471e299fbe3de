// Reads all that the page shows, so that it is drawn whole or not at all.
import * as api from "explorer/api.js";
import { newDraft, tried } from "explorer/drafts.js";
import { fitsInUrl } from "explorer/text.js";

const PERSONAL_LENGTH = 10;
const SHARED_LENGTH = 5;
const SUGGESTIONS = 3;
const PEOPLE_CONSIDERED = 20;

const titles = new Map();
let similar = { to: undefined, ids: [] }; // kept, since finding them reads every user

export const titleOf = (id) => titles.get(id) ?? id;
export const rememberTitle = (item) => titles.set(item.id, item.title ?? item.id);

/** For `catch`: an item or a friend may be stored and yet be unknown to the service. */
const ifUnknown = (fallback) => (error) => {
  if (error.status !== 404) throw error;
  return fallback;
};

async function readTitles(ids) {
  const unread = [...new Set(ids)].filter((id) => !titles.has(id) && fitsInUrl(id));
  await Promise.all(unread.map(async (id) => rememberTitle(await api.item(id).catch(ifUnknown({ id })))));
}

async function similarTo(id) {
  if (similar.to !== id) {
    const ids = id ? await api.similarUsers(id, PEOPLE_CONSIDERED).catch(ifUnknown([])) : [];
    similar = { to: id, ids: ids.length ? ids : await api.findUsers("", PEOPLE_CONSIDERED) };
  }
  return similar.ids;
}

export async function readSnapshot(state) {
  const draft = state[state.mode];
  const stored = draft.id === null ? newDraft() : await api.user(draft.id);
  const [personal, trending, latest, model, alike] = await Promise.all([
    api.recommendations({ user: draft.id, ...tried(draft), k: PERSONAL_LENGTH }),
    api.trending(SHARED_LENGTH),
    api.latest(SHARED_LENGTH),
    api.model(),
    similarTo(draft.id ?? draft.friends.findLast(fitsInUrl) ?? null),
  ]);
  [...personal.items, ...trending, ...latest].forEach(rememberTitle);
  await readTitles([...stored.items.slice(0, draft.chips.items), ...personal.items.flatMap((item) => item.because.items)]);

  const followed = [...new Set([...draft.friends, ...draft.follows, ...stored.friends, ...stored.follows])];
  const suggested = alike.filter((id) => id !== draft.id && !followed.includes(id)).slice(0, SUGGESTIONS);
  return { draft, stored, followed, suggested, personal, trending, latest, model, friendLikes: state.friendLikes };
}
