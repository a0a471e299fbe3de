// Builds and updates elements. Every id and title goes into the page as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** `data.action` names what a click does (see app.js), and the rest of `data` is passed to it. */
export function button(text, label, data) {
  const node = element("button", { type: "button", ariaLabel: label }, text);
  Object.assign(node.dataset, data);
  return node;
}

/** Writing the same text again would end a selection, and make a screen reader repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Replaces only the children that differ, and keeps the keyboard's place. */
export function setChildren(parent, children) {
  const buttons = () => [...parent.querySelectorAll("button")];
  const focused = document.activeElement;
  const place = buttons().indexOf(focused);
  const old = [...parent.children];
  children.forEach((child, n) => {
    if (!old[n]) parent.append(child);
    else if (!old[n].isEqualNode(child)) old[n].replaceWith(child);
  });
  old.slice(children.length).forEach((child) => child.remove());
  if (place < 0 || focused.isConnected) return;
  const same = buttons().find((other) => other.dataset.id === focused.dataset.id);
  (same ?? buttons()[place] ?? parent.closest("[tabindex]")).focus({ preventScroll: true });
}

export const setChips = (list, chips) => setChildren(list, chips.map((chip) => element("li", {}, chip)));

/** After a press, another button may move under the pointer or take the focus. It is not meant. */
export function ignoreRepeatedPresses() {
  const ignoreIf = (isRepeat) => (event) => {
    if (!isRepeat(event) || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignoreIf((event) => event.detail > 1), { capture: true });
  addEventListener("keydown", ignoreIf((event) => event.repeat && event.key === "Enter"), { capture: true });
}
