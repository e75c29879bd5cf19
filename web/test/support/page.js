// The page that the binary serves, signed in.

import fs from "node:fs";
import path from "node:path";

import { enter, newPage, see } from "./browser.js";
import { startLink } from "./link.js";
import { PROMPT, TOKEN, WEB, startServer, until } from "./server.js";

export const SIGNED_IN = `/#token=${encodeURIComponent(TOKEN)}`;
export const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };

/** With `delayMs`, which may be 0, the page reaches the server through `link`. */
export async function openPage(t, { prepare, browser, delayMs, assets = WEB } = {}) {
  const farEnd = {};
  const link = delayMs === undefined ? undefined : await startLink(t, farEnd, { delayMs });
  const proxied = link ? ["--public-url", `http://${link.address}`] : [];
  const server = await startServer(t, ["--web-assets", assets, ...proxied]);
  farEnd.address = server.address;
  const page = await newPage(t, browser);
  await prepare?.(page);
  await page.goto(`http://${(link ?? server).address}${SIGNED_IN}`);
  return { server, page, link };
}

export async function newShell(page) {
  await page.locator("#app").waitFor();
  const tabs = await page.getByRole("tab").count();
  if (await page.locator("#sidebar").isHidden()) await page.locator("#toggle-sidebar").click();
  await page.locator("#boxes button", { hasText: "local" }).click();
  await page.getByRole("tab").nth(tabs).waitFor();
  await see(page, PROMPT);
}

/** The browser's own tab, which a headless browser cannot really hide. */
export function setHidden(page, isHidden) {
  return page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, isHidden);
}

/** Runs a program that keeps every byte it is sent, and returns a way to wait for just those. */
export async function keepKeys(page, server, modes = "") {
  const file = path.join(server.home, "keys");
  await enter(page, `stty raw -echo; printf '${modes}keeping%s' 42; cat > ~/keys`);
  await see(page, "keeping42");
  await until("it keeps", () => fs.existsSync(file));
  let expected = "";
  return async (more) => {
    expected += more;
    const kept = () => fs.readFileSync(file, "utf8");
    await until(`${JSON.stringify(more)} arrives`, () => kept().length >= expected.length);
    if (kept() !== expected) throw new Error(`${JSON.stringify([kept(), expected])} differ`);
  };
}

/** Whether all of `inner` is within `outer`. Each is a locator. */
export async function isWithin(inner, outer) {
  const [a, b] = [await inner.boundingBox(), await outer.boundingBox()];
  const slack = 1;
  return (
    a.x >= b.x - slack &&
    a.y >= b.y - slack &&
    a.x + a.width <= b.x + b.width + slack &&
    a.y + a.height <= b.y + b.height + slack
  );
}

/** The first row of the shown terminal that has `text`. */
export function row(page, text) {
  return page.locator(".xterm-rows:visible > div", { hasText: text }).first();
}

/** All the lines of the shown terminal, scrollback included, as a long touch offers them. */
export async function allText(page) {
  const finger = { pointerType: "touch", isPrimary: true };
  await page.locator(".pane.shown .screen").dispatchEvent("pointerdown", finger);
  await page.locator("#select").waitFor();
  const text = await page.locator("#select-text").textContent();
  await page.locator("#select").getByLabel("Close").click();
  return text;
}
