// What the page shows of a session's status, and of a new name.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { enter, screenshot, see, useWholeBrowser } from "./support/browser.js";
import { newShell, openPage, setHidden } from "./support/page.js";
import { until } from "./support/server.js";

useWholeBrowser();

/** Has the shown shell report a status when the function that this returns is called. */
async function reportLater(page, server, name, fields) {
  const wait = `until [ -e ~/${name} ]; do sleep 0.05; done`;
  await enter(page, `echo waiting$((1+1)); ${wait}; printf '\\033]7501;${fields}\\007'; read x`);
  await see(page, "waiting2");
  return () => fs.writeFileSync(path.join(server.home, name), "");
}

const titleIs = (page, title) => until(title, async () => (await page.title()) === title);

test("a tab that needs attention is marked and counted until it is shown", async (t) => {
  const { server, page } = await openPage(t);
  await newShell(page);
  const message = Buffer.from("<b>broke</b>").toString("base64");
  const fail = await reportLater(page, server, "fail", `state=error:msg=${message}`);
  await newShell(page);
  const finish = await reportLater(page, server, "finish", "state=done");
  finish();
  fail();
  await until("both have come", async () => (await server.sessions()).every((it) => it.status));
  await titleIs(page, "(1) local/shell-2 · boxterm");
  const marked = page.locator('.tab[data-attention="error"]');
  assert.match(await marked.innerText(), /^local\/main\s*error/);
  await page
    .locator('#sessions [data-attention="error"]')
    .getByText("error: <b>broke</b>")
    .waitFor();
  await screenshot(page, "attention");

  await server.run("restart");
  await server.sessionWith("local/main", "clients", 1);
  assert.equal((await server.session("local/main")).status.attention, true);
  await marked.getByRole("tab").click();
  await titleIs(page, "local/main · boxterm");
  assert.equal(await marked.count(), 0);
});

test("a page out of sight raises a notification, if it was asked to", async (t) => {
  const prepare = async (page) => {
    await page.context().grantPermissions(["notifications"]);
    await page.addInitScript(() => {
      const Real = Notification;
      globalThis.raised = [];
      globalThis.Notification = class extends Real {
        constructor(...given) {
          super(...given);
          globalThis.raised.push(this);
        }
      };
    });
  };
  const { server, page } = await openPage(t, { prepare });
  const raised = () => page.evaluate(() => globalThis.raised.map((it) => `${it.title} ${it.body}`));
  await server.run("new", "local/early", "--", "sh", "-c", "printf '\\a'; cat");
  await titleIs(page, "(1) boxterm");
  await page.getByLabel("Notify me").check();
  await newShell(page);
  const ask = await reportLater(page, server, "ask", "state=blocked:kind=auth");
  await setHidden(page, true);
  ask();
  await until("there is one", async () => (await raised()).length > 0);
  assert.deepEqual(await raised(), ["local/main blocked: auth"]);

  await page.reload();
  await titleIs(page, "(2) local/main · boxterm");
  assert.deepEqual([await page.getByLabel("Notify me").isChecked(), await raised()], [true, []]);
});

test("a tab follows its session's new name", async (t) => {
  const { server, page } = await openPage(t);
  await newShell(page);
  await server.run("rename", "local", "build");
  await page.getByRole("tab", { name: "local/build" }).waitFor();
  await page.reload();
  await page.getByRole("tab", { name: "local/build" }).waitFor();
  await server.sessionWith("local/build", "clients", 1);
  assert.equal((await server.sessions()).length, 1);
});
