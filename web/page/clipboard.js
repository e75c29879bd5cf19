// Copying and pasting, where a browser may refuse either.

import { element, toast } from "./dom.js";

/**
 * Call it on a key or a click. Unlike `navigator.clipboard`, this works over plain HTTP too.
 *
 * @param {string} text
 */
export function copy(text) {
  const fill = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("copy", fill, { capture: true });
  document.execCommand("copy");
  document.removeEventListener("copy", fill, { capture: true });
}

/**
 * For OSC 52. The user is always told, and is asked unless it `isAllowed` and the browser agrees.
 *
 * @param {string} text
 * @param {boolean} isAllowed
 */
export function copyFromProgram(text, isAllowed) {
  if (!text) return;
  const amount = `${[...text].length} characters`;
  const done = () => toast(`A program copied ${amount}.`);
  const ask = () => {
    const button = element("button", { className: "primary" }, "Copy");
    button.onmousedown = (event) => event.preventDefault();
    button.onclick = () => {
      copy(text);
      done();
    };
    toast(`A program wants to copy ${amount}.`, button);
  };
  if (isAllowed && navigator.clipboard) navigator.clipboard.writeText(text).then(done, ask);
  else ask();
}

/**
 * For a button, since the keys for pasting need no help.
 *
 * @param {import("@xterm/xterm").Terminal} terminal
 */
export async function paste(terminal) {
  const read = await navigator.clipboard?.readText().catch(() => undefined);
  const text = read ?? prompt("This browser keeps its clipboard to itself. Paste here:");
  if (text) terminal.paste(text);
}
