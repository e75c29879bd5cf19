// Tells the user through the browser, if they ask for it, when a session comes to need attention.

import { byId, inputById, printable, toast } from "./dom.js";
import { reported } from "./words.js";

const STORAGE_KEY = "boxterm.notify.v1";

/**
 * @param {import("./tabs.js").Tabs} tabs
 * @param {import("./roster.js").Roster} roster
 */
export function startNotifications(tabs, roster) {
  // A page that is served in the clear has none.
  if (!globalThis.Notification) return;
  const wanted = inputById("notify");
  const turn = (/** @type {boolean} */ isOn) => {
    wanted.checked = roster.isUrgent = isOn && Notification.permission === "granted";
    localStorage.setItem(STORAGE_KEY, String(wanted.checked));
  };
  byId("notify-label").hidden = false;
  turn(localStorage.getItem(STORAGE_KEY) === "true");
  wanted.onchange = async () => {
    const isOn = wanted.checked;
    if (isOn && (await Notification.requestPermission()) !== "granted")
      toast("The browser does not allow notifications from this page.");
    turn(isOn);
  };

  /** @type {Set<string> | undefined} What is there when the page opens is no news. */
  let known;
  roster.addEventListener("change", () => {
    const before = known;
    known = new Set();
    for (const { id, box, session, instance, status } of roster.needingAttention) {
      const key = [instance, status?.state, status?.since].join();
      const isSeen = !document.hidden && tabs.shown?.target.instance === instance;
      known.add(key);
      if (!status || !wanted.checked || !before || before.has(key) || isSeen) continue;
      raise(id, printable(reported(status)), () => tabs.open({ box, session, instance }));
    }
  });
}

/**
 * @param {string} title
 * @param {string} body
 * @param {() => void} open
 */
function raise(title, body, open) {
  try {
    const notification = new Notification(title, { body, tag: title });
    notification.onclick = () => {
      focus();
      open();
      notification.close();
    };
  } catch {
    // A phone's browser raises them only from a service worker.
    toast(`${title}: ${body}`);
  }
}
