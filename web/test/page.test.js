// The page that the binary serves.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { enter, newPage, screenText, screenshot, see } from "./support/browser.js";
import { startHost } from "./support/host.js";
import { SIGNED_IN, newShell, openPage, setHidden } from "./support/page.js";
import { PROMPT, TOKEN, WEB, startServer, until } from "./support/server.js";

const MINUTE = 60_000;

test("it asks for the token until it gets the right one", async (t) => {
  const server = await startServer(t, ["--web-assets", WEB]);
  const page = await newPage(t);
  await page.goto(server.url);
  await page.getByLabel("The server's token").fill("wrong");
  await page.keyboard.press("Enter");
  await page.getByText("That is not the server's token.").waitFor();
  await screenshot(page, "sign-in");
  await page.getByLabel("The server's token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await newShell(page);
  assert.equal(await page.getByRole("status").innerText(), "connected");
});

test("its tabs, and vim in one of them, come back after a reload", async (t) => {
  const { server, page } = await openPage(t);
  await newShell(page);
  assert.equal(page.url(), `${server.url}/`, "the token has left the address bar");
  await enter(page, "echo first$((6*7))");
  await newShell(page);
  fs.copyFileSync(path.join(WEB, "src/addon.js"), path.join(server.home, "addon.js"));
  await enter(page, "vim -u NONE -N -c 'syntax on' -c 'set number title ruler bg=dark' addon.js");
  await see(page, "SERVER_RESTARTING");
  await enter(page, "/^const SERVER_RESTARTING");
  await page.keyboard.type("A // not saved");
  await see(page, "// not saved");
  const before = await screenText(page);
  const instances = (await server.sessions()).map((session) => session.instance);

  await page.reload();
  await until("vim looks as it did", async () => (await screenText(page)) === before);
  await page.keyboard.type(" yet");
  await see(page, "// not saved yet");
  await screenshot(page, "page");
  await page.getByRole("tab", { name: "local/main" }).click();
  await see(page, "first42");
  assert.deepEqual(
    (await server.sessions()).map((session) => session.instance),
    instances,
  );
});

test("the terminal fits the window", async (t) => {
  const { server, page } = await openPage(t);
  await newShell(page);
  const before = await server.session("local/main");
  await page.setViewportSize({ width: 1500, height: 900 });
  await until("the shell has grown", async () => {
    const { cols, rows } = await server.session("local/main");
    return cols > before.cols + 30 && rows > before.rows + 10;
  });
  const { x, y, width, height } = await page.locator(".xterm-screen").boundingBox();
  assert.ok(x + width <= 1500 && x + width > 1460 && y + height <= 900 && y + height > 870);
});

test("when a shell ends it says why and offers a new one", async (t) => {
  const { server, page } = await openPage(t);
  await newShell(page);
  await server.run("release", "local");
  await page.getByText("local/main ended (box_released)").waitFor();
  await page.reload();
  await page.getByText("local/main ended (box_released)").waitFor();
  await screenshot(page, "ended");
  assert.equal((await server.sessions()).length, 1);
  await page.getByRole("button", { name: "New shell" }).click();
  await server.sessionWith("local/main", "state", "attached");
});

test("a hidden tab lets go after ten minutes, and reattaches when shown", async (t) => {
  const { server, page } = await openPage(t, { prepare: (page) => page.clock.install() });
  await newShell(page);
  await newShell(page);
  const firstTab = page.getByRole("tab", { name: "local/main" });
  await page.clock.fastForward(9 * MINUTE);
  await until(
    "it is still connected",
    async () => (await firstTab.getAttribute("data-state")) === "connected",
  );
  await page.clock.fastForward(MINUTE);
  await until(
    "it has let go",
    async () => (await firstTab.getAttribute("data-state")) === "disconnected",
  );
  await server.sessionWith("local/main", "state", "detached");
  await server.run("send", "local", "echo missed$((6*7))", "--enter");
  await firstTab.click();
  await see(page, "missed42");

  await setHidden(page, true);
  await page.clock.fastForward(10 * MINUTE);
  await server.sessionWith("local/main", "state", "detached");
  await setHidden(page, false);
  await server.sessionWith("local/main", "state", "attached");
  assert.equal((await server.sessions()).length, 2);
});

test("a shared link shows its one session, and says when it has expired", async (t) => {
  const server = await startServer(t, ["--web-assets", WEB]);
  await server.run("new", "local/shown", "--size", "60x12");
  const share = async (...flags) => (await server.run("share", "local/shown", ...flags)).trim();
  const page = await newPage(t);
  await page.goto(await share("--read-only"));
  await see(page, PROMPT);
  await enter(page, "exit");
  await page.getByText("You can watch here, and not type.").waitFor();
  await server.run("send", "local/shown", "stty size", "--enter");
  await see(page, "12 60");
  assert.equal(await page.getByRole("status").innerText(), "connected, read-only");
  assert.equal(await page.locator("#sidebar").isVisible(), false);
  await screenshot(page, "shared");
  await page.goto(await share("--ttl", "1s"));
  await page.getByText("This link has expired or was revoked. Ask whoever sent it").waitFor();
  assert.doesNotMatch(await page.locator("body").innerText(), /BOXTERM_TOKEN|New shell/);
  assert.match(await page.getByRole("status").innerText(), /^no access/);
  await screenshot(page, "link-expired");
});

test("a title is shown as text", async (t) => {
  const { server, page } = await openPage(t);
  await server.run("new", "local", "--", "sh", "-c", "printf '\\033]2;<img src=x>\\007'; cat");
  await page.locator("#sessions").getByText("· <img src=x>").waitFor();
  assert.equal(await page.locator("img").count(), 0);
});

test("xterm.js comes from the CDN if its hashes match, and otherwise the page says what to do", async (t) => {
  const server = await startServer(t);
  const policy = (await fetch(server.url)).headers.get("content-security-policy");
  assert.match(
    policy,
    /^default-src 'none'; script-src 'self'( https:\S+\.js)+;.* frame-ancestors 'none'$/,
  );
  for (const tampering of ["", "\n// changed"]) {
    const page = await newPage(t);
    // Stands in for the CDN, which serves npm's files as they are.
    await page.route("https://cdn.jsdelivr.net/**", (route) => {
      const [, name, version, file] = route
        .request()
        .url()
        .match(/npm\/(@[^@]+)@([^/]+)\/(.*)/);
      const read = (file) => fs.readFileSync(path.join(WEB, "node_modules", name, file), "utf8");
      assert.equal(version, JSON.parse(read("package.json")).version);
      const contentType = file.endsWith(".css") ? "text/css" : "text/javascript";
      return route.fulfill({
        body: read(file) + tampering,
        contentType,
        headers: { "access-control-allow-origin": "*" },
      });
    });
    await page.goto(server.url + SIGNED_IN);
    if (tampering) {
      await page.getByText("boxterm serve --web-assets DIR").waitFor();
      await screenshot(page, "no-assets");
    } else {
      await newShell(page);
      assert.ok(await page.evaluate(() => "Unicode11Addon" in window));
    }
  }
});

test("a durable shell's lost link shows, and what is typed meanwhile arrives", async (t) => {
  const { server, page } = await openPage(t);
  const host = await startHost(t, server);
  await server.run("new", "far", "--durable");
  const entry = page.locator("#sessions button", { hasText: "far/main" });
  await entry.click();
  await see(page, PROMPT);
  host.isUp = false;
  host.cut();
  await page.getByText(/The link to the box is down; reconnecting: \S/).waitFor();
  assert.equal(await page.getByRole("status").innerText(), "link down");
  await entry.getByText("link down").waitFor();
  await screenshot(page, "link-down");
  await enter(page, "echo typed$((6*7))");
  host.isUp = true;
  await see(page, "typed42");
  assert.equal(await page.getByRole("status").innerText(), "connected");
  assert.equal(await page.locator(".boxterm-notice").count(), 0);
});

test("a shared link shows the whole screen, and resizes nothing until its holder types", async (t) => {
  const server = await startServer(t, ["--web-assets", WEB]);
  await server.run("new", "local", "--size", "200x60");
  // Or the prompt could follow the command's echo, and make the long line wrap.
  await server.run("wait", "local", "--for", PROMPT, "--since", "0", "--timeout", "60s");
  await server.run("send", "local", "printf '%0198d>\\n' 0; seq 50", "--enter");
  const page = await newPage(t);
  await page.goto((await server.run("share", "local")).trim());
  await see(page, `${"0".repeat(198)}>\n1\n`);
  await page.setViewportSize({ width: 800, height: 500 });
  await until("all of it is in the window", async () => {
    const { x, y, width, height } = await page.locator(".xterm-screen").boundingBox();
    return x + width <= 800 && y + height <= 500;
  });
  await see(page, "\n50\n");
  await screenshot(page, "shrunk");
  assert.equal((await server.session("local/main")).cols, 200);
  await enter(page, "echo typed$((1))");
  await see(page, "typed1");
  assert.ok((await server.session("local/main")).cols < 100);
});
