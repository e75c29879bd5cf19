// The bar that searches the shown terminal's scrollback.

import { byId, inputById } from "./dom.js";

const decorations = {
  matchBackground: "#4a4423",
  activeMatchBackground: "#9a6a00",
  matchOverviewRuler: "#f2c14e",
  activeMatchColorOverviewRuler: "#f2c14e",
};

/** The addon counts again only once output has paused. */
const RECOUNT_EVERY_MS = 500;

export class Search {
  #tabs;
  #bar = byId("search");
  #field = inputById("search-text");
  /** @type {(() => void) | undefined} Undoes what the search did to its terminal. */
  #end;

  /** @param {import("./tabs.js").Tabs} tabs */
  constructor(tabs) {
    this.#tabs = tabs;
    byId("open-search").hidden = true;
    tabs.addEventListener("show", () => {
      this.#hide();
      byId("open-search").hidden = !this.#addon;
    });
    byId("open-search").onclick = () => this.open();
    byId("search-later").onclick = () => this.#find("findNext");
    byId("search-close").onclick = () => this.#close();
    this.#field.oninput = () => {
      // So that it starts from the end again.
      tabs.shown?.screen.terminal.clearSelection();
      this.#find("findPrevious");
    };
    this.#bar.onsubmit = (event) => {
      event.preventDefault();
      this.#find("findPrevious");
    };
    this.#bar.onkeydown = (event) => {
      if (event.key === "Escape") this.#close();
      else if (event.key === "Enter" && event.shiftKey) this.#find("findNext");
      else return;
      event.preventDefault();
    };
  }

  get #addon() {
    return this.#tabs.shown?.screen.search;
  }

  open() {
    const [addon, terminal] = [this.#addon, this.#tabs.shown?.screen.terminal];
    if (!addon || !terminal) return;
    this.#end?.();
    const counting = addon.onDidChangeResults(({ resultIndex, resultCount }) => {
      // Past the number that it marks, the addon stops counting.
      const place = resultIndex < 0 ? `${resultCount}+` : `${resultIndex + 1}/${resultCount}`;
      byId("search-count").textContent = resultCount ? place : "none";
    });
    let hasOutput = false;
    const listeners = [
      counting,
      terminal.onWriteParsed(() => (hasOutput = true)),
      terminal.onRender(() => this.#avoidMatch(terminal)),
      terminal.onSelectionChange(() => this.#avoidMatch(terminal)),
    ];
    const recounting = setInterval(() => {
      if (hasOutput) this.#recount(terminal);
      hasOutput = false;
    }, RECOUNT_EVERY_MS);
    this.#end = () => {
      clearInterval(recounting);
      listeners.forEach((listener) => listener.dispose());
      addon.clearDecorations();
    };
    byId("search-count").textContent = "";
    this.#bar.hidden = false;
    this.#field.focus();
    this.#field.select();
  }

  /**
   * A search with no capitals matches any case.
   *
   * @param {"findPrevious" | "findNext"} way
   */
  #find(way) {
    const text = this.#field.value;
    this.#addon?.[way](text, { decorations, caseSensitive: text !== text.toLowerCase() });
    if (!text) byId("search-count").textContent = "";
  }

  /** @param {import("@xterm/xterm").Terminal} terminal */
  #recount(terminal) {
    const { viewportY } = terminal.buffer.active;
    // That makes the next search a new one, which stays on the selected match.
    this.#addon?.clearDecorations();
    this.#find("findPrevious");
    terminal.scrollToLine(viewportY);
  }

  /**
   * Moves the bar to the bottom while the match is in the rows that it would cover at the top.
   *
   * @param {import("@xterm/xterm").Terminal} terminal
   */
  #avoidMatch(terminal) {
    const row = (terminal.getSelectionPosition()?.start.y ?? -1) - terminal.buffer.active.viewportY;
    const height = terminal.element?.getBoundingClientRect().height ?? 0;
    const isCovered = row >= 0 && (row * height) / terminal.rows < this.#bar.offsetHeight;
    this.#bar.classList.toggle("low", isCovered);
  }

  #hide() {
    this.#end?.();
    this.#end = undefined;
    this.#bar.hidden = true;
  }

  #close() {
    this.#hide();
    this.#tabs.shown?.focus();
  }
}
