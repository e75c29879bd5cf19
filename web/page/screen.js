// An xterm.js terminal with the page's look and its addons.

import { copyFromProgram } from "./clipboard.js";
import { element } from "./dom.js";
import { offerSelection } from "./select.js";
import { followTouch } from "./touch.js";

const FONT_KEY = "boxterm.font-size.v1";
const FONT_SIZES = { least: 8, usual: 14, most: 32 };

export class Screen {
  /** @type {Set<Screen>} */
  static #all = new Set();
  static #fontSize = storedFontSize();

  terminal;
  /** @type {import("@xterm/addon-search").SearchAddon} */
  search;
  /** It is shown while a larger shell is shrunk to fit. */
  zoomButton = element("button", { className: "zoom", ariaPressed: "false" }, "Full size");
  #area;
  #fit;
  #observer = new ResizeObserver(() => this.#fit.fit());

  /**
   * For every terminal, and for later visits.
   *
   * @param {number} by With 0, it goes back to the usual size.
   */
  static changeFontSize(by) {
    const { least, usual, most } = FONT_SIZES;
    Screen.#fontSize = by ? Math.min(most, Math.max(least, Screen.#fontSize + by)) : usual;
    localStorage.setItem(FONT_KEY, String(Screen.#fontSize));
    for (const screen of Screen.#all) {
      screen.terminal.options.fontSize = Screen.#fontSize;
      // Text that is shrunk to fit would stay as small as it was.
      if (by > 0 && screen.zoomButton.offsetParent) screen.#zoom(true);
      screen.fit();
    }
  }

  /**
   * @param {import("./xterm.js").Xterm} xterm
   * @param {HTMLElement} parent It must be in the document.
   * @param {() => boolean} mayCopy Whether a program may write the clipboard without a click.
   */
  constructor(xterm, parent, mayCopy) {
    this.#area = parent;
    this.zoomButton.onmousedown = (event) => event.preventDefault();
    this.zoomButton.onclick = () => this.#zoom(this.zoomButton.ariaPressed !== "true");
    const style = getComputedStyle(parent);
    const [background, foreground, cursor, fontFamily] = ["screen", "text", "accent", "mono"].map(
      (name) => style.getPropertyValue(`--${name}`),
    );
    const terminal = (this.terminal = new xterm.Terminal({
      allowProposedApi: true,
      fontFamily,
      fontSize: Screen.#fontSize,
      lineHeight: 1.15,
      macOptionClickForcesSelection: true,
      scrollback: 10_000,
      theme: { background, foreground, cursor },
      windowOptions: { pushTitle: true, popTitle: true },
    }));
    const { Unicode11Addon, WebLinksAddon, SearchAddon, ClipboardAddon } = xterm;
    this.#fit = new xterm.FitAddon.FitAddon();
    this.search = new SearchAddon.SearchAddon();
    const clipboard = {
      readText: () => "",
      writeText: (/** @type {string} */ _, /** @type {string} */ text) =>
        copyFromProgram(text, mayCopy()),
    };
    [
      this.#fit,
      this.search,
      new Unicode11Addon.Unicode11Addon(),
      new WebLinksAddon.WebLinksAddon(),
      new ClipboardAddon.ClipboardAddon(undefined, clipboard),
    ].forEach((addon) => terminal.loadAddon(addon));
    terminal.unicode.activeVersion = "11";
    // A request to read the clipboard gets no reply at all, which every client would give.
    terminal.parser.registerOscHandler(52, (request) => request.endsWith(";?"));

    terminal.open(parent);
    this.#fit.fit();
    this.#observer.observe(parent);
    followTouch(terminal, parent, () => offerSelection(terminal));
    Screen.#all.add(this);
  }

  fit() {
    this.#fit.fit();
  }

  /** @param {boolean} isFullSize The style sheet then undoes the shrinking. */
  #zoom(isFullSize) {
    this.zoomButton.ariaPressed = String(isFullSize);
    const { terminal } = this;
    const cursorDown = (terminal.buffer.active.cursorY + 1) / terminal.rows;
    this.#area.scrollTo(0, cursorDown * this.#area.scrollHeight - this.#area.clientHeight);
  }

  dispose() {
    Screen.#all.delete(this);
    this.#observer.disconnect();
    this.terminal.dispose();
  }
}

function storedFontSize() {
  const size = Number(localStorage.getItem(FONT_KEY));
  return size >= FONT_SIZES.least && size <= FONT_SIZES.most ? size : FONT_SIZES.usual;
}
