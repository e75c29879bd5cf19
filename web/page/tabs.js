// The open terminals, which of them is shown, and remembering both across a reload.

import { byId, element, printable } from "./dom.js";
import { Pane } from "./pane.js";

const STORAGE_KEY = `boxterm.tabs.v1:${location.pathname}`;

export class Tabs {
  /** @type {Pane[]} */
  #panes = [];
  /** @type {Pane | undefined} */
  #shown;
  #setting;
  #drawn = "";
  onChange = () => {};

  /** @param {import("./pane.js").Setting} setting */
  constructor(setting) {
    this.#setting = setting;
    document.addEventListener("visibilitychange", () => this.#show(this.#shown));
  }

  restore() {
    /** @type {{ targets: import("./pane.js").Target[], shown: number }} */
    const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '{"targets":[],"shown":0}');
    stored.targets.forEach((target) => this.open({ ...target, create: false }));
    this.#show(this.#panes[stored.shown]);
  }

  /** @param {string} id */
  has(id) {
    return this.#panes.some((pane) => pane.id === id);
  }

  /** @param {import("./pane.js").Target} target */
  open(target) {
    let pane = this.#panes.find(
      (open) => target.instance && open.target.instance === target.instance,
    );
    if (!pane) {
      pane = new Pane(target, byId("panes"), this.#setting, () => this.#render());
      this.#panes.push(pane);
    }
    this.#show(pane);
  }

  /** @param {Pane} pane */
  #close(pane) {
    const index = this.#panes.indexOf(pane);
    this.#panes.splice(index, 1);
    pane.dispose();
    this.#show(pane === this.#shown ? (this.#panes[index] ?? this.#panes.at(-1)) : this.#shown);
  }

  /** @param {Pane | undefined} shown */
  #show(shown) {
    this.#shown = shown;
    for (const pane of this.#panes) {
      pane.element.classList.toggle("shown", pane === shown);
      pane.setSeen(pane === shown && !document.hidden);
    }
    this.#render();
  }

  #render() {
    const shown = this.#shown;
    document.title = shown ? `${shown.title || printable(shown.id)} · boxterm` : "boxterm";
    const stored = JSON.stringify({
      targets: this.#panes.map((pane) => pane.target),
      shown: shown ? this.#panes.indexOf(shown) : 0,
    });
    // A program may set its title many times a second, and a rebuilt button loses its click.
    const drawn = stored + this.#panes.map((pane) => pane.state);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;

    if (!this.#setting.isShared) sessionStorage.setItem(STORAGE_KEY, stored);
    byId("tabs").replaceChildren(...this.#panes.map((pane) => this.#tab(pane)));
    byId("welcome").hidden = Boolean(shown);
    const status = byId("status");
    status.hidden = !shown;
    status.dataset.state = shown?.state;
    status.textContent = `${shown?.state}${shown?.readOnly ? ", read-only" : ""}`;
    this.onChange();
  }

  /** @param {Pane} pane */
  #tab(pane) {
    const ariaSelected = String(pane === this.#shown);
    const label = element(
      "button",
      { role: "tab", ariaSelected, onclick: () => this.#show(pane) },
      printable(pane.id),
    );
    label.dataset.state = pane.state;
    const title = "Close this tab; the shell is kept until its timeout";
    const close = element(
      "button",
      {
        className: "close",
        title,
        ariaLabel: `Close ${pane.id}`,
        onclick: () => this.#close(pane),
      },
      "×",
    );
    return element("div", { className: "tab" }, label, ...(this.#setting.isShared ? [] : [close]));
  }
}
