// Our addon, on another site's page.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { enter, openSite, screenText, screenshot, see } from "./support/browser.js";
import { startHost } from "./support/host.js";
import { startLink } from "./support/link.js";
import { mount, reach } from "./support/panel.js";
import { PROMPT, until } from "./support/server.js";
import { Terminal } from "./support/terminal.js";

test("a panel that is mounted again gets its shell, output and size back", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server.address, { box: "local", cwd: "/", env: { KEPT: "a b" } });
  await see(page, PROMPT);
  await page.evaluate(() => window.terminal.resize(100, 30));
  await enter(page, "stty size");
  await see(page, "30 100");
  await page.evaluate(() => window.terminal.dispose());
  const { instance } = await server.sessionWith("local/main", "state", "detached");

  await mount(page, server.address);
  await see(page, "30 100");
  await enter(page, 'echo "<$KEPT $PWD $(stty size)>"');
  await see(page, "<a b / 20 90>");
  assert.equal(await page.evaluate(() => window.addon.instance), instance);
  const states = await page.evaluate(() => window.changes.map((change) => change.state));
  assert.deepEqual(states, ["connecting", "connected"]);
});

test("after a cut it resumes by offset, and the token is never in the URL", async (t) => {
  const { server, page } = await openSite(t);
  const link = await startLink(t, server);
  await mount(page, link.address);
  await see(page, PROMPT);
  await enter(page, "echo one$((1))");
  await see(page, "one1");
  link.isUp = false;
  link.cut();
  await reach(page, "reconnecting");
  await server.run("send", "local", "echo two$((2))", "--enter");
  await server.run("wait", "local", "--for", "two2");
  link.isUp = true;
  await see(page, "two2");
  await enter(page, "echo three$((3))");
  await see(page, "three3");
  assert.deepEqual((await screenText(page)).match(/(one|two|three)\d/g), [
    "one1",
    "two2",
    "three3",
  ]);
  assert.match(link.attempts.at(-1), /^GET \S+resume=\w+%3A\d+/);
  assert.ok(link.attempts.every((request) => !request.split("\r\n")[0].includes("token")));
});

/** A shell that echoes its input as it gets it, by way of a link. */
async function mountEcho(t, { modes = "", ...options } = {}) {
  const { server, page } = await openSite(t);
  const link = await startLink(t, server, options);
  await mount(page, link.address, {
    box: "local",
    cmd: ["sh", "-c", `stty raw -echo; printf '${modes}'; echo raw; exec cat -v`],
  });
  await see(page, "raw");
  const received = async () =>
    (await server.run("capture", "local", "--since", "0")).slice("raw\n".length);
  return { server, page, link, received };
}

test("keys that a link swallowed, and keys typed during a short cut, arrive once", async (t) => {
  const { page, link, received } = await mountEcho(t);
  await page.keyboard.type("one");
  await see(page, "one");
  link.swallows = true;
  await page.keyboard.type("two");
  await until("the link has swallowed them", () => link.swallowed >= 3 * 7);
  Object.assign(link, { swallows: false, isUp: false }).cut();
  await reach(page, "reconnecting");
  await page.keyboard.type("three");
  link.isUp = true;
  await page.keyboard.type(".");
  await see(page, ".");
  assert.equal(await received(), "onetwothree.");
});

test("keys typed during a restart arrive once, on a link with delay", async (t) => {
  const { server, page, received } = await mountEcho(t, { delayMs: 80 });
  let [typed, isBack] = ["", false];
  const restarted = server
    .run("restart")
    .then(() => until("it is back", () => page.evaluate(() => window.changes.length === 4)));
  const noted = restarted.finally(() => (isBack = true));
  for (let number = 0; !isBack; number++) {
    typed += `${number},`;
    await page.keyboard.type(`${number},`);
  }
  await noted;
  await page.keyboard.type(".");
  await see(page, ".");
  assert.equal(await received(), `${typed}.`);
});

