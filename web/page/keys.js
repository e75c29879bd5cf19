// The row of keys that an on-screen keyboard lacks.

import { paste } from "./clipboard.js";
import { byId, element } from "./dom.js";

const ESC = "\x1b";
const ARROWS = /** @type {const} */ ([
  ["←", "Left", "D"],
  ["↓", "Down", "B"],
  ["↑", "Up", "A"],
  ["→", "Right", "C"],
]);
const REPEAT_AFTER_MS = 400;
const REPEAT_EVERY_MS = 60;

export class KeyRow {
  #ctrl = this.#sticky("Ctrl");
  #alt = this.#sticky("Alt");
  /** The word that the keyboard is composing, which the terminal has yet to send. */
  #word = "";

  /** @param {import("./tabs.js").Tabs} tabs */
  start(tabs) {
    const terminal = () => tabs.shown?.screen.terminal;
    const type = (/** @type {string} */ text) => {
      this.#finishWord(terminal());
      terminal()?.input(text);
    };
    const arrows = ARROWS.map(([sign, ariaLabel, letter]) => {
      const opener = () => (terminal()?.modes.applicationCursorKeysMode ? "O" : "[");
      return repeating(element("button", { ariaLabel }, sign), () => type(ESC + opener() + letter));
    });
    const pasteHere = () => tabs.shown && paste(tabs.shown.screen.terminal);
    const row = byId("keys");
    row.append(
      element("button", { onclick: () => type(ESC) }, "Esc"),
      element("button", { onclick: () => type("\t") }, "Tab"),
      this.#ctrl,
      this.#alt,
      ...arrows,
      element("button", { onclick: pasteHere }, "Paste"),
    );
    // The focus stays in the terminal, or the on-screen keyboard would close.
    row.onmousedown = (event) => event.preventDefault();
    row.addEventListener("click", () => this.#finishWord(terminal()), { capture: true });
    const panes = byId("panes");
    panes.addEventListener("compositionend", () => (this.#word = ""));
    panes.addEventListener("input", (event) => {
      const { target, isComposing, data } = /** @type {InputEvent} */ (event);
      if (target !== terminal()?.textarea || !isComposing) return;
      this.#word = data ?? "";
      // A letter after Ctrl is a key, and not the start of a word.
      if (row.querySelector("[aria-pressed=true]")) this.#finishWord(terminal());
    });
    row.hidden = true;
    tabs.addEventListener("change", () => (row.hidden = !tabs.shown?.isInUse));
    tabs.addEventListener("show", () => this.#release());
  }

  /**
   * Adds the modifiers that are held to one key, and lets them go.
   *
   * @param {string} text
   */
  apply(text) {
    const [ctrl, alt] = this.#release();
    if (!ctrl && !alt) return text;
    const arrow = text.startsWith(ESC) && text.slice(1).match(/^[[O]([A-D])$/)?.[1];
    if (arrow) return `${ESC}[1;${1 + (alt ? 2 : 0) + (ctrl ? 4 : 0)}${arrow}`;
    if ([...text].length > 1) return text;
    const hasControl = ctrl && /[ @-_a-z]/.test(text);
    return (alt ? ESC : "") + (hasControl ? String.fromCharCode(text.charCodeAt(0) & 0x1f) : text);
  }

  /** @param {import("@xterm/xterm").Terminal | undefined} terminal */
  #finishWord(terminal) {
    const word = this.#word;
    if (!word || !terminal) return;
    this.#word = "";
    // Only a loss of focus ends a composition. xterm.js then empties its field, and sends nothing.
    terminal.blur();
    terminal.focus();
    terminal.input(word);
  }

  /** Returns whether each was held. */
  #release() {
    return [this.#ctrl, this.#alt].map((button) => {
      const wasHeld = button.ariaPressed === "true";
      if (wasHeld) button.ariaPressed = "false";
      return wasHeld;
    });
  }

  /** @param {string} name */
  #sticky(name) {
    const button = element("button", { ariaPressed: "false" }, name);
    button.onclick = () => (button.ariaPressed = String(button.ariaPressed !== "true"));
    return button;
  }
}

/**
 * @param {HTMLButtonElement} button
 * @param {() => void} press
 */
function repeating(button, press) {
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let hasRepeated = false;
  const repeat = () => {
    press();
    [hasRepeated, timer] = [true, setTimeout(repeat, REPEAT_EVERY_MS)];
  };
  button.onpointerdown = () => {
    clearTimeout(timer);
    [hasRepeated, timer] = [false, setTimeout(repeat, REPEAT_AFTER_MS)];
  };
  button.onpointerup = button.onpointercancel = button.onpointerleave = () => clearTimeout(timer);
  button.onclick = () => hasRepeated || press();
  button.oncontextmenu = (event) => event.preventDefault();
  return button;
}
