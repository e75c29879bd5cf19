// The page on a touch screen, over a link with delay.

import assert from "node:assert/strict";
import { test } from "node:test";

import { enter, screenText, screenshot, see } from "./support/browser.js";
import { PHONE, allText, isWithin, keepKeys, newShell, openPage, row } from "./support/page.js";
import { PROMPT, until } from "./support/server.js";

const LEAST_TARGET_PX = 40;
const TARGETS = "button, select, input:not([type=checkbox]), label:has([type=checkbox])";

async function openPhone(t) {
  const browser = { ...PHONE, permissions: ["clipboard-read", "clipboard-write"] };
  const opened = await openPage(t, { browser, delayMs: 75 });
  await newShell(opened.page);
  return opened;
}

/** The finger rests before it lifts, so nothing glides on. */
async function drag(page, fromY, toY, across = 0) {
  const touch = await page.context().newCDPSession(page);
  let timestamp = Date.now() / 1000;
  const send = (type, y, x = 300) =>
    touch.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: y ? [{ x, y }] : [],
      timestamp: (timestamp += 0.2),
    });
  await send("touchStart", fromY);
  for (let step = 1; step <= 5; step++) {
    await send("touchMove", fromY + ((toY - fromY) * step) / 5, 300 + (across * step) / 5);
  }
  await send("touchEnd");
}

test("the row of keys types what a keyboard would, and leaves the focus in the terminal", async (t) => {
  const { server, page } = await openPhone(t);
  const arrives = await keepKeys(page, server);
  const tap = async (...names) => {
    for (const name of names) await page.locator("#keys").getByRole("button", { name }).tap();
  };
  await tap("Esc", "Tab", "Left", "Down", "Up", "Right");
  await arrives("\x1b\t\x1b[D\x1b[B\x1b[A\x1b[C");
  await tap("Ctrl");
  await screenshot(page, "phone-keys");
  // As an on-screen keyboard does, with no key event.
  await page.keyboard.insertText("c");
  await page.keyboard.insertText("c");
  await arrives("\x03c");
  await tap("Alt");
  await page.keyboard.type("b");
  await tap("Ctrl", "Left", "Ctrl", "Ctrl");
  await page.keyboard.type("a");
  await arrives("\x1bb\x1b[1;5Da");
  await page.evaluate(() => navigator.clipboard.writeText("pasted é"));
  await tap("Paste");
  await arrives("pasted é");
});

test("a drag scrolls the scrollback, and a program that has none", async (t) => {
  const { server, page } = await openPhone(t);
  await enter(page, "seq 1000 1200");
  await see(page, `1200\n${PROMPT}`);
  const top = async () => Number((await screenText(page)).split("\n")[0]);
  const before = await top();
  const { height } = await row(page, "1200").boundingBox();
  await drag(page, 200, 200 + 15.5 * height);
  await until("it has moved with the finger", async () => (await top()) === before - 15);
  await drag(page, 600, 100);
  await see(page, `1200\n${PROMPT}`);

  const arrives = await keepKeys(page, server, "\\033[?1049h\\033[?1h");
  await drag(page, 200, 200 + 3.5 * height);
  await arrives("\x1bOA".repeat(3));
  await page.getByRole("button", { name: "Down" }).tap();
  await arrives("\x1bOB");
});

test("the on-screen keyboard covers neither the prompt nor the keys", async (t) => {
  const { page } = await openPhone(t);
  await enter(page, "seq 100");
  await see(page, `100\n${PROMPT}`);
  const isAbove = (keyboardTop) => async () => {
    if (!(await screenText(page)).includes(`100\n${PROMPT}`)) return false;
    const keys = await page.locator("#keys").boundingBox();
    const prompt = await row(page, PROMPT.trim()).boundingBox();
    return prompt && prompt.y + prompt.height <= keys.y && keys.y + keys.height <= keyboardTop;
  };
  // Safari leaves the page its size, and tells of the part that can be seen.
  await page.evaluate(() => {
    const view = window.visualViewport;
    Object.defineProperty(view, "height", { value: 450, configurable: true });
    view.dispatchEvent(new Event("resize"));
    delete view.height;
  });
  await until("both are above Safari's keyboard", isAbove(450));
  await page.setViewportSize({ width: 390, height: 400 });
  await until("both are above Android's keyboard", isAbove(400));
  await screenshot(page, "phone-keyboard");
});

