// Everything goes through the public API, and every id and title is written as text.
const LIST_LENGTH = 10;
const MOST_CHIPS = 8;
const SOURCES = {
  model: "From their trained vector",
  social: "Worked out just now, with their friends",
  history: "Worked out just now, from their likes",
  popular: "Nothing to go on yet, so these are the popular items. Add a friend.",
};

const $ = (id) => document.getElementById(id);
const titles = new Map();
let key = "";
let user = null; // the stored user on show, as GET /users/{id} gives them; null for a newcomer
let tried = { friends: [], items: [] }; // added on this page and never stored
let shown = new Set();
let latestRefresh = 0;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function api(path, body) {
  const reply = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
  });
  const content = await reply.json();
  if (reply.ok) return content;
  throw Object.assign(new Error(content.detail), { status: reply.status });
}

const one = (kind, id) => api(`${kind}/${encodeURIComponent(id)}`);
const find = async (kind, text, k = 8) => (await api(`${kind}?${new URLSearchParams({ q: text, k })}`))[kind];
const titleOf = (id) => titles.get(id) ?? id;
const remember = (item) => titles.set(item.id, item.title ?? item.id);

// Wraps an action so that its failure is shown, or leads to the key form.
const attempt = (action) => async (event) => {
  event?.preventDefault();
  $("problem").hidden = true;
  try {
    await action();
  } catch (error) {
    const locked = error.status === 401;
    if (locked) showKeyForm(true);
    $("problem").textContent = locked ? "That key was not accepted." : error.message;
    $("problem").hidden = locked && !key;
  }
};

function showKeyForm(locked) {
  $("unlock").hidden = !locked;
  document.querySelector("main").hidden = locked;
  if (locked) $("key").focus();
}

function button(text, label, action) {
  return element("button", { type: "button", ariaLabel: label, onclick: attempt(action) }, text);
}

async function edit(kind, id, wanted) {
  tried[kind] = tried[kind].filter((other) => other !== id).concat(wanted ? [id] : []);
  await refresh();
}

// Keeps the keyboard's place when the focused button is redrawn.
function redraw(list, entries, fallback) {
  const place = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...entries);
  if (place >= 0) (list.querySelectorAll("button")[place] ?? fallback).focus();
}

function drawChips(list, kind, name, input) {
  const stored = user?.[kind] ?? [];
  const chips = stored.slice(0, MOST_CHIPS).map((id) => element("span", {}, name(id)));
  if (stored.length > MOST_CHIPS) chips.push(element("span", {}, `and ${stored.length - MOST_CHIPS} more`));
  chips.push(...tried[kind].map((id) => button(`${name(id)} ×`, `Remove ${name(id)}`, () => edit(kind, id, false))));
  redraw(list, chips.map((chip) => element("li", {}, chip)), input);
}

function reason({ friends, items }) {
  const parts = [];
  if (friends.length) parts.push(`Liked by ${friends.join(", ")}`);
  if (items.length) parts.push(`Goes with ${items.slice(0, 2).map(titleOf).join(", ")}`);
  return parts.join(" · ");
}

function drawList(list, items, isFresh = () => false) {
  const entries = items.map(({ id, because }) => {
    const like = button("Like", `Like ${titleOf(id)}`, () => edit("items", id, true));
    const why = element("p", { className: "quiet" }, because ? reason(because) : "");
    return element("li", { className: isFresh(id) ? "fresh" : "" }, element("div", {}, titleOf(id), like), why);
  });
  redraw(list, entries, $("like"));
}

async function suggestedFriends() {
  const friends = [...(user?.friends ?? []), ...tried.friends];
  const near = user?.id ?? tried.friends.at(-1);
  const ids = near ? (await api(`users/${encodeURIComponent(near)}/similar?k=10`)).users.map((u) => u.id) : await find("users", "");
  return ids.filter((id) => !friends.includes(id)).slice(0, 4);
}

