// What the page shows is what the server and the shell have.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { doubleClick, enter, newPage, screenText, screenshot, see } from "./support/browser.js";
import { SIGNED_IN, allText, newShell, openPage, row } from "./support/page.js";
import { PROMPT, WEB, startServer, until } from "./support/server.js";

const button = (page, name) => page.getByRole("button", { name, exact: true });
const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => from + at);

/** Two windows on one shell. The large one leads. */
async function twoWindows(t) {
  const { server, page: small } = await openPage(t, {
    browser: { viewport: { width: 760, height: 480 } },
  });
  await newShell(small);
  const large = await newPage(t, { viewport: { width: 1440, height: 900 } });
  await large.goto(server.url + SIGNED_IN);
  await large.locator("#sessions button").click();
  await see(large, PROMPT);
  await until("the small one follows", () => small.locator(".boxterm-shrunk").count());
  return { server, small, large };
}

test("a click in a window that does not lead goes to the line under it", async (t) => {
  const { server, small, large } = await twoWindows(t);
  const file = path.join(server.home, "lines");
  const lines = numbers(1, 100).map((number) => `line ${number}.\n`);
  fs.writeFileSync(file, lines.join(""));
  await enter(large, "vim -u NONE -N -n -c 'set mouse=a ttymouse=sgr' + lines");
  await see(small, "line 100.");
  const { x, y, height } = await row(small, "line 85.").boundingBox();
  await small.mouse.click(x + 10, y + height / 2, { delay: 100 });
  await enter(small, "dd:wq");
  await until("it is saved", () => ![0, lines.join("").length].includes(fs.statSync(file).size));
  assert.equal(fs.readFileSync(file, "utf8"), lines.join("").replace("line 85.\n", ""));
});

test("a click on the empty part of a pane leaves the keys with the shell", async (t) => {
  const { small } = await twoWindows(t);
  const { x, y, width, height } = await small.locator(".pane").boundingBox();
  await small.mouse.click(x + width / 2, y + height - 2);
  await enter(small, "echo typed$((6*7))");
  await see(small, "typed42");
});

test("a new shell erases none of the last one's output", async (t) => {
  const { page } = await openPage(t, { delayMs: 50 });
  await newShell(page);
  await enter(page, "seq 100; exit 3");
  await button(page, "New shell").click();
  await until(
    "only a prompt is shown",
    async () => (await screenText(page)).trim() === PROMPT.trim(),
  );
  assert.ok((await allText(page)).includes(numbers(1, 100).join("\n")));
});

test("after a reload it says that earlier output was cut", async (t) => {
  const { page } = await openPage(t);
  await newShell(page);
  await enter(page, "seq -f '%080g' 9000; echo done$((6*7))");
  await see(page, "done42");
  await page.reload();
  await see(page, "done42");
  assert.match(await allText(page), /^\[boxterm: earlier output was cut\]\n\d*\n0+\d{4}\n/);
});

test("the Keep menu shows the rule that the server has", async (t) => {
  const { server, page, link } = await openPage(t, { delayMs: 0 });
  await newShell(page);
  await server.run("new", "local/job", "--", "sleep", "1000");
  await page.locator("#sessions").getByText("busy, ends in 24 h").waitFor();
  await page.locator("#open-manage").click();
  await page.getByText("for at most 24 h").waitFor();
  const menu = page.getByLabel("Keep it for");
  link.isUp = false;
  link.cut();
  await menu.selectOption("8 h");
  await page.locator("#manage-result", { hasText: "cannot be reached" }).waitFor();
  assert.equal(await menu.inputValue(), "600s");
  await page.locator("#sessions").getByText("state unknown").first().waitFor();
  link.isUp = true;
  await server.run("keep", "local", "2h");
  await until("it shows the change", async () => (await menu.inputValue()) === "7200s");
  assert.equal(await page.getByLabel("and while it is busy").isChecked(), false);
});

