// Cloudflare's SandboxAddon, unchanged, following the recipe in docs/browser.md.

import assert from "node:assert/strict";
import { test } from "node:test";

import { enter, openSite, screenText, see } from "./support/browser.js";
import { startLink } from "./support/link.js";
import { PROMPT, TOKEN, until } from "./support/server.js";

async function mount(page, server, address, sessionId) {
  await page.evaluate(
    async ({ url, address, sessionId, token }) => {
      const { SandboxAddon } =
        await import("/node_modules/@cloudflare/sandbox/dist/xterm/index.js");
      await fetch(`${url}/sessions`, {
        method: "POST",
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify({ box: "local", session: sessionId }),
      });
      window.terminal?.dispose();
      window.errors = [];
      window.terminal = new window.Terminal({ cols: 90, rows: 20 });
      window.addon = new SandboxAddon({
        getWebSocketUrl: ({ sandboxId, sessionId }) =>
          `ws://${address}/terminal?${new URLSearchParams({ box: sandboxId, session: sessionId, create: 0, token })}`,
        onStateChange: (_, error) => error && window.errors.push(error.message),
      });
      window.terminal.loadAddon(window.addon);
      window.terminal.open(document.getElementById("panel"));
      window.addon.connect({ sandboxId: "local", sessionId });
    },
    { url: server.url, address, sessionId, token: TOKEN },
  );
  await page.waitForFunction(() => window.addon.state === "connected");
  await see(page, PROMPT);
}

test("it connects, types, resizes, and reconnects with a replay", async (t) => {
  const { server, page } = await openSite(t);
  const link = await startLink(t, server);
  await mount(page, server, link.address, "one");
  await enter(page, "stty size");
  await see(page, "20 90");
  await page.evaluate(() => window.terminal.resize(100, 25));
  await enter(page, "stty size");
  await see(page, "25 100");
  link.cut();
  await server.run("send", "local/one", "echo missed$((6*7))", "--enter");
  await see(page, "missed42");
  assert.deepEqual((await screenText(page)).match(/\d\d \d+|missed42/g), [
    "20 90",
    "25 100",
    "missed42",
  ]);
  assert.ok(!server.log().includes("token+") && !server.log().includes("token%"));
});

test("its sessions are separate", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server, server.address, "one");
  await enter(page, "name=first; echo set$((6*7))");
  await see(page, "set42");
  await mount(page, server, server.address, "two");
  await enter(page, 'echo "<$name>"');
  await see(page, "<>");
  await mount(page, server, server.address, "one");
  await enter(page, 'echo "<$name>"');
  await see(page, "<first>");
});

test("it reports an exit, and its reconnects start nothing", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server, server.address, "one");
  await enter(page, "exit 3");
  await until("it has come back once", () => page.evaluate(() => window.errors.length >= 2));
  assert.deepEqual(
    new Set(await page.evaluate(() => window.errors)),
    new Set(["Session exited with code 3"]),
  );
  assert.deepEqual(
    (await server.sessions()).map((session) => session.state),
    ["closed"],
  );
});
