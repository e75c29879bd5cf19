// Real Chromium, and a site of its own that embeds the addons as another product would.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { after } from "node:test";

import { chromium, firefox } from "playwright-core";

import { WEB, startServer, until } from "./server.js";

const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
/** Nothing but loopback resolves, so no request can leave the machine. */
const LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost";
const SITE = `<!doctype html>
  <link rel="stylesheet" href="/node_modules/@xterm/xterm/css/xterm.css">
  <script src="/node_modules/@xterm/xterm/lib/xterm.js"></script>
  <div id="panel"></div>`;

/** The whole browser draws a toolbar for each page, which takes longer than most tests do. */
let chromiums = ["chromium-headless-shell", "chromium"];

/** For a file whose tests need what the headless shell lacks, such as notifications. */
export function useWholeBrowser() {
  chromiums = ["chromium"];
}

let launched;
after(async () => (await launched)?.close());

/** `BOXTERM_BROWSER=firefox` runs the tests there. */
const IS_FIREFOX = process.env.BOXTERM_BROWSER === "firefox";
const FIREFOX_NETWORK_ERRORS = /establish a connection|was interrupted while|None of the .sha384/;

function launch() {
  const find = (...names) =>
    execFileSync("sh", ["-c", names.map((name) => `command -v ${name}`).join(" || ")])
      .toString()
      .trim();
  if (!IS_FIREFOX) {
    const executablePath = process.env.CHROMIUM ?? find(...chromiums);
    return chromium.launch({ executablePath, args: [...QUIET, LOOPBACK_ONLY] });
  }
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: find("firefox-esr", "firefox"),
    // Every name is taken for this machine, so no request can leave it.
    firefoxUserPrefs: { "network.dns.forceResolve": "127.0.0.1", "network.proxy.type": 0 },
  });
}

/** A page in a profile of its own. Anything that it throws fails the test. */
export async function newPage(t, options = {}) {
  launched ??= launch();
  const context = await (
    await launched
  ).newContext({ viewport: { width: 1100, height: 620 }, ...options });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const problems = [];
  // Firefox reports a failed connection or download this way too, with no stack.
  page.on("pageerror", (error) => {
    if (!IS_FIREFOX || !FIREFOX_NETWORK_ERRORS.test(error.message)) problems.push(error.stack);
  });
  page.on(
    "console",
    (message) =>
      message.text().includes("Content Security Policy") && problems.push(message.text()),
  );
  t.after(async () => {
    await context.close();
    if (problems.length) throw new Error(problems.join("\n"));
  });
  return page;
}

/** A server that allows the embedding site, and a page on that site. */
export async function openSite(t, pages = {}) {
  const site = http.createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://site");
    // npm installs a directory as a link to it.
    const file = path.join(WEB, pathname.replace("/node_modules/xterm-addon-boxterm", ""));
    const types = { ".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css" };
    const type = types[path.extname(file)];
    response.setHeader("content-type", type ?? "text/html");
    response.end(type ? fs.readFileSync(file) : (pages[pathname]?.() ?? SITE));
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const origin = `http://127.0.0.1:${site.address().port}`;
  const server = await startServer(t, ["--allow-origin", origin]);
  const page = await newPage(t);
  await page.goto(origin);
  return { server, page };
}

export async function screenText(page) {
  return (await page.locator(".xterm-rows:visible").innerText()).replaceAll("\u00a0", " ");
}

export function see(page, text) {
  return until(`the terminal shows ${text}`, async () => (await screenText(page)).includes(text));
}

/** Firefox takes the two clicks of a driver for single ones, so there the second is made up. */
export async function doubleClick(locator) {
  if (!IS_FIREFOX) return locator.dblclick();
  await locator.click();
  await locator.dispatchEvent("click", { detail: 2 });
}

export async function enter(page, line) {
  await page.keyboard.type(line);
  await page.keyboard.press("Enter");
}

/** Saved only if BOXTERM_SCREENSHOTS names a directory. */
export async function screenshot(page, name) {
  const dir = process.env.BOXTERM_SCREENSHOTS;
  if (dir) await page.screenshot({ path: path.join(dir, `${name}.png`) });
}
