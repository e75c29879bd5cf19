// One terminal, and what it says when its shell ends.

import { BoxtermAddon } from "../src/addon.js";
import { element, printable } from "./dom.js";
import { terminalUrl } from "./server.js";

/** A terminal out of sight lets go after this long, so that a forgotten shell is cleaned up. */
const HOLD_HIDDEN_MS = 10 * 60 * 1000;

/** @typedef {import("../src/addon.js").Target} Target */

/**
 * @typedef {object} Setting
 * @property {import("./xterm.js").Xterm} xterm
 * @property {string} token
 * @property {boolean} isShared A shared link starts and closes nothing.
 */

export class Pane {
  #screen = element("div", { className: "screen" });
  #banner = element("div", { className: "banner", role: "alert", hidden: true });
  element = element("section", { className: "pane" }, this.#screen, this.#banner);
  title = "";
  #target;
  #terminal;
  #addon;
  #fit;
  #observer = new ResizeObserver(() => this.#fit.fit());
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #letGo;

  /**
   * @param {Target} target
   * @param {HTMLElement} parent
   * @param {Setting} setting
   * @param {() => void} onChange
   */
  constructor(target, parent, { xterm, token, isShared }, onChange) {
    this.#target = { box: target.box, session: target.session, instance: target.instance };
    const style = getComputedStyle(parent);
    const [background, foreground, cursor, fontFamily] = ["screen", "text", "accent", "mono"].map(
      (name) => style.getPropertyValue(`--${name}`),
    );
    this.#terminal = new xterm.Terminal({
      allowProposedApi: true,
      fontFamily,
      fontSize: 14,
      lineHeight: 1.15,
      scrollback: 10_000,
      theme: { background, foreground, cursor },
    });
    this.#fit = new xterm.FitAddon.FitAddon();
    this.#addon = new BoxtermAddon({
      token,
      getWebSocketUrl: terminalUrl,
      onStateChange: (_, detail) => {
        this.#target.instance = this.#addon.instance ?? this.#target.instance;
        this.#explain(detail, !isShared);
        onChange();
      },
      onLink: onChange,
    });
    if (xterm.Unicode11Addon) {
      this.#terminal.loadAddon(new xterm.Unicode11Addon.Unicode11Addon());
      this.#terminal.unicode.activeVersion = "11";
    }
    this.#terminal.loadAddon(this.#fit);
    this.#terminal.loadAddon(this.#addon);
    this.#terminal.onTitleChange((title) => {
      this.title = printable(title);
      onChange();
    });
    parent.append(this.element);
    this.#terminal.open(this.#screen);
    this.#fit.fit();
    this.#observer.observe(this.element);
    this.#addon.connect(target);
  }

  /** What finds this shell again after a reload. */
  get target() {
    return this.#target;
  }

  get id() {
    return `${this.#target.box}/${this.#target.session}`;
  }

  get state() {
    return this.#addon.link === "down" ? "link down" : this.#addon.state;
  }

  get readOnly() {
    return this.#addon.readOnly;
  }

  /** @param {boolean} isSeen */
  setSeen(isSeen) {
    if (isSeen) {
      clearTimeout(this.#letGo);
      this.#letGo = undefined;
      if (this.state === "disconnected") this.#addon.connect(this.#target);
      this.#terminal.focus();
    } else {
      this.#letGo ??= setTimeout(() => {
        if (this.state !== "ended" && this.state !== "failed") this.#addon.disconnect();
      }, HOLD_HIDDEN_MS);
    }
  }

  dispose() {
    clearTimeout(this.#letGo);
    this.#observer.disconnect();
    this.#terminal.dispose();
    this.element.remove();
  }

  /**
   * @param {import("../src/addon.js").Detail} detail
   * @param {boolean} mayStart
   */
  #explain({ exit, error }, mayStart) {
    const why = exit ? `${this.id} ended (${exit.reason}): ${exit.message}` : error?.message;
    const onclick = () => {
      this.#target.instance = undefined;
      this.#addon.connect({ ...this.#target, create: true });
      this.#terminal.focus();
    };
    const offer = mayStart
      ? [element("button", { className: "primary", onclick }, "New shell")]
      : [];
    this.#banner.replaceChildren(element("p", {}, printable(why ?? "")), ...offer);
    this.#banner.hidden = !why;
  }
}
