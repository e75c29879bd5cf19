// The lists of sessions and boxes.

import { byId, element, inputById, printable } from "./dom.js";
import { Refusal, get } from "./server.js";

const SESSIONS_EVERY_MS = 3000;
/** Listing boxes runs other tools, so it is done less often. */
const BOXES_EVERY_MS = 30_000;

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string} box
 * @property {string} session
 * @property {string} instance
 * @property {string} state
 * @property {string} title
 * @property {string | null} link
 * @property {number | null} orphan_secs_left
 */

/**
 * @param {import("./tabs.js").Tabs} tabs
 * @param {string} token
 */
export function startSidebar(tabs, token) {
  /** @type {Session[]} */
  let sessions = [];

  /** @param {import("./pane.js").Target} target */
  function open(target) {
    if (matchMedia("(max-width: 700px)").matches) byId("sidebar").hidden = true;
    tabs.open(target);
  }

  /** @param {string} box */
  function openNew(box) {
    const isTaken = (/** @type {string} */ id) =>
      tabs.has(id) || sessions.some((live) => live.id === id);
    let session = "main";
    for (let number = 2; isTaken(`${box}/${session}`); number++) session = `shell-${number}`;
    open({ box, session, create: true });
  }

  async function listSessions() {
    sessions = await get("sessions", token);
    const entries = sessions.map(
      ({ id, box, session, instance, state, title, link, orphan_secs_left }) => {
        const timer =
          orphan_secs_left === null ? state : `ends in ${Math.ceil(orphan_secs_left / 60)} min`;
        const detail = [link === "down" && "link down", timer, title].filter(Boolean).join(" · ");
        return { name: id, detail, instance, onclick: () => open({ box, session, instance }) };
      },
    );
    fill(byId("sessions"), entries);
  }

  async function listBoxes() {
    /** @type {{ name: string, detail: string }[]} */
    const boxes = await get("boxes", token);
    // A name that ends in a colon stands for a kind of box that could not be listed.
    const openIfBox = (/** @type {string} */ name) => name.endsWith(":") || openNew(name);
    fill(
      byId("boxes"),
      boxes.map(({ name, detail }) => ({ name, detail, onclick: () => openIfBox(name) })),
    );
  }

  tabs.onChange = repeat(listSessions, SESSIONS_EVERY_MS);
  repeat(listBoxes, BOXES_EVERY_MS);
  byId("toggle-sidebar").onclick = () => (byId("sidebar").hidden = !byId("sidebar").hidden);
  byId("other-box").onsubmit = (event) => {
    event.preventDefault();
    const [box = "", session] = inputById("box-name").value.trim().split("/");
    inputById("box-name").value = "";
    if (session) open({ box, session, create: true });
    else openNew(box);
  };
}

/**
 * @param {() => Promise<void>} list
 * @param {number} everyMs
 */
function repeat(list, everyMs) {
  const refresh = async () => {
    if (document.hidden) return;
    try {
      await list();
      byId("server-error").textContent = "";
    } catch (error) {
      byId("server-error").textContent =
        error instanceof Refusal ? printable(error.message) : "The server cannot be reached.";
    }
  };
  refresh();
  setInterval(refresh, everyMs);
  document.addEventListener("visibilitychange", refresh);
  return refresh;
}

/**
 * Leaves an unchanged list alone, so that it keeps the focus.
 *
 * @param {HTMLElement} list
 * @param {{ name: string, detail: string, onclick: () => void }[]} entries
 */
function fill(list, entries) {
  const content = JSON.stringify(entries);
  if (list.dataset.content === content) return;
  list.dataset.content = content;
  const items = entries.map(({ name, detail, onclick }) => {
    const lines = [element("span", {}, printable(name)), element("small", {}, printable(detail))];
    return element("li", {}, element("button", { onclick }, ...lines));
  });
  list.replaceChildren(...items);
}
