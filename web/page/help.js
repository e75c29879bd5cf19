// The panel that names the keys.

import { byId, element } from "./dom.js";
import { Screen } from "./screen.js";
import { SELECT_HINT, SHORTCUTS } from "./shortcuts.js";

/** @param {import("./tabs.js").Tabs} tabs */
export function startHelp(tabs) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("help"));
  const mayType = !document.body.classList.contains("read-only");
  const usable = Object.entries(SHORTCUTS).filter(([name]) => name !== "paste" || mayType);
  const select = { keys: [SELECT_HINT], help: "Select, in a program that takes the mouse" };
  for (const { keys, help } of [...usable.map(([, shortcut]) => shortcut), select]) {
    const shown = element("td", {}, ...keys.map((key) => element("kbd", {}, key)));
    byId("shortcuts").append(element("tr", {}, shown, element("td", {}, help)));
  }
  byId("open-help").onclick = () => dialog.showModal();
  byId("font-smaller").onclick = () => Screen.changeFontSize(-1);
  byId("font-larger").onclick = () => Screen.changeFontSize(1);
  dialog.onclose = () => tabs.shown?.focus();
}
