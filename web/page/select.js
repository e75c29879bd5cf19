// The terminal's lines as plain text in a dialog, since a finger cannot select in xterm.js.

import { copy } from "./clipboard.js";
import { byId } from "./dom.js";

/** @param {import("@xterm/xterm").Terminal} terminal */
export function offerSelection(terminal) {
  const [dialog, shown] = [/** @type {HTMLDialogElement} */ (byId("select")), byId("select-text")];
  const buffer = terminal.buffer.active;
  const rowText = (/** @type {unknown} */ _, /** @type {number} */ y) => {
    const wraps = buffer.getLine(y + 1)?.isWrapped;
    return (buffer.getLine(y)?.translateToString(!wraps) ?? "") + (wraps ? "" : "\n");
  };
  const text = Array.from({ length: buffer.length }, rowText).join("").trim();
  shown.textContent = text;
  // A press on the button must not clear the selection.
  byId("select-copy").onmousedown = (event) => event.preventDefault();
  byId("select-copy").onclick = () => copy(getSelection()?.toString() || text);
  dialog.onclose = () => terminal.focus();
  dialog.showModal();
  const scrolled = buffer.baseY ? buffer.viewportY / buffer.baseY : 1;
  shown.scrollTop = scrolled * (shown.scrollHeight - shown.clientHeight);
}
