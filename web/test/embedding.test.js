// The addon in another product: the guide's example, refusals, tokens and cuts.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { enter, openSite, screenshot, see } from "./support/browser.js";
import { startLink } from "./support/link.js";
import { isWithin } from "./support/page.js";
import { mount, reach } from "./support/panel.js";
import { PROMPT, TOKEN, WEB, startServer, until } from "./support/server.js";
import { Terminal } from "./support/terminal.js";

test("the guide's panel works as written", async (t) => {
  const guide = fs.readFileSync(path.join(WEB, "../docs/browser.md"), "utf8");
  const [, example] = guide.match(/```html\n([^]*?)```/);
  // Only the server's port differs, as 7681 may be another program's.
  const files = { "/panel.html": () => example.replace("127.0.0.1:7681", server.address) };
  const { server, page } = await openSite(t, files);
  page.once("dialog", (dialog) => dialog.accept(TOKEN));
  await page.goto(new URL("panel.html", page.url()).href);
  await see(page, PROMPT);
  await page.getByText("connected").waitFor();
  for (const width of [1300, 600]) {
    await page.setViewportSize({ width, height: 700 });
    await until("the terminal fills its panel", async () => {
      const screen = page.locator(".xterm-screen");
      const isWide = (await screen.boundingBox()).width > width - 60;
      return isWide && isWithin(screen, page.locator("#panel"));
    });
  }
  await until("the shell has its size", async () => (await server.session("local/main")).cols < 70);
  await enter(page, "exit 3");
  await page.getByText(/^ended .*3/).waitFor();
  await screenshot(page, "example");
});

test("from an origin that is not allowed it fails, and the server's log says which", async (t) => {
  const { page } = await openSite(t);
  const stranger = await startServer(t);
  await mount(page, stranger.address);
  const { error } = await reach(page, "failed");
  assert.equal(error.code, "forbidden_origin");
  assert.match(error.message, /--allow-origin/);
  await until("it is logged", () => stranger.log().includes(new URL(page.url()).origin));
});

test("a token function is asked again when its token is refused, but not for ever", async (t) => {
  const { server, page } = await openSite(t);
  await server.run("new", "local");
  const share = async (ttl) =>
    JSON.parse(await server.run("share", "local", "--ttl", ttl, "--json"));
  const links = [await share("2s"), await share("1h")];
  let asked = 0;
  await page.exposeFunction("giveToken", () => links[Math.min(asked++, 1)].token);
  await mount(page, server.address, { box: "local" }, { from: "giveToken" });
  await until("the first has expired", () => asked === 2);
  await reach(page, "connected");
  await enter(page, "echo renewed$((6*7))");
  await see(page, "renewed42");

  await server.run("share", "--revoke", links[1].id);
  assert.equal((await reach(page, "failed")).error.code, "unauthorized");
  assert.equal(asked, 3);
});

test("a token function that hangs is given ten seconds", async (t) => {
  const { server, page } = await openSite(t);
  await page.clock.install();
  await page.evaluate(() => void (window.hang = () => new Promise(() => {})));
  await mount(page, server.address, { box: "local" }, { from: "hang" });
  await page.clock.runFor(10_000);
  const { error } = await reach(page, "failed");
  assert.match(error.message, /token function gave no answer in 10 s/);
});

for (const company of ["alone", "while another client leads"]) {
  test(`a resize during a silent cut reaches the shell, ${company}`, async (t) => {
    const { server, page } = await openSite(t);
    const link = await startLink(t, server);
    await page.clock.install();
    await mount(page, link.address);
    await see(page, PROMPT);
    if (company !== "alone") {
      const other = new Terminal(70, 15);
      await other.connect(server, "box=local");
      t.after(() => other.disconnect());
      await until("the panel follows", () => page.evaluate(() => window.terminal.cols === 70));
    }
    link.isSilent = true;
    await page.evaluate(() => window.terminal.resize(111, 33));
    await page.clock.runFor(12_000);
    await reach(page, "reconnecting");
    link.isSilent = false;
    await page.context().setOffline(true);
    await page.context().setOffline(false);
    assert.equal((await server.sessionWith("local/main", "cols", 111)).rows, 33);
  });
}
