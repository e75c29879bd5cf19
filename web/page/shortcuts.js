// The keys that the page takes before a terminal sees them. The help is made from the same table.

import { copy } from "./clipboard.js";
import { byId } from "./dom.js";
import { Screen } from "./screen.js";

const IS_MAC = /Mac|iPhone|iPad/.test(navigator.platform);
const IS_WINDOWS = /Win/.test(navigator.platform);
/** What no shell has a use for. */
const PAGE = IS_MAC ? "Cmd" : "Ctrl+Shift";
const ZOOM = IS_MAC ? "Cmd" : "Ctrl";
/** By the key's place, as Shift changes its character. */
const MARKS = /** @type {Record<string, string>} */ ({
  Slash: "/",
  BracketLeft: "[",
  BracketRight: "]",
});

/** @param {string} letter */
const clipboardKeys = (letter) => [
  `${PAGE}+${letter}`,
  ...(IS_WINDOWS ? [`Ctrl+${letter}`] : []),
  ...(IS_MAC ? [] : [letter === "C" ? "Ctrl+Insert" : "Shift+Insert"]),
];

export const SHORTCUTS = /** @type {const} */ ({
  copy: { keys: clipboardKeys("C"), help: "Copy what is selected" },
  paste: { keys: clipboardKeys("V"), help: "Paste" },
  search: { keys: [`${PAGE}+F`], help: "Search; then Enter, Shift+Enter and Esc" },
  larger: { keys: [`${ZOOM}+=`], help: "Larger text" },
  smaller: { keys: [`${ZOOM}+-`], help: "Smaller text" },
  usual: { keys: [`${ZOOM}+0`], help: "Text of the usual size" },
  previous: { keys: [`${PAGE}+[`], help: "The tab before" },
  next: { keys: [`${PAGE}+]`], help: "The next tab" },
  leave: { keys: ["Ctrl+F6"], help: "Out of the terminal, where Tab reaches the rest; and back" },
  help: { keys: [`${PAGE}+/`], help: "This help" },
});

export const SELECT_HINT = `${IS_MAC ? "Option" : "Shift"}+drag`;

/** @param {KeyboardEvent} event */
function nameOf({ key, code, ctrlKey, metaKey, altKey, shiftKey }) {
  const modifiers = [ctrlKey && "Ctrl", metaKey && "Cmd", altKey && "Alt"].filter(Boolean);
  // Keyboards differ in whether these take Shift.
  if (key === "+" || key === "=") return [...modifiers, "="].join("+");
  const isLatin = /^[a-z\d-]$/i.test(key);
  const name = isLatin ? key.toUpperCase() : (MARKS[code] ?? code.match(/^Key(.)/)?.[1] ?? key);
  return [...modifiers, ...(shiftKey ? ["Shift"] : []), name].join("+");
}

/**
 * @param {import("./tabs.js").Tabs} tabs
 * @param {import("./search.js").Search} search
 */
export function startShortcuts(tabs, search) {
  const terminal = () => tabs.shown?.screen.terminal;
  const isInTerminal = () => document.activeElement === terminal()?.textarea;
  const actions = {
    copy() {
      if (terminal()?.hasSelection()) copy(terminal()?.getSelection() ?? "");
      terminal()?.clearSelection();
    },
    search: () => search.open(),
    larger: () => Screen.changeFontSize(1),
    smaller: () => Screen.changeFontSize(-1),
    usual: () => Screen.changeFontSize(0),
    previous: () => tabs.step(-1),
    next: () => tabs.step(1),
    leave: () => (isInTerminal() ? tabs.focusTab() : tabs.shown?.focus()),
    help: () => byId("open-help").click(),
  };
  const names = /** @type {(keyof typeof SHORTCUTS)[]} */ (Object.keys(SHORTCUTS));

  /** @param {KeyboardEvent} event */
  function press(event) {
    const key = nameOf(event);
    const name = names.find((name) => SHORTCUTS[name].keys.some((bound) => bound === key));
    if (!name || document.querySelector("dialog[open]")) return;
    if (name === "copy" && !isInTerminal()) return;
    // With nothing selected it interrupts, as in Windows' own terminal.
    if (key === "Ctrl+C" && !terminal()?.hasSelection()) return;
    event.stopPropagation();
    // The browser pastes by itself, once the terminal is kept from taking the key.
    if (name === "paste") return;
    event.preventDefault();
    actions[name]();
  }
  addEventListener("keydown", press, { capture: true });
}
