// The explorer's only way to the service. Paths are relative, so they keep a proxy's prefix.
import { checkedId, quoted } from "explorer/text.js";

const PATIENCE_MS = 10_000;
const NO_ANSWER = "The service did not answer.";

let key = "";

/** A failed call, in plain words. `status` is 0 if there was no reply. */
export class CallError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    this.needsKey = status === 401 || (status === 403 && key !== "");
  }
}

export function useKey(text) {
  key = String.fromCharCode(...new TextEncoder().encode(text)); // a header holds bytes
}

function inPlainWords(status, detail) {
  if (status === 401) return key && "That key was not accepted.";
  if (status === 403 && key) return "That key only gets lists. The explorer needs the API key.";
  if ([400, 413, 414, 431].includes(status)) return "That is too long to send.";
  return detail ?? NO_ANSWER; // a proxy's error page has no detail
}

async function call(method, path, body) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const reply = await fetch(path, request).catch(() => null);
  if (!reply) throw new CallError(0, NO_ANSWER);
  const content = reply.status === 204 ? {} : await reply.json().catch(() => null);
  if (reply.ok && content) return content;
  throw new CallError(reply.status, inPlainWords(reply.status, content?.detail));
}

/** A write whose reply is lost may have been stored all the same. */
const write = (...request) =>
  call(...request).catch((error) => {
    const isInDoubt = error.status === 0 || error.status >= 500;
    throw isInDoubt ? new Error("The service did not confirm that it stored this. It is safe to try again.") : error;
  });

const get = (path, query = {}) => call("GET", `${path}?${new URLSearchParams(query)}`);
const inPath = (id) => encodeURIComponent(checkedId(id));

/** For `catch`: gives one status a message of its own. */
const explain = (status, message) => (error) => {
  throw error.status === status ? new CallError(status, message) : error;
};

export const model = () => get("model");
export const trending = async (k) => (await get("trending", { k })).items;
export const latest = async (k) => (await get("latest", { k })).items;
export const recommendations = (request) => call("POST", "recommendations", { ...request, explain: true });

export const findUsers = async (q, k) => (await get("users", { q, k })).users;
export const findItems = async (q, k) => (await get("items", { q, k })).items;
export const item = async (id) => get(`items/${inPath(id)}`);
export const user = async (id) => get(`users/${inPath(id)}`).catch(explain(404, `There is no user ${quoted(id)} any more.`));
export const similarUsers = async (id, k) => (await get(`users/${inPath(id)}/similar`, { k })).users.map((other) => other.id);

export const signUp = (person) =>
  write("POST", "users", person).catch(explain(409, `There is already a user ${quoted(person.id)}. Choose another id.`));
export const like = (user, item) => write("POST", "interactions", [{ user, item }]);
export const takeBack = (user, item) => write("DELETE", `users/${inPath(user)}/interactions/${inPath(item)}`);
