// Text from the server only ever becomes a text node.

const TOAST_MS = 3000;
const QUESTION_MS = 15_000;

/** @type {ReturnType<typeof setTimeout> | undefined} */
let hideToast;

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * Drops control characters and direction overrides, and keeps line breaks.
 *
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "");
}

/**
 * Leaves the same text alone, so that it is not announced or selected anew.
 *
 * @param {HTMLElement} target
 * @param {string} text
 */
export function setText(target, text) {
  if (target.textContent !== printable(text)) target.textContent = printable(text);
}

export function isNarrow() {
  return matchMedia("(max-width: 700px)").matches;
}

/**
 * A click handler that passes over the second click of a double one.
 *
 * @param {() => void} act
 */
export function singleClick(act) {
  return (/** @type {MouseEvent} */ event) => {
    event.preventDefault();
    if (event.detail <= 1) act();
  };
}

/**
 * Shows a message over the terminal for a moment, or for longer if it has a button.
 *
 * @param {string} text
 * @param {HTMLButtonElement} [button]
 */
export function toast(text, button) {
  const box = byId("toast");
  box.replaceChildren(text, button ?? "");
  box.hidden = false;
  clearTimeout(hideToast);
  hideToast = setTimeout(() => (box.hidden = true), button ? QUESTION_MS : TOAST_MS);
}
