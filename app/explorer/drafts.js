// A draft is what is being tried on one person, and is stored nowhere. Drafts are never changed in place.

export const KINDS = ["friends", "follows", "items"];

const FIRST_CHIPS = 6;
const MORE_CHIPS = 100;

/** `id` is a stored user's, or null for a newcomer. `chips` is how many of their stored ids are shown. */
export function newDraft(id = null, friends = []) {
  return { id, friends, follows: [], items: [], chips: Object.fromEntries(KINDS.map((kind) => [kind, FIRST_CHIPS])) };
}

export const without = (draft, kind, id) => ({ ...draft, [kind]: draft[kind].filter((other) => other !== id) });

export function withAdded(draft, kind, id) {
  // A person is a friend or is followed, and not both.
  const rest = kind === "items" ? without(draft, kind, id) : without(without(draft, "friends", id), "follows", id);
  return { ...rest, [kind]: [...rest[kind], id] };
}

export const withMoreChips = (draft, kind) => ({ ...draft, chips: { ...draft.chips, [kind]: draft.chips[kind] + MORE_CHIPS } });

export const tried = (draft) => Object.fromEntries(KINDS.map((kind) => [kind, draft[kind]]));
