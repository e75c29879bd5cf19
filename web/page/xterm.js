// Loads xterm.js from wherever the server says: its --web-assets, or a CDN.

import { byId, element } from "./dom.js";

const LOAD_WITHIN_MS = 20_000;

/**
 * @typedef {object} Xterm
 * @property {typeof import("@xterm/xterm").Terminal} Terminal
 * @property {typeof import("@xterm/addon-fit")} FitAddon
 * @property {typeof import("@xterm/addon-unicode11")} Unicode11Addon
 * @property {typeof import("@xterm/addon-web-links")} WebLinksAddon
 * @property {typeof import("@xterm/addon-search")} SearchAddon
 * @property {typeof import("@xterm/addon-clipboard")} ClipboardAddon
 */

/** @typedef {{ url: string, integrity: string, package: string }} Asset */

/** @returns {Promise<Xterm | undefined>} Nothing if it failed, which the page then explains. */
export async function loadXterm() {
  /** @type {Asset[] | undefined} */
  const assets = await fetch("assets/index.json", { signal: AbortSignal.timeout(LOAD_WITHIN_MS) })
    .then((answer) => (answer.ok ? answer.json() : undefined))
    .catch(() => undefined);
  if (!assets) return fail("The server did not say where to get it. Check that it can be reached.");
  const loaded = await Promise.all(assets.map(load));
  const missing = assets.find((_, index) => !loaded[index]);
  if (!missing) return /** @type {Xterm} */ (/** @type {unknown} */ (window));
  const packages = new Set(assets.map((asset) => asset.package));
  byId("asset-commands").hidden = false;
  byId("asset-commands").textContent =
    `npm install --prefix DIR ${[...packages].join(" ")}\nboxterm serve --web-assets DIR ...`;
  const { host } = new URL(missing.url, location.href);
  return fail(`This browser cannot get it from ${host}. On the server, run:`);
}

/** @param {string} why */
function fail(why) {
  byId("asset-trouble").textContent = why;
  byId("no-assets").hidden = false;
  return undefined;
}

/**
 * @param {Asset} asset
 * @returns {Promise<boolean>}
 */
function load({ url, integrity }) {
  const checked = integrity ? { integrity, crossOrigin: "anonymous" } : {};
  const tag = url.endsWith(".css")
    ? element("link", { rel: "stylesheet", href: url, ...checked })
    : element("script", { src: url, ...checked });
  return new Promise((resolve) => {
    tag.onload = () => resolve(true);
    tag.onerror = () => resolve(false);
    // A firewall may drop the request without a word.
    setTimeout(() => resolve(false), LOAD_WITHIN_MS);
    document.head.append(tag);
  });
}
