// The page's tabs, and what it says when a shell, a link or a token fails.

import assert from "node:assert/strict";
import { test } from "node:test";

import { enter, newPage, screenText, screenshot, see } from "./support/browser.js";
import { SIGNED_IN, isWithin, newShell, openPage, row } from "./support/page.js";
import { PROMPT, WEB, startServer, until } from "./support/server.js";

const tabNames = (page) => page.getByRole("tab").allInnerTexts();

test("a shell's last lines can be read beside the banner", async (t) => {
  const { page } = await openPage(t);
  await newShell(page);
  await enter(page, "seq 100; echo FATAL; exit 3");
  await page.getByText("local/main ended (exited)").waitFor();
  await until("the last line is above the banner", async () => {
    if (!(await screenText(page)).includes("100\nFATAL")) return false;
    const last = await row(page, "FATAL").boundingBox();
    return last && last.y + last.height <= (await page.locator(".banner").boundingBox()).y;
  });
  await screenshot(page, "exited");
});

test("a new shell is new, though another client has just taken its name", async (t) => {
  const { server, page } = await openPage(t);
  await page.locator("#boxes button", { hasText: "local" }).waitFor();
  await page.route("**/sessions", (route) => route.fulfill({ json: [] }));
  await server.run("new", "local");
  await newShell(page);
  assert.deepEqual(await tabNames(page), ["local/shell-2"]);

  await enter(page, "exit");
  await page.getByText("local/shell-2 ended").waitFor();
  await server.run("new", "local/shell-2");
  await page.getByRole("button", { name: "New shell" }).click();
  await server.sessionWith("local/shell-3", "state", "attached");
  assert.deepEqual(await tabNames(page), ["local/shell-3"]);
  assert.equal((await server.session("local/main")).state, "detached");
});

test("a shell has one tab, a seventh is in view, and a double click closes one", async (t) => {
  const { page } = await openPage(t);
  for (let count = 0; count < 7; count++) await newShell(page);
  const isInView = () => isWithin(page.getByRole("tab", { selected: true }), page.locator("#tabs"));
  await until("the seventh is in view", isInView);
  await screenshot(page, "seven-tabs");
  await page.getByLabel("Another box").fill("local/main");
  await page.keyboard.press("Enter");
  await page.getByRole("tab", { name: "local/main", selected: true }).waitFor();
  await until("the first is in view", isInView);
  assert.equal((await tabNames(page)).length, 7);
  await page.getByRole("button", { name: "Close local/shell-2" }).dblclick();
  assert.equal((await tabNames(page)).length, 6);
});

test("the title goes when its program or its shell does", async (t) => {
  const { page } = await openPage(t);
  const titled = (title) => until(`it is ${title}`, async () => (await page.title()) === title);
  await newShell(page);
  await enter(page, "printf '\\033]2;shell\\007'; vim -u NONE -N -c 'set title titlestring=vim'");
  await titled("vim · boxterm");
  await enter(page, ":q");
  await titled("shell · boxterm");
  // vim gives the title back before it exits, and drops what is typed in between.
  await see(page, `\n${PROMPT}`);
  await enter(page, "exit");
  await page.getByRole("button", { name: "New shell" }).click();
  await titled("local/main · boxterm");
});

test("a silent link shows within seconds, and a key tries again at once", async (t) => {
  const prepare = (page) => page.clock.install();
  const { server, page, link } = await openPage(t, { delayMs: 50, prepare });
  await newShell(page);
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 1000));
  link.isSilent = true;
  await page.clock.runFor(6000);
  await page.getByText("The server is not answering.").waitFor();
  await page.getByRole("tab", { name: /no link/ }).waitFor();
  await screenshot(page, "silent");
  await page.clock.runFor(6000);
  await page.getByText("The connection is lost.").waitFor();
  await page.clock.runFor(4000);

  // The clock stands still, so no timer of the page can be what tries again.
  link.isSilent = false;
  await page.keyboard.press("Enter");
  await server.sessionWith("local/main", "state", "attached");
  await until("it is back", () => link.upgrades === 2);
  await page.clock.resume();
  await page.locator("#status", { hasText: /^connected$/ }).waitFor();
  await enter(page, "echo back$((6*7))");
  await see(page, "back42");
  assert.equal(await page.locator(".cut-off").isVisible(), false);
  assert.equal((await server.sessions()).length, 1);
});

test("a cut link shows at once, and is tried again as soon as the browser is online", async (t) => {
  const prepare = (page) => page.clock.install();
  const { page, link } = await openPage(t, { delayMs: 0, prepare });
  await newShell(page);
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 1000));
  link.isUp = false;
  link.cut();
  await page.getByText("The connection is lost.").waitFor();
  await screenshot(page, "cut");
  await page.context().setOffline(true);
  link.isUp = true;
  await page.context().setOffline(false);
  await page.locator("#status", { hasText: /^connected$/ }).waitFor();
});

test("a token that is mistyped, or has been changed, leads to signing in", async (t) => {
  const server = await startServer(t, ["--web-assets", WEB]);
  const page = await newPage(t);
  await page.goto(`${server.url}/#token=pri€e`);
  await page.getByText("That is no token").waitFor();
  await page.goto(server.url + SIGNED_IN);
  await newShell(page);
  await enter(page, "echo kept$((6*7))");
  await see(page, "kept42");

  await server.kill();
  server.env.BOXTERM_TOKEN = "another-token-of-the-server";
  server.serve(server.address);
  await page.getByText("Your token has been changed").waitFor();
  await screenshot(page, "token-changed");
  await page.getByLabel("The server's token").fill(server.env.BOXTERM_TOKEN);
  await page.keyboard.press("Enter");
  await see(page, `kept42\n${PROMPT}`);
});

test("when the list of assets cannot be had, the page says so", async (t) => {
  const prepare = (page) => page.route("**/assets/index.json", (route) => route.abort());
  const { page } = await openPage(t, { prepare });
  await page.getByText("The server did not say where to get it.").waitFor();
});
