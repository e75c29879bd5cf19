// A real server in a home of its own.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const WEB = fileURLToPath(new URL("../..", import.meta.url));
export const BOXTERM = process.env.BOXTERM_BINARY ?? path.join(WEB, "../target/debug/boxterm");
/** With the characters of base64 that a WebSocket subprotocol cannot hold. */
export const TOKEN = "test+token/with=marks";
export const PROMPT = "ready> ";

export async function until(what, look) {
  const start = performance.now();
  for (;;) {
    const lookedAt = performance.now();
    const found = await look();
    if (found) return found;
    const now = performance.now();
    if (now - start > 60_000) throw new Error(`gave up waiting until ${what}`);
    // A look into the browser, or by a command, takes the CPU from what it waits for.
    await sleep(Math.max(5, Math.min(4 * (now - lookedAt), (now - start) / 2, 250)));
  }
}

/** It is stopped when the test `t` ends. */
export async function startServer(t, flags = [], config = "") {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "boxterm-"));
  const socket = path.join(home, "s");
  fs.writeFileSync(path.join(home, ".profile"), `PS1='${PROMPT}'\n`);
  if (config) {
    fs.mkdirSync(path.join(home, ".config/boxterm"), { recursive: true });
    fs.writeFileSync(path.join(home, ".config/boxterm/config.toml"), config);
  }
  const env = {
    HOME: home,
    PATH: "/usr/local/bin:/usr/bin:/bin",
    SHELL: "/bin/sh",
    LANG: "C.UTF-8",
    BOXTERM_SOCKET: socket,
    BOXTERM_TOKEN: TOKEN,
    // No test may reach an engine that it did not start.
    DOCKER_HOST: `unix://${home}/no-engine`,
    CONTAINER_HOST: `unix://${home}/no-engine`,
  };
  let child, exited;
  let log = "";
  const serve = (listen = "127.0.0.1:0") => {
    child = spawn(BOXTERM, ["serve", "--listen", listen, ...flags], {
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    exited = once(child, "exit");
    child.stderr.on("data", (text) => (log += text));
  };
  serve();
  t.after(async () => {
    // SIGTERM would leave durable shells running.
    child.kill("SIGINT");
    await exited;
    // A job that was hung up may still be writing, as vim does.
    await fs.promises.rm(home, { recursive: true, maxRetries: 10 });
  });
  await until("the server is up", () => log.includes("serving") || child.exitCode !== null);
  const address = log.match(/address=(\S+)/)?.[1];
  if (!address) throw new Error(log);

  const run = async (...args) =>
    (await promisify(execFile)(BOXTERM, args, { env, cwd: home })).stdout;
  const sessions = async () => JSON.parse(await run("ls", "--all", "--json"));
  const session = async (id) => (await sessions()).find((found) => found.id === id);
  const sessionWith = (id, field, value) =>
    until(`${id} has ${field} = ${value}`, async () => {
      const found = await session(id);
      return found?.[field] === value && found;
    });
  return {
    home,
    socket,
    env,
    address,
    url: `http://${address}`,
    log: () => log,
    run,
    serve,
    kill: () => child.kill("SIGKILL") && exited,
    sessions,
    session,
    sessionWith,
  };
}