test("the dialog lists each live link with its own rights, and makes one for a double click", async (t) => {
  const { server, page } = await openPage(t);
  await newShell(page);
  const links = async () => JSON.parse(await server.run("share", "--list", "--json"));
  await server.run("share", "local", "--read-only");
  await page.locator("#open-manage").click();
  await page.getByLabel("and let them type").check();
  await button(page, "Make a link").dblclick({ delay: 50 });
  await page.getByLabel("The link").waitFor();
  await page.getByLabel("and let them type").uncheck();
  await page.keyboard.press("Escape");
  await page.locator("#open-manage").click();
  const typing = page.locator("#links li", { hasText: "can type until" });
  await typing.getByLabel("The link").waitFor();
  await screenshot(page, "links");
  assert.deepEqual([await page.locator("#links li").count(), (await links()).length], [2, 2]);
  await typing.getByText("Revoke").dblclick();
  await typing.waitFor({ state: "detached" });
  assert.deepEqual(
    (await links()).map((link) => link.read_only),
    [true],
  );
  await server.run("kill", "local");
  assert.match(await server.run("share", "--list"), /see how it ended/);
});

test("the next person gets none of the tabs, and a revoked one keeps the reason", async (t) => {
  const config = '[boxes.web]\ncommand = ["env", "PS1=ready> ", "sh"]\n';
  const server = await startServer(t, ["--web-assets", WEB], config);
  const page = await newPage(t);
  await page.goto(server.url + SIGNED_IN);
  await newShell(page);
  await button(page, "Sign out").click();
  await page
    .getByLabel("The server's token")
    .fill((await server.run("token", "add", "next", "--box", "web")).trim());
  await page.keyboard.press("Enter");
  await page.locator("#boxes button").waitFor();
  assert.equal(await page.getByRole("tab").count(), 0);
  assert.equal(await page.getByLabel("Another box").isVisible(), false);

  await page.locator("#boxes button").click();
  await see(page, PROMPT);
  await server.run("token", "revoke", "next");
  const reason = page.getByText("Your token has been changed or revoked");
  await reason.waitFor();
  await enter(page, "make");
  assert.equal(await page.getByLabel("The server's token").inputValue(), "");
  assert.ok(await reason.isVisible());
});

test("the sidebar opens just what was asked for, and sorts numbers as numbers", async (t) => {
  const { server, page } = await openPage(t);
  await doubleClick(page.locator("#boxes button", { hasText: "local" }));
  await see(page, PROMPT);
  await page.getByLabel("Another box").fill("local/x/y");
  await page.keyboard.press("Enter");
  await page.locator(".banner:visible", { hasText: "x/y" }).waitFor();
  assert.equal(await button(page, "New shell").isVisible(), false);
  for (const name of ["shell-10", "shell-2"]) await server.run("new", `local/${name}`);
  await page.locator("#sessions").getByText("local/shell-2").waitFor();
  const listed = await page.locator("#sessions span").allInnerTexts();
  assert.deepEqual(listed, ["local/main", "local/shell-2", "local/shell-10"]);
});

test("a search goes on counting while output flows", async (t) => {
  const { page } = await openPage(t);
  await newShell(page);
  await enter(page, "while sleep 0.03; do echo tick; done");
  await page.locator("#open-search").click();
  await page.getByLabel("Search for").fill("tick");
  const count = async () => Number((await page.locator("#search-count").innerText()).split("/")[1]);
  const first = await until("it has counted", count);
  await until("the count has grown", async () => (await count()) > first + 20);
});

test("someone who is detached is told so, and can come back", async (t) => {
  const { server, page } = await openPage(t);
  await newShell(page);
  await enter(page, "kept=yes");
  await server.run("detach", "local");
  await page.locator("#status", { hasText: "detached" }).waitFor();
  await button(page, "Attach again").click();
  await server.sessionWith("local/main", "clients", 1);
  await enter(page, "echo kept:$kept");
  await see(page, "kept:yes");
});

test("a cut in the middle of a replay repeats no line", async (t) => {
  const { server, page, link } = await openPage(t, { delayMs: 0 });
  await server.run("new", "local", "--", "sh", "-c", "seq -f '%050g' 4000; echo end; read x");
  await server.run("wait", "local", "--for", "end");
  link.cutsNextAfter = 150_000;
  await page.locator("#sessions button").click();
  await see(page, "end");
  assert.equal(link.upgrades, 2);
  const lines = (await allText(page)).match(/^\d+$/gm).map(Number);
  assert.deepEqual(lines, numbers(1, 4000));
});
