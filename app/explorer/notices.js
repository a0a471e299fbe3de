// What the page says of itself. Each notice stays in view, however far the page has scrolled.
import { $, setText } from "explorer/dom.js";

const NEWS_MS = 8000;

let newsTimer;

export function clearNotice() {
  clearTimeout(newsTimer);
  $("problem").textContent = $("news").textContent = "";
}

/** Why an action failed. It stays until the next one. */
export function showProblem(text) {
  clearNotice();
  $("problem").textContent = text;
}

export function showNews(text) {
  clearNotice();
  $("news").textContent = text;
  newsTimer = setTimeout(clearNotice, NEWS_MS);
}

/** Why the page is empty or out of date, or "" once it is not. */
export function showOutage(cause) {
  setText($("outage"), cause && `${cause} This page keeps trying, and will catch up by itself.`);
}
