// Keeping, sharing and killing a session from the page, with each kind of token.

import assert from "node:assert/strict";
import { test } from "node:test";

import { enter, newPage, screenshot, see } from "./support/browser.js";
import { newShell, openPage, setHidden } from "./support/page.js";
import { PROMPT, WEB, startServer, until } from "./support/server.js";

const button = (page, name) => page.getByRole("button", { name, exact: true });

test("a session is kept for longer, shared and killed", async (t) => {
  const { server, page } = await openPage(t);
  await newShell(page);
  await enter(page, "sleep 1000");
  await page.locator("#sessions").getByText("sleep 1000").waitFor();
  await page.locator("#open-manage").click();
  await page.getByLabel("Keep it for").selectOption("8 h");
  await server.sessionWith("local/main", "orphan_timeout_secs", 8 * 3600);
  await page.getByText("Its timer has been changed.").waitFor();
  await page.getByLabel("and while it is busy").uncheck();
  await server.sessionWith("local/main", "keep_while_busy", false);

  await button(page, "Make a link").click();
  await page.getByText("Anyone with this link can watch until").waitFor();
  await screenshot(page, "manage");
  const guest = await newPage(t);
  await guest.goto(await page.getByLabel("The link").inputValue());
  await guest.getByText("connected, read-only").waitFor();
  assert.equal(await guest.locator("#open-manage").isVisible(), false);
  await button(page, "Revoke").click();
  await guest.getByText("This link has expired or was revoked.").waitFor();

  await button(page, "Kill…").dblclick();
  await screenshot(page, "kill-question");
  assert.equal((await server.session("local/main")).state, "attached", "it asks first");
  await button(page, "Kill it").click();
  await page.getByText("local/main ended (killed)").waitFor();
});

test("a tab that has let go counts down, and offers to keep its shell", async (t) => {
  const { server, page } = await openPage(t, { prepare: (page) => page.clock.install() });
  await newShell(page);
  await newShell(page);
  await page.clock.fastForward("10:00");
  await page.getByRole("tab", { name: /local\/main.*ends in 10 min/ }).waitFor();
  await screenshot(page, "countdown");
  await setHidden(page, true);
  assert.match(await page.title(), /^⏳ 10 min/);
  await setHidden(page, false);
  await button(page, "Keep local/main for longer").click();
  await page.getByLabel("Keep it for").selectOption("as long as it runs");
  await server.sessionWith("local/main", "orphan_timeout_secs", null);
  await until("the countdown is gone", async () => !(await page.title()).includes("⏳"));
});

test("a named token sees its own boxes, and only the controls that it may use", async (t) => {
  const config = '[boxes.web]\ncommand = ["sh"]\n[boxes.db]\ncommand = ["sh"]\n';
  const server = await startServer(t, ["--web-assets", WEB], config);
  for (const box of ["web", "db"]) await server.run("new", box);
  const signIn = async (name, ...flags) => {
    const token = (await server.run("token", "add", name, "--box", "web", ...flags)).trim();
    const page = await newPage(t);
    await page.goto(`${server.url}/#token=${encodeURIComponent(token)}`);
    await page.locator("#sessions button", { hasText: "web/main" }).click();
    await page.locator("#status", { hasText: "connected" }).waitFor();
    assert.deepEqual(await page.locator("#sessions span").allInnerTexts(), ["web/main"]);
    await page.locator("#open-manage").click();
    await page.getByRole("dialog").waitFor();
    await screenshot(page, `token-${name}`);
    const controls = page.getByRole("dialog").locator("button:visible");
    return [page, await controls.allInnerTexts()];
  };

  const [typist, all] = await signIn("typist");
  assert.deepEqual(all, ["×", "Make a link", "Kill…"]);
  await typist.locator("#boxes span").first().waitFor();
  assert.deepEqual(await typist.locator("#boxes span").allInnerTexts(), ["web"]);

  const [watcher, few] = await signIn("watcher", "--read-only");
  assert.deepEqual(few, ["×", "Make a link"]);
  for (const id of ["#new-shell", "#keep", "#share-typing"]) {
    assert.equal(await watcher.locator(id).isVisible(), false, id);
  }
  await button(watcher, "Make a link").click();
  await watcher.getByText("Anyone with this link can watch").waitFor();

  await server.run("token", "revoke", "watcher");
  await watcher.getByText("Your token has been changed or revoked").waitFor();
  await watcher.getByRole("button", { name: "Sign in" }).waitFor();
});

test("a recorded session says so", async (t) => {
  const { server, page } = await openPage(t);
  await server.run("new", "local", "--record");
  await page.locator("#sessions button").click();
  await see(page, PROMPT);
  await page.locator("#status", { hasText: "connected, recorded" }).waitFor();
});
