// Draws the person's list with its reasons, and Trending and Latest.
import { $, button, element, setChildren, setText } from "explorer/dom.js";
import { titleOf } from "explorer/snapshot.js";

const SOURCES = {
  model: "From what the model learned of them",
  social: "Worked out just now, with their friends and follows",
  history: "Worked out just now, from their likes",
  popular: "Nothing to go on yet, so these are the popular items. Add a friend.",
};
const SIGNALS = { taste: "Taste", friends: "Friends", trending: "Trending", next: "Liked next", new: "New", popular: "Popular" };
const PEOPLE_NAMED = 2;
const ITEMS_NAMED = 2;
const DAY = new Intl.DateTimeFormat("en", { dateStyle: "medium" });

let listed = []; // the ids in the person's list
let arrivals = []; // those that its last change brought

function reason({ signal, friends, items }) {
  const parts = [];
  if (friends.length) parts.push(`Liked by ${friends.slice(0, PEOPLE_NAMED).join(", ")}${friends.length > PEOPLE_NAMED ? " and more" : ""}`);
  if (items.length) parts.push(`Goes with ${items.slice(0, ITEMS_NAMED).map(titleOf).join(", ")}`);
  return [element("span", { className: `signal ${signal}` }, SIGNALS[signal] ?? signal), " ", parts.join(" · ")];
}

function row(id, isLiked, ...details) {
  const text = element("div", {}, titleOf(id), element("p", { className: "quiet" }, ...details));
  const like = isLiked
    ? element("span", { className: "quiet" }, "Liked")
    : button("Like", `Like ${titleOf(id)}`, { action: "add", kind: "items", id });
  return element("li", {}, element("div", { className: "row" }, text, like));
}

function drawPersonal({ draft, personal, friendLikes }) {
  const ids = personal.items.map((item) => item.id);
  if (ids.some((id, n) => id !== listed[n])) arrivals = listed.length ? ids.filter((id) => !listed.includes(id)) : [];
  listed = ids;
  setText($("for-whom"), draft.id === null ? "For this newcomer" : `For ${draft.id}`);
  setText($("source"), SOURCES[personal.source]);
  setChildren($("personal"), personal.items.map(({ id, because }) => {
    const entry = row(id, false, ...reason(because));
    entry.classList.toggle("arrived", arrivals.includes(id));
    entry.classList.toggle("marked", friendLikes.some((like) => like.id === id));
    return entry;
  }));
}

export function drawLists(snapshot) {
  const liked = new Set([...snapshot.stored.items, ...snapshot.draft.items]);
  drawPersonal(snapshot);
  setChildren($("trending"), snapshot.trending.map(({ id }) => row(id, liked.has(id))));
  setChildren($("latest"), snapshot.latest.map(({ id, score }) => row(id, liked.has(id), DAY.format(score * 1000))));
}