test("after a long outage it says that keys were dropped, and erases their line", async (t) => {
  const { page, link, received } = await mountEcho(t);
  await page.keyboard.type("rm a");
  await see(page, "rm a");
  Object.assign(link, { isUp: false }).cut();
  await reach(page, "reconnecting");
  await page.keyboard.type("/only");
  // The length of the outage is the case being tested.
  await sleep(5500);
  link.isUp = true;
  await page.getByRole("alert").filter({ hasText: "Press Ctrl-C or Ctrl-U" }).waitFor();
  await screenshot(page, "keys-dropped");
  await enter(page, "/this");
  await page.getByRole("alert").filter({ hasText: "with their line" }).waitFor();
  await page.keyboard.type("next.");
  await see(page, "next.");
  assert.equal(await received(), "rm a^E^Unext.");
});

for (const [modes, erase] of [
  ["\\033[?9001h", "^[[1;5F^[[1;5H^E^U^?^?"],
  ["\\033[?9001h\\033[?9001l", "^E^U"],
]) {
  test(`a broken line is erased with ${erase} after ${modes}`, async (t) => {
    const { page, link, received } = await mountEcho(t, { modes });
    await page.keyboard.type("rm a");
    await see(page, "rm a");
    Object.assign(link, { isUp: false }).cut();
    await reach(page, "reconnecting");
    await enter(page, "/only");
    await sleep(5500);
    link.isUp = true;
    await reach(page, "connected");
    await page.keyboard.type("next.");
    await see(page, "next.");
    assert.equal(await received(), `rm a${erase}next.`);
  });
}

test("it goes on with the next server after a crash", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server.address);
  await see(page, PROMPT);
  await enter(page, "n=$((n+1)); echo n=$n.");
  await see(page, "n=1.");
  await server.kill();
  await reach(page, "reconnecting");
  server.serve();
  await reach(page, "connected");
  await enter(page, "n=$((n+1)); echo n=$n.");
  await see(page, "n=2.");
  assert.deepEqual((await screenText(page)).match(/n=\d/g), ["n=1", "n=2"]);
});

test("its delays double, with jitter", async (t) => {
  const { server, page } = await openSite(t);
  const link = await startLink(t, server);
  await mount(page, link.address);
  await reach(page, "connected");
  // Notes each delay that a retry asks for, and skips it.
  await page.evaluate(() => {
    const real = window.setTimeout;
    window.delays = [];
    window.setTimeout = (work, ms) =>
      String(work).includes("#open") ? real(work, 0, window.delays.push(ms)) : real(work, ms);
  });
  link.isUp = false;
  link.cut();
  await until("it has tried ten times", () => page.evaluate(() => window.delays.length >= 10));
  const delays = (await page.evaluate(() => window.delays)).slice(0, 10);
  const shares = delays.map((ms, index) => ms / Math.min(250 * 2 ** index, 15_000));
  assert.ok(
    shares.every((share) => share >= 0.5 && share <= 1) && new Set(shares).size === 10,
    `${delays}`,
  );
});

test("it says why a shell ended, and starts another only when asked", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server.address);
  await see(page, PROMPT);
  await server.run("kill", "local");
  const { exit } = await reach(page, "ended");
  assert.deepEqual(exit, {
    code: 255,
    signal: null,
    reason: "killed",
    message: "the session was killed",
  });
  await mount(page, server.address);
  assert.equal((await reach(page, "ended")).exit.reason, "killed");
  assert.equal((await server.sessions()).length, 1);
  await page.evaluate(() => window.addon.connect({ box: "local", create: true }));
  await reach(page, "connected");
  assert.equal((await server.sessions()).length, 2);
});

test("a refusal is reported and not retried", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server.address, { box: "local" }, "wrong");
  assert.equal((await reach(page, "failed")).error.code, "unauthorized");
  await mount(page, server.address, { box: "nowhere" });
  assert.equal((await reach(page, "failed")).error.code, "unknown_box");
  await mount(page, server.address, { box: "local", create: false });
  assert.equal((await reach(page, "failed")).error.code, "unknown_session");
  assert.deepEqual(await server.sessions(), []);
});

test("a large paste arrives whole across a restart of the server", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server.address, {
    box: "local",
    cmd: ["sh", "-c", "stty raw -echo; echo raw; head -c 3000000 > got"],
  });
  await see(page, "raw");
  await page.evaluate(() => window.terminal.paste("0123456789".repeat(150_000)));
  await server.run("restart");
  await until("it is back", () => page.evaluate(() => window.changes.length === 4));
  await page.evaluate(() => window.terminal.paste("abcdefghij".repeat(150_000)));
  await reach(page, "ended");
  assert.ok(
    fs.readFileSync(`${server.home}/got`, "utf8") ===
      "0123456789".repeat(150_000) + "abcdefghij".repeat(150_000),
  );
});