function describe(model) {
  const { ndcg, popularity_ndcg: popular } = model.validation;
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [size, unit] = units.find(([seconds]) => model.age_seconds >= seconds) ?? [1, "second"];
  const age = new Intl.RelativeTimeFormat("en").format(-Math.floor(model.age_seconds / size), unit);
  const score = ndcg === null ? "Too little data for a score" : `NDCG@20 ${ndcg.toFixed(3)}, against ${popular.toFixed(3)} for popularity`;
  const counts = `${model.counts.users.toLocaleString("en")} users, ${model.counts.items.toLocaleString("en")} items`;
  return `Model ${model.version}, trained ${age}\n${counts} · ${score}`;
}

async function refresh() {
  const ticket = ++latestRefresh;
  const [personal, popular, model, suggested] = await Promise.all([
    api("recommendations", { user: user?.id, ...tried, k: LIST_LENGTH, explain: true }),
    api("recommendations", { k: LIST_LENGTH }),
    api("model"),
    suggestedFriends(),
  ]);
  [...personal.items, ...popular.items].forEach(remember);
  const named = [...(user?.items.slice(0, MOST_CHIPS) ?? []), ...personal.items.flatMap((item) => item.because.items)];
  const untitled = [...new Set(named)].filter((id) => !titles.has(id));
  await Promise.allSettled(untitled.map(async (id) => remember(await one("items", id))));
  if (ticket !== latestRefresh) return;

  $("model").textContent = describe(model);
  $("for-whom").textContent = user ? `For ${user.id}` : "For this newcomer";
  $("source").textContent = SOURCES[personal.source];
  $("as-user").ariaPressed = $("sign-up").hidden = Boolean(user);
  $("as-newcomer").ariaPressed = $("pick-user").hidden = !user;
  drawChips($("friends"), "friends", (id) => id, $("friend"));
  drawChips($("likes"), "items", titleOf, $("like"));
  const offers = suggested.map((id) => element("li", {}, button(`+ ${id}`, `Add ${id} as a friend`, () => edit("friends", id, true))));
  redraw($("suggestions"), offers, $("friend"));
  drawList($("personal"), personal.items, (id) => shown.size && !shown.has(id));
  drawList($("popular"), popular.items);
  shown = new Set(personal.items.map((item) => item.id));
}

async function show(id, friends = []) {
  user = id === null ? null : await one("users", id);
  tried = { friends, items: [] };
  $("user").value = id ?? "";
  await refresh();
}

// The page opens on a newcomer with one friend, which is the point of the product.
async function start() {
  const friends = await find("users", "", 1);
  showKeyForm(false);
  await show(null, friends);
}

function offerOptions(input, options) {
  input.oninput = attempt(async () => {
    const text = input.value;
    const found = await options(text);
    if (input.value === text) input.list.replaceChildren(...found);
  });
}

const userOptions = async (text) => (await find("users", text)).map((id) => new Option("", id));
offerOptions($("user"), userOptions);
offerOptions($("friend"), userOptions);
offerOptions($("like"), async (text) => (await find("items", text)).map((item) => new Option(item.title ?? "", item.id)));

$("unlock").onsubmit = attempt(() => {
  key = $("key").value.trim();
  return start();
});
$("as-newcomer").onclick = attempt(() => show(null));
$("as-user").onclick = attempt(async () => show((await find("users", "", 1))[0]));
$("pick-user").onsubmit = attempt(() => show($("user").value));
$("add-friend").onsubmit = attempt(async () => {
  const { id } = await one("users", $("friend").value);
  $("friend").value = "";
  await edit("friends", id, true);
});
$("add-like").onsubmit = attempt(async () => {
  const text = $("like").value;
  const item = await one("items", text).catch(async () => (await find("items", text, 1))[0]);
  if (!item) throw new Error(`No item matches “${text}”.`);
  remember(item);
  $("like").value = "";
  await edit("items", item.id, true);
});
$("sign-up").onsubmit = attempt(async () => {
  const { id } = await api("users", { id: $("new-id").value, ...tried });
  $("new-id").value = "";
  await show(id);
  $("user").focus();
});

attempt(start)();
