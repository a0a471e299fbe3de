// Holds the page's state, and keeps the screen true to it: a change counts only once it has been drawn or stored.
import { CallError, findUsers, useKey } from "explorer/api.js";
import { $ } from "explorer/dom.js";
import { newDraft } from "explorer/drafts.js";
import { drawLists } from "explorer/lists.js";
import { clearNotice, showOutage, showProblem } from "explorer/notices.js";
import { drawPanel } from "explorer/panel.js";
import { readSnapshot } from "explorer/snapshot.js";

const REFRESH_MS = 3000;

/** `mode` names the draft on show, `newcomer` or `user`. `friendLikes` are those stored from this page. */
export let state = null;
/** What is on the screen. */
export let snapshot = null;

let lastAction = Promise.resolve();
let needsKey = false;

function showKeyFormOrExplorer() {
  $("unlock").hidden = !needsKey;
  $("explorer").hidden = needsKey;
}

function draw(nextState, nextSnapshot) {
  [state, snapshot] = [nextState, nextSnapshot];
  drawPanel(snapshot);
  drawLists(snapshot);
  showOutage("");
  showKeyFormOrExplorer();
}

function askForKey(error) {
  needsKey = true;
  showOutage("");
  showProblem(error.message);
  showKeyFormOrExplorer();
  $("key").select();
}

// The page opens on a newcomer with one friend, which is the point of the product.
const firstState = async () => ({ mode: "newcomer", newcomer: newDraft(null, await findUsers("", 1)), user: null, friendLikes: [] });

async function refresh() {
  const before = state;
  try {
    const next = before ?? (await firstState());
    const nextSnapshot = await readSnapshot(next);
    if (state === before) draw(next, nextSnapshot);
  } catch (error) {
    if (state !== before) return; // an action has drawn the page meanwhile
    if (error.needsKey) askForKey(error);
    else showOutage(error.message);
  }
}

/** For a change that is only tried. If the service fails, this throws and nothing has changed. */
export async function change(fields) {
  const next = { ...state, ...fields };
  draw(next, await readSnapshot(next));
}

/** For a change that the service has stored, which stands even if the lists cannot be read just now. */
export async function changeAfterWrite(fields) {
  state = { ...state, ...fields };
  await refresh();
}

/** Runs actions in turn, so that each builds on the last, and says why if one fails. */
export function attempt(action) {
  lastAction = lastAction.then(async () => {
    clearNotice();
    document.body.classList.add("busy");
    try {
      await action();
    } catch (error) {
      if (error.needsKey) askForKey(error);
      else showProblem(error instanceof CallError ? `That did not go through. ${error.message}` : error.message);
    }
    document.body.classList.remove("busy");
  });
}

export async function unlock(key) {
  useKey(key);
  needsKey = false;
  await refresh();
}

/** Shows what others have done, and recovers from an outage. */
export async function keepRefreshing() {
  if (!needsKey && !document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}
