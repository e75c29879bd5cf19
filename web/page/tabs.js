// The open terminals, which of them is shown, and remembering both across a reload.

import { byId, printable, setText } from "./dom.js";
import { Pane } from "./pane.js";
import { Tab } from "./tab.js";
import { duration } from "./words.js";

const STORAGE_KEY = `boxterm.tabs.v1:${location.pathname}`;

/** It fires `show` when another terminal is shown, or none, and `change` for any news. */
export class Tabs extends EventTarget {
  /** @type {Map<Pane, Tab>} */
  #tabs = new Map();
  /** @type {Pane | undefined} */
  shown;
  #setting;
  #roster;
  #manager;
  /** @type {string | undefined} Whose tabs these are. A shared link stores none. */
  #actor;

  /**
   * A shared link has no roster or manager.
   *
   * @param {import("./pane.js").Setting} setting
   * @param {import("./roster.js").Roster} [roster]
   * @param {import("./manage.js").Manager} [manager]
   */
  constructor(setting, roster, manager) {
    super();
    this.#setting = setting;
    this.#roster = roster;
    this.#manager = manager;
    document.addEventListener("visibilitychange", () => this.#markSeen());
    new ResizeObserver(() => this.#reveal()).observe(byId("tabs"));
    // A click on nothing would leave the keys with nowhere to go.
    byId("app").addEventListener("click", () => {
      if (document.activeElement === document.body && getSelection()?.isCollapsed)
        this.shown?.focus();
    });
    byId("open-manage").onclick = () => this.#manage(this.shown);
    roster?.addEventListener("change", () => {
      if (!roster.trouble) this.all.forEach((pane) => pane.retry());
      this.all.forEach((pane) => {
        const live = this.#live(pane);
        if (live) pane.rename(live.session);
      });
      this.#render();
    });
  }

  get all() {
    return [...this.#tabs.keys()];
  }

  /** @param {string} actor Who has signed in. Another's tabs are not theirs to see. */
  restore(actor) {
    /** @type {{ actor: string, targets: import("./pane.js").Target[], shown: number } | null} */
    const found = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "null");
    const stored = found?.actor === actor ? found : { targets: [], shown: 0 };
    this.#actor = actor;
    stored.targets.forEach((target) => this.open({ ...target, create: false }));
    this.#show(this.all[stored.shown]);
  }

  /**
   * Shows the tab that has this shell, if there is one.
   *
   * @param {import("./pane.js").Target} target
   */
  open(target) {
    const isIt = (/** @type {Pane} */ pane) =>
      target.instance
        ? pane.target.instance === target.instance
        : pane.id === `${target.box}/${target.session}` && !pane.isOver;
    this.#show(this.all.find(isIt) ?? this.#add(target));
  }

  /** @param {string} box */
  openNew(box) {
    this.#show(this.#add({ box, session: this.#freeName(box), create: true, exclusive: true }));
  }

  /** @param {number} by */
  step(by) {
    const { all, shown } = this;
    if (shown) this.#show(all.at((all.indexOf(shown) + by) % all.length));
  }

  focusTab() {
    if (this.shown) this.#tabs.get(this.shown)?.focus();
  }

  /**
   * @param {string} box
   * @param {Set<string>} [refused] Names that the server has said are taken.
   */
  #freeName(box, refused) {
    const ids = [...this.all, ...(this.#roster?.sessions ?? [])].map(({ id }) => id);
    const isTaken = (/** @type {string} */ name) =>
      refused?.has(name) || ids.includes(`${box}/${name}`);
    let name = "main";
    for (let number = 2; isTaken(name); number++) name = `shell-${number}`;
    return name;
  }

  /** @param {import("./pane.js").Target} target */
  #add(target) {
    const { isShared, mayStart } = this.#setting;
    const pane = new Pane(target, byId("panes"), this.#setting, {
      freeName: (refused) => this.#freeName(target.box, refused),
      onTitle: () => this.#renderTitle(),
      onChange: () => {
        this.#render();
        this.#roster?.refresh();
      },
    });
    const tab = new Tab({
      show: () => this.#show(pane),
      close: isShared ? undefined : () => this.#close(pane),
      keep: mayStart ? () => this.#manage(pane) : undefined,
    });
    this.#tabs.set(pane, tab);
    byId("tabs").append(tab.element);
    return pane;
  }

  /** @param {Pane} pane */
  #close(pane) {
    const index = this.all.indexOf(pane);
    this.#tabs.get(pane)?.element.remove();
    this.#tabs.delete(pane);
    pane.dispose();
    this.#show(pane === this.shown ? (this.all[index] ?? this.all.at(-1)) : this.shown);
    this.#roster?.refresh();
  }

  /** @param {Pane | undefined} pane */
  #manage(pane) {
    this.#manager?.open(pane?.target.instance, () => this.shown?.focus());
  }

  /** @param {Pane | undefined} shown */
  #show(shown) {
    this.shown = shown;
    this.all.forEach((pane) => pane.element.classList.toggle("shown", pane === shown));
    this.#markSeen();
    this.#render();
    this.#reveal();
    this.dispatchEvent(new Event("show"));
    if (shown) shown.focus();
    else byId("sidebar").hidden = false;
  }

  #markSeen() {
    this.all.forEach((pane) => pane.setSeen(pane === this.shown && !document.hidden));
  }

  #reveal() {
    const tab = this.shown && this.#tabs.get(this.shown);
    tab?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** @param {Pane} pane */
  #live(pane) {
    return this.#roster?.find(pane.target.instance);
  }

  #render() {
    const { all, shown } = this;
    const stored = {
      actor: this.#actor,
      targets: all.map((pane) => pane.target),
      shown: shown ? all.indexOf(shown) : 0,
    };
    if (this.#actor) sessionStorage.setItem(STORAGE_KEY, JSON.stringify(stored));
    this.#tabs.forEach((tab, pane) => tab.update(pane, pane === shown, this.#live(pane)));
    byId("welcome").hidden = Boolean(shown);
    byId("open-manage").hidden = !this.#manager || !shown?.target.instance || shown.isOver;
    const status = byId("status");
    status.hidden = !shown;
    status.dataset.state = shown?.state;
    status.classList.toggle("plain", !shown?.marks.length);
    setText(status, [shown?.state, ...(shown?.marks ?? [])].join(", "));
    this.#renderTitle();
    this.dispatchEvent(new Event("change"));
    // At once, so that a terminal which is about to connect asks for the size that it will have.
    shown?.screen.fit();
  }

  /** The browser's own tab may be all that is seen of the page, so it shows what is urgent. */
  #renderTitle() {
    const released = this.all.filter((pane) => pane.state === "disconnected");
    const soonest = Math.min(
      ...released.map((pane) => this.#live(pane)?.orphan_secs_left ?? Infinity),
    );
    const wanting = this.#roster?.needingAttention.length;
    const countdown = soonest < Infinity && `⏳ ${duration(soonest)}`;
    const parts = [countdown, this.shown && (this.shown.title || this.shown.id), "boxterm"];
    document.title =
      (wanting ? `(${wanting}) ` : "") + printable(parts.filter(Boolean).join(" · "));
  }
}