test("after 30 seconds of yes, little is queued ahead of Ctrl-C", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server.address);
  await see(page, PROMPT);
  await page.evaluate(() => {
    const write = window.terminal.write.bind(window.terminal);
    window.undrawn = window.mostUndrawn = 0;
    window.terminal.write = (bytes, done) => {
      window.mostUndrawn = Math.max(window.mostUndrawn, (window.undrawn += bytes.length));
      write(bytes, () => done?.((window.undrawn -= bytes.length)));
    };
  });
  await enter(page, "yes");
  // The length of the flood is the case being tested.
  await sleep(30_000);
  await page.keyboard.press("Control+C");
  await see(page, PROMPT);
  await enter(page, "echo calm$((6*7))");
  await see(page, "calm42");
  const { bytes_out: printed } = await server.session("local/main");
  const mostUndrawn = await page.evaluate(() => window.mostUndrawn);
  assert.ok(mostUndrawn < printed / 8, `${mostUndrawn} of ${printed} bytes were queued at once`);
  assert.equal(await page.evaluate(() => window.changes.length), 2, "the link stayed up");
});

test("a durable shell's login is asked for in a field, and never typed at the shell", async (t) => {
  const { server, page } = await openSite(t);
  const host = await startHost(t, server, "open sesame");
  await mount(page, server.address, { box: "far", durable: true });
  await see(page, "passphrase");
  await enter(page, "open sesame");
  await see(page, PROMPT);
  await until("the link is up", () => page.evaluate(() => window.addon.link === "up"));

  host.cut();
  await page.getByText(/To reconnect: Enter passphrase/).waitFor();
  assert.equal(await page.evaluate(() => window.link.state), "down");
  await screenshot(page, "login");
  // A key pressed in the terminal itself only leads back to the field.
  await page.evaluate(() => window.terminal.input("stray"));
  await enter(page, "open sesame");
  await page.locator(".boxterm-notice").waitFor({ state: "detached" });
  await enter(page, "echo one$((1))");
  await see(page, "one1");

  host.cut();
  await page.getByLabel("Answer").waitFor();
  await page.keyboard.type("open ");
  await server.run("restart");
  await reach(page, "connected");
  await page.getByText(/To reconnect: Enter passphrase/).waitFor();
  await enter(page, "sesame");
  await page.locator(".boxterm-notice").waitFor({ state: "detached" });
  await enter(page, "echo two$((2))");
  await see(page, "two2");
  assert.doesNotMatch(await server.run("capture", "far", "--since", "0"), /stray|open|sesame/);
});

test("while another leads it has the shell's size, shrunk to fit, and a click finds its cell", async (t) => {
  const { server, page } = await openSite(t);
  await mount(page, server.address, {
    box: "local",
    cmd: ["sh", "-c", String.raw`stty raw -echo; printf '\033[?1000;1006hraw'; exec cat -v`],
  });
  await see(page, "raw");
  const size = () => page.evaluate(() => `${window.terminal.cols}x${window.terminal.rows}`);
  const area = () => page.locator(".xterm-screen").boundingBox();
  const own = await area();
  const other = new Terminal(180, 30);
  await other.connect(server, "box=local");
  t.after(() => other.disconnect());
  await until("it has the shell's size", async () => (await size()) === "180x30");
  await until("it fits", async () => Math.abs((await area()).width - own.width) < 2);
  // As a fit addon does when nothing has changed.
  await page.evaluate(() => window.terminal.resize(90, 20));
  assert.equal(await size(), "180x30");

  const { x, y, width, height } = await area();
  await page.mouse.click(x + (width * 80.5) / 180, y + (height * 9.5) / 30);
  await see(page, "[<0;81;10M");
  assert.equal((await server.session("local/main")).cols, 180, "a click takes no lead");
  await page.keyboard.press("k");
  await until("it has its own size again", async () => (await size()) === "90x20");
  assert.deepEqual(await area(), own);
  assert.equal((await server.session("local/main")).cols, 90);
});
