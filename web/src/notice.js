// A line of our own over a terminal. It is an element, so the program's screen is not touched.

/** A notice stays until the first key that is pressed after this long. */
const SHOWN_AT_LEAST_MS = 4000;

export class Notice {
  /** @type {HTMLElement | undefined} */
  #element;
  #shownAt = 0;
  #edge;

  /** @param {"top" | "bottom"} edge */
  constructor(edge) {
    this.#edge = edge;
  }

  /**
   * @param {HTMLElement | undefined} parent Undefined until the terminal has been opened.
   * @param {string} message
   * @param {HTMLElement} [control] It follows the message.
   */
  show(parent, message, control) {
    this.hide();
    this.#element = parent?.appendChild(document.createElement("div"));
    this.#shownAt = Date.now();
    if (!this.#element) return;
    Object.assign(this.#element, {
      className: "boxterm-notice",
      role: "alert",
      textContent: message,
    });
    if (control) this.#element.append(" ", control);
    Object.assign(this.#element.style, {
      position: "absolute",
      [this.#edge]: "0",
      right: "0",
      zIndex: "20",
      padding: "4px 10px",
      font: "14px sans-serif",
      color: "#000",
      background: "#fd6",
      pointerEvents: "none",
    });
  }

  hideIfSeen() {
    if (Date.now() - this.#shownAt >= SHOWN_AT_LEAST_MS) this.hide();
  }

  hide() {
    this.#element?.remove();
    this.#element = undefined;
  }
}
