// One terminal's tab in the header.

import { element, printable, setText, singleClick } from "./dom.js";
import { reported, timer } from "./words.js";

/**
 * @typedef {object} Actions
 * @property {() => void} show
 * @property {() => void} [close]
 * @property {() => void} [keep]
 */

export class Tab {
  #name = element("span", {});
  #note = element("small", {});
  #label = element("button", { role: "tab" }, this.#name, this.#note);
  #keep = element("button", { className: "keep" }, "Keep…");
  #close = element("button", { className: "close" }, "×");
  element = element("div", { className: "tab" }, this.#label, this.#keep, this.#close);
  #mayKeep;

  /** @param {Actions} actions */
  constructor({ show, close, keep }) {
    this.#label.onclick = show;
    this.#keep.onclick = () => keep?.();
    this.#mayKeep = Boolean(keep);
    this.#close.hidden = !close;
    this.#close.title = "Close this tab; the shell is kept until its timeout";
    // The second click of two lands on the next tab's button.
    this.#close.onclick = singleClick(() => close?.());
  }

  /**
   * @param {import("./pane.js").Pane} pane
   * @param {boolean} isShown
   * @param {import("./roster.js").Session | undefined} session
   */
  update(pane, isShown, session) {
    const countdown = (session && pane.state === "disconnected" ? timer(session) : "") ?? "";
    const wanting = session?.status?.attention ? session.status : undefined;
    setText(this.#name, pane.id);
    setText(this.#note, pane.isCutOff ? "no link" : (wanting?.state ?? countdown));
    this.#label.title = session?.status ? printable(reported(session.status)) : "";
    this.element.dataset.attention = wanting?.state ?? "";
    this.#label.ariaSelected = String(isShown);
    this.#label.dataset.state = pane.state;
    this.#keep.hidden = !countdown || !this.#mayKeep;
    this.#keep.ariaLabel = `Keep ${pane.id} for longer`;
    this.#close.ariaLabel = `Close ${pane.id}`;
  }

  focus() {
    this.#label.focus();
  }
}
