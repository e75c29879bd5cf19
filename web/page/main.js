// Decides what the page is: one shared terminal, the whole server, or a request for the token.

import { byId, inputById } from "./dom.js";
import { Refusal, get } from "./server.js";
import { startSidebar } from "./sidebar.js";
import { Tabs } from "./tabs.js";
import { loadXterm } from "./xterm.js";

const TOKEN_KEY = `boxterm.token.v1:${location.pathname}`;

/**
 * Asks for the token until the server takes one.
 *
 * @param {string | null} token
 * @returns {Promise<string>}
 */
async function signIn(token) {
  const form = byId("sign-in");
  while (!token || !(await isAccepted(token))) {
    form.hidden = false;
    inputById("token").select();
    await new Promise((resolve) => (form.onsubmit = (event) => resolve(event.preventDefault())));
    token = inputById("token").value.trim();
  }
  form.hidden = true;
  inputById("token").value = "";
  sessionStorage.setItem(TOKEN_KEY, token);
  return token;
}

/** @param {string} token */
async function isAccepted(token) {
  try {
    await get("server", token);
    return true;
  } catch (error) {
    const why =
      error instanceof Refusal
        ? "That is not the server's token."
        : "The server cannot be reached.";
    byId("sign-in-error").textContent = why;
    return false;
  }
}

async function start() {
  const link = new URLSearchParams(location.hash.slice(1));
  const [box, linkToken] = [link.get("box"), link.get("token")];
  // The server's own token must not stay in the address bar or the history.
  if (!box) history.replaceState(null, "", location.pathname);
  addEventListener("hashchange", () => location.reload());

  const xterm = await loadXterm();
  if (!xterm) return;
  const isShared = Boolean(box && linkToken);
  const token = isShared
    ? (linkToken ?? "")
    : await signIn(linkToken ?? sessionStorage.getItem(TOKEN_KEY));
  byId("app").hidden = false;
  byId("sidebar").hidden = byId("toggle-sidebar").hidden = isShared;
  const tabs = new Tabs({ xterm, token, isShared });
  if (box && isShared)
    return tabs.open({ box, session: link.get("session") ?? "main", create: false });
  tabs.restore();
  startSidebar(tabs, token);
  byId("sign-out").onclick = () => {
    sessionStorage.removeItem(TOKEN_KEY);
    location.reload();
  };
}

start();
