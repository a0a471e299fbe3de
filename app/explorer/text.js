// What may be typed, and how it is compared and quoted.

// As in common/limits.py.
export const MAX_ID_LENGTH = 512;
export const MAX_TITLE_LENGTH = 4096;

const LONGEST_QUOTE = 60;

export function quoted(text) {
  const characters = [...text];
  return `“${characters.slice(0, LONGEST_QUOTE).join("")}${characters.length > LONGEST_QUOTE ? "…" : ""}”`;
}

// Going through capitals makes ß equal to ss, as it is for the service.
const folded = (text) => text.trim().toUpperCase().toLowerCase().normalize();
export const isSameText = (one, other) => folded(one) === folded(other);

export function checkedText(text, limit) {
  const { length } = [...text];
  if (length > limit) throw new Error(`That is ${length.toLocaleString("en")} characters, and the most is ${limit.toLocaleString("en")}.`);
  if (text.includes("\0") || !text.isWellFormed()) throw new Error("That holds a character that is not text.");
  return text;
}

/** A browser takes these two for folders, however they are encoded. */
export const fitsInUrl = (id) => id !== "." && id !== "..";

export function checkedId(id) {
  if (!fitsInUrl(id)) throw new Error(`A browser cannot ask for the id ${quoted(id)}. Choose another.`);
  return id;
}

/** The id to store for what was typed: one that can be typed and found again. */
export function newId(typed) {
  const id = checkedId(checkedText(typed.trim(), MAX_ID_LENGTH));
  if (/\p{Cc}/u.test(id)) throw new Error("An id cannot hold a tab or another control character.");
  if (!/[^\s\p{Cf}]/u.test(id)) throw new Error("Type an id first.");
  return id;
}
