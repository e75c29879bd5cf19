// The lists of sessions and boxes.

import { byId, element, inputById, isNarrow, setText, singleClick } from "./dom.js";
import { whyItFailed } from "./server.js";
import { reported, running, timer } from "./words.js";

/** Listing boxes runs other tools, so it is done seldom. */
const BOXES_EVERY_MS = 30_000;

/** @typedef {{ key: string, name: string, details: string[], mark?: string, onclick: () => void }} Entry */

/**
 * @param {import("./tabs.js").Tabs} tabs
 * @param {import("./roster.js").Roster} roster
 * @param {import("./server.js").Server} server
 * @param {string[]} kinds Those of box that this token may name by address.
 */
export function startSidebar(tabs, roster, server, kinds) {
  const sidebar = byId("sidebar");
  /** @param {() => void} open */
  const choose = (open) => {
    if (isNarrow()) sidebar.hidden = true;
    open();
  };

  roster.addEventListener("change", () => {
    setText(byId("server-error"), roster.trouble);
    const entries = roster.sessions.map((live) => {
      const { id, box, session, instance, state, link, cwd, status } = live;
      const facts = [link === "down" && "link down", timer(live) ?? state, live.title || cwd];
      const onclick = () => choose(() => tabs.open({ box, session, instance }));
      const job = running(live) === live.title ? "" : running(live);
      const details = roster.trouble
        ? ["", "state unknown"]
        : [status ? reported(status) : job, facts.filter(Boolean).join(" · ")];
      const mark = status?.attention ? status.state : "";
      return { key: instance, name: id, details, mark, onclick };
    });
    fill(byId("sessions"), entries);
  });

  async function listBoxes() {
    if (document.hidden || !byId("new-shell").offsetParent) return;
    /** @type {{ name: string, detail: string }[] | undefined} */
    const boxes = await server.ask("boxes").catch((error) => {
      setText(byId("server-error"), whyItFailed(error));
    });
    const entries = boxes?.map(({ name, detail }) => {
      // A name that ends in a colon stands for a kind of box that could not be listed.
      const onclick = () => name.endsWith(":") || choose(() => tabs.openNew(name));
      return { key: name, name, details: [detail], onclick };
    });
    if (entries) fill(byId("boxes"), entries);
  }
  listBoxes();
  setInterval(listBoxes, BOXES_EVERY_MS);
  document.addEventListener("visibilitychange", listBoxes);

  byId("toggle-sidebar").onclick = (event) => {
    sidebar.hidden = !sidebar.hidden;
    listBoxes();
    // A click is followed by typing, and a key by more keys.
    const goesIn = !sidebar.hidden && (event.detail === 0 || isNarrow());
    if (goesIn) sidebar.querySelector("button")?.focus();
    else tabs.shown?.focus();
  };
  byId("other-box").hidden = kinds.length === 0;
  inputById("box-name").placeholder = kinds.map((kind) => `${kind}:…`).join(" ");
  byId("other-box").onsubmit = (event) => {
    event.preventDefault();
    const [box = "", ...name] = inputById("box-name").value.trim().split("/");
    const session = name.join("/");
    inputById("box-name").value = "";
    choose(() => (session ? tabs.open({ box, session, create: true }) : tabs.openNew(box)));
  };
}

/**
 * Each entry keeps its element, and so the focus or a click that is under way.
 *
 * @param {HTMLElement} list
 * @param {Entry[]} entries
 */
function fill(list, entries) {
  const old = new Map([...list.querySelectorAll("li")].map((item) => [item.dataset.key, item]));
  old.forEach((item, key) => entries.some((entry) => entry.key === key) || item.remove());
  entries.forEach(({ key, name, details, mark = "", onclick }, index) => {
    const lines = () => [element("span", {}), ...details.map(() => element("small", {}))];
    const item =
      old.get(key) ??
      element("li", {}, element("button", { onclick: singleClick(onclick) }, ...lines()));
    item.dataset.key = key;
    item.dataset.attention = mark;
    const texts = [name, ...details];
    item
      .querySelectorAll("span, small")
      .forEach((line, at) => setText(/** @type {HTMLElement} */ (line), texts[at] ?? ""));
    if (list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
  });
}