test("every target is large enough for a finger, and on the screen", async (t) => {
  const { page } = await openPhone(t);
  const check = async (scope, name) => {
    await page.locator(scope).first().waitFor();
    await screenshot(page, `phone-${name}`);
    const shown = await page.locator(scope).locator(TARGETS).locator("visible=true").all();
    assert.ok(shown.length >= 3);
    for (const control of shown) {
      const { x, width, height } = await control.boundingBox();
      const what = await control.evaluate((control) => control.outerHTML);
      assert.ok(Math.min(width, height) >= LEAST_TARGET_PX, `${what} is ${width}x${height}`);
      assert.ok(x >= 0 && x + width <= PHONE.viewport.width + 1, `${what} is off the screen`);
    }
  };
  await check("header, #keys", "terminal");
  await page.locator("#open-search").tap();
  await check("#search", "search");
  await page.locator("#search-close").tap();
  await page.locator("#open-manage").tap();
  await page.getByRole("button", { name: "Make a link" }).tap();
  await page.getByLabel("The link").waitFor();
  await check("#manage", "manage");
  await page.getByRole("button", { name: "Close", exact: true }).tap();
  await page.locator("#open-help").tap();
  await check("#help", "help");
  await page.getByRole("button", { name: "Close", exact: true }).tap();
  await page.locator("#toggle-sidebar").tap();
  await check("#sidebar", "sidebar");
});

test("a third tab is in view, and a reload shows the terminal", async (t) => {
  const { page } = await openPhone(t);
  await newShell(page);
  await newShell(page);
  const isInView = () => isWithin(page.getByRole("tab", { selected: true }), page.locator("#tabs"));
  await until("the third tab is in view", isInView);
  await page.reload();
  await see(page, PROMPT);
  assert.equal(await page.locator("#sidebar").isVisible(), false);
  await until("it is in view again", isInView);
});

test("a large shell that is watched is shown whole", async (t) => {
  const { server, page } = await openPage(t, { browser: PHONE });
  await server.run("new", "local", "--size", "150x45");
  await server.run("send", "local", "seq 100; printf '%0149d>\\n' 0", "--enter");
  await page.goto((await server.run("share", "local", "--read-only")).trim());
  await see(page, `${"0".repeat(149)}>\n${PROMPT}`);
  await until("all of it is in view", () =>
    isWithin(page.locator(".xterm-screen"), page.locator("#panes")),
  );
  assert.equal(await page.locator("#keys").isVisible(), false, "a watcher has nothing to type");
  await screenshot(page, "phone-watching");

  await page.locator("#open-help").tap();
  await page.getByLabel("Larger text").tap();
  await page.getByRole("button", { name: "Close", exact: true }).tap();
  const prompt = () => row(page, PROMPT.trim()).last().boundingBox();
  await until("the text can be read", async () => (await prompt()).height >= 15);
  await drag(page, 300, 300, -200);
  await until("it has been panned", async () => (await prompt()).x < -150);
  await screenshot(page, "phone-enlarged");
  await page.getByRole("button", { name: "Full size" }).tap();
  await until("all of it is in view again", () =>
    isWithin(page.locator(".xterm-screen"), page.locator("#panes")),
  );
  assert.equal((await server.session("local/main")).cols, 150);
});

test("Ctrl and Tab work while the keyboard is composing a word", async (t) => {
  const { server, page } = await openPhone(t);
  const arrives = await keepKeys(page, server);
  const keyboard = await page.context().newCDPSession(page);
  const compose = (text) =>
    keyboard.send("Input.imeSetComposition", {
      text,
      selectionStart: text.length,
      selectionEnd: text.length,
    });
  const tap = (name) => page.locator("#keys").getByRole("button", { name }).tap();
  await compose("gi");
  await compose("git");
  await tap("Tab");
  await arrives("git\t");
  await compose("st");
  await tap("Ctrl");
  await compose("c");
  await arrives("st\x03");
  await compose("ls");
  await page.keyboard.insertText("ls");
  await arrives("ls");
  await page.keyboard.press("Enter");
  await arrives("\r");
});

test("a long touch offers the text to copy, and a reload adds no blank line to it", async (t) => {
  const { page } = await openPhone(t);
  await enter(page, "seq 100");
  await see(page, `100\n${PROMPT}`);
  const before = await allText(page);
  await page.reload();
  await see(page, `100\n${PROMPT}`);
  const touch = await page.context().newCDPSession(page);
  await touch.send("Input.dispatchTouchEvent", {
    type: "touchStart",
    touchPoints: [{ x: 150, y: 300 }],
  });
  await page.locator("#select").waitFor();
  await touch.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await screenshot(page, "phone-select");
  await page.locator("#select-copy").tap();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), before);
});

test("on the narrowest screen every key is in view, and the search hides no match", async (t) => {
  const { page } = await openPhone(t);
  await page.setViewportSize({ width: 320, height: 560 });
  await until("Paste is in view", () =>
    isWithin(page.getByRole("button", { name: "Paste" }), page.locator("body")),
  );
  await enter(page, "clear; echo first$((6*7))");
  await see(page, "first42");
  await page.locator("#open-search").tap();
  await page.getByLabel("Search for").fill("first42");
  await until("the bar is below the match", async () => {
    const [match, bar] = [
      await row(page, "first42").boundingBox(),
      await page.locator("#search").boundingBox(),
    ];
    return bar.y > match.y + match.height;
  });
  await screenshot(page, "phone-narrow");
});
