// Says when a durable session's link to its box is down, and asks what ssh wants to log in again.

import { Notice } from "./notice.js";

/** xterm.js listens for these on the element that the notice is in. */
const TERMINAL_EVENTS = ["mousedown", "paste", "copy", "contextmenu", "auxclick"];

/**
 * @typedef {object} LinkReport
 * @property {"up" | "down"} state
 * @property {string} message Why it is down.
 * @property {boolean} needs_person It is not tried again until someone types.
 * @property {{ text: string, wants_answer: boolean } | null} prompt
 */

export class BoxLink {
  #terminal;
  #onAnswer;
  /** @type {LinkReport | undefined} */
  #report;
  #notice = new Notice("bottom");
  /** @type {HTMLInputElement | undefined} */
  #field;

  /**
   * @param {import("@xterm/xterm").Terminal} terminal
   * @param {(text: string) => void} onAnswer
   */
  constructor(terminal, onAnswer) {
    this.#terminal = terminal;
    this.#onAnswer = onAnswer;
  }

  get report() {
    return this.#report;
  }

  /** @param {LinkReport | undefined} report */
  receive(report) {
    this.#report = report;
    const { prompt } = report ?? {};
    // A field that has been typed in stays, or the rest of a password would go to the shell.
    const hasField = prompt?.wants_answer || this.#field?.value;
    const hadFocus = this.#terminal.element?.matches(":focus-within");
    this.#field = hasField ? (this.#field ?? this.#makeField()) : undefined;

    const text = this.#explain();
    if (text) this.#notice.show(this.#terminal.element, text, this.#field);
    else this.#notice.hide();
    if (hadFocus) (this.#field ?? this.#terminal).focus();
  }

  /** True while keys are not for the shell. The next go to the field, if there is one. */
  takesKeys() {
    this.#field?.focus();
    return Boolean(this.#field ?? this.#report?.prompt);
  }

  #explain() {
    const { state, message, needs_person, prompt } = this.#report ?? {};
    if (prompt?.wants_answer) return `To reconnect: ${prompt.text}`;
    if (this.#field) return "That answer is no longer wanted. Press Enter to type again.";
    if (prompt) return `Keys are ignored for now. ${prompt.text}`;
    if (state !== "down") return undefined;
    return `The link to the box is down; ${needs_person ? "a key tries again" : "reconnecting"}: ${message}`;
  }

  #makeField() {
    const field = Object.assign(document.createElement("input"), {
      type: "password",
      autocomplete: "off",
      ariaLabel: "Answer",
    });
    Object.assign(field.style, { color: "#000", background: "#fff", pointerEvents: "auto" });
    for (const name of TERMINAL_EVENTS) {
      field.addEventListener(name, (event) => event.stopPropagation());
    }
    field.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      if (this.#report?.prompt?.wants_answer) this.#onAnswer(field.value);
      field.value = "";
      this.receive(this.#report);
    };
    return field;
  }
}
