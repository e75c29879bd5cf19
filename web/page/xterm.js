// Loads xterm.js from wherever the server says: its --web-assets, or a CDN.

import { byId, element } from "./dom.js";

/**
 * @typedef {object} Xterm
 * @property {typeof import("@xterm/xterm").Terminal} Terminal
 * @property {typeof import("@xterm/addon-fit")} FitAddon
 * @property {typeof import("@xterm/addon-unicode11")} [Unicode11Addon]
 */

/** @typedef {{ url: string, integrity: string, package: string, optional: boolean }} Asset */

/** @returns {Promise<Xterm | undefined>} Nothing if it failed, which the page then explains. */
export async function loadXterm() {
  /** @type {Asset[]} */
  const assets = await (await fetch("assets/index.json")).json();
  const loaded = await Promise.all(assets.map(load));
  const missing = assets.find((asset, index) => !loaded[index] && !asset.optional);
  if (!missing) return /** @type {Xterm} */ (/** @type {unknown} */ (window));
  const packages = new Set(assets.map((asset) => asset.package));
  byId("asset-source").textContent = new URL(missing.url, location.href).host;
  byId("asset-commands").textContent =
    `npm install --prefix DIR ${[...packages].join(" ")}\nboxterm serve --web-assets DIR ...`;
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
    setTimeout(() => resolve(false), 20_000);
    document.head.append(tag);
  });
}
