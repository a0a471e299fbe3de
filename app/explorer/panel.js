// Draws the model's line, and the controls for who the list is for.
import { $, button, element, setChildren, setChips, setText } from "explorer/dom.js";
import { KINDS } from "explorer/drafts.js";
import { titleOf } from "explorer/snapshot.js";

const MOST_LIKERS = 100; // offered in "A friend likes something"
const UNITS = [[86400, "day"], [3600, "hour"], [60, "minute"]];

function describeModel({ version, age_seconds: seconds, counts, validation }) {
  const [size, unit] = UNITS.find(([length]) => seconds >= length) ?? [];
  const age = unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / size), unit) : "just now";
  const { ndcg, popularity_ndcg: popular } = validation;
  const score = ndcg === null ? "Too little data for a score" : `NDCG@20 ${ndcg.toFixed(3)}, against ${popular.toFixed(3)} for popularity`;
  return `Model ${version}, trained ${age}\n${counts.users.toLocaleString("en")} users, ${counts.items.toLocaleString("en")} items · ${score}`;
}

function chipsOf(kind, { draft, stored }) {
  const name = kind === "items" ? titleOf : (id) => id;
  const shown = stored[kind].slice(0, draft.chips[kind]);
  const rest = stored[kind].length - shown.length;
  return [
    ...shown.map((id) => element("span", {}, name(id))),
    ...(rest ? [button(`and ${rest.toLocaleString("en")} more`, null, { action: "showMore", kind })] : []),
    ...draft[kind].map((id) => button(`${name(id)} ×`, `Remove ${name(id)}`, { action: "remove", kind, id })),
  ];
}

function drawFriendLikes({ followed, friendLikes }) {
  const [likers, chosen] = [followed.slice(0, MOST_LIKERS), $("liker").value];
  setChildren($("liker"), likers.map((id) => new Option(id, id)));
  if (likers.includes(chosen)) $("liker").value = chosen;
  $("friend-like").hidden = !likers.length;
  $("no-liker").hidden = likers.length > 0;
  setChips($("friend-likes"), friendLikes.map(({ user, id }) => {
    const like = `${user} likes ${titleOf(id)}`;
    return button(`${like} ×`, `Take back: ${like}`, { action: "takeBack", user, id });
  }));
}

export function drawPanel(snapshot) {
  const isUser = snapshot.draft.id !== null;
  setText($("model"), describeModel(snapshot.model));
  $("as-user").ariaPressed = $("sign-up").hidden = isUser;
  $("as-newcomer").ariaPressed = $("find-user").hidden = !isUser;
  for (const kind of KINDS) setChips($(kind), chipsOf(kind, snapshot));
  const offer = (id) => button(`+ ${id}`, `Add ${id} as a friend`, { action: "add", kind: "friends", id });
  setChips($("suggestions"), snapshot.suggested.map(offer));
  drawFriendLikes(snapshot);
}
