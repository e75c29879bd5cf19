// What only a released binary does. scripts/check-dist runs this with the network off.

import assert from "node:assert/strict";
import test from "node:test";

import { enter, newPage, see } from "./support/browser.js";
import { SIGNED_IN, newShell } from "./support/page.js";
import { startServer } from "./support/server.js";

test("the page asks for nothing but what its server has", async (t) => {
  const server = await startServer(t);
  const page = await newPage(t);
  const origins = new Set();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  await page.goto(server.url + SIGNED_IN);
  await newShell(page);
  await enter(page, "echo offline$((6*7))");
  await see(page, "offline42");
  assert.deepEqual([...origins], [server.url]);

  const licenses = await (await fetch(`${server.url}/assets/licenses.txt`)).text();
  assert.match(licenses, /@xterm\/xterm \(MIT\)\s+Copyright/);
});
