// A session that prints recordings of real programs, piece by piece.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { gunzipSync } from "node:zlib";

import { WEB, startServer } from "./server.js";
import { Terminal } from "./terminal.js";

export function recorded(name) {
  return gunzipSync(fs.readFileSync(path.join(WEB, `test/streams/${name}.gz`)));
}

/** Whole numbers below a bound, the same each time. */
export function seeded(seed) {
  return (below) => {
    seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((seed / 2 ** 32) * below);
  };
}

export function cutsIn(stream, count) {
  const random = seeded(stream.length);
  return [...Array.from({ length: count }, () => random(stream.length)), stream.length].sort(
    (a, b) => a - b,
  );
}

/** A session that prints what it is given, and a client that never leaves it. */
export async function startPlayer(t, buffer = "256KiB", query = "") {
  const server = await startServer(t, ["--buffer", buffer]);
  const pipe = path.join(server.home, "pipe");
  execFileSync("mkfifo", [pipe]);
  await server.run("new", "local", "--", "sh", "-c", "stty raw -echo; exec cat pipe");
  const feed = await fs.promises.open(pipe, "w");
  t.after(() => feed.close());
  const stayed = new Terminal(80, 24);
  await stayed.connect(server, `box=local&${query}`);
  let printed = 0;
  const print = async (bytes, ...others) => {
    await feed.writeFile(bytes);
    printed += Buffer.byteLength(bytes);
    await Promise.all([stayed, ...others].map((terminal) => terminal.reach(printed)));
  };
  const comeBack = async (terminal = new Terminal(80, 24), query = "") => {
    await terminal.connect(server, `box=local&${query}`);
    await terminal.reach(printed);
    return terminal;
  };
  return { server, stayed, print, comeBack };
}
