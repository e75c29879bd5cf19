// `attach` in windows of many sizes, judged by xterm.js against a terminal that always had the shell's.

import assert from "node:assert/strict";
import { test } from "node:test";

import { cutsIn, recorded, seeded, startPlayer } from "./support/player.js";
import { BOXTERM, until } from "./support/server.js";
import { Terminal } from "./support/terminal.js";

const PROGRAMS = ["shell", "zsh", "fish", "vim", "less", "htop", "top", "progress"];
const RESIZED = "resized";
const SIGN = /‹Dim Inverse›\[shell is (\d+x\d+)\].*$/;

/** `attach` in a terminal, which another session of the same server stands in for. */
async function openWindow(server, cols, rows, ...flags) {
  const window = new Terminal(cols, rows);
  const words = ["env", "-u", "BOXTERM_INSTANCE", BOXTERM, "attach", ...flags];
  const command = words.map((word) => `cmd=${encodeURIComponent(word)}`).join("&");
  await window.connect(server, `box=local&session=w${openWindow.count++}&${command}`);
  return window;
}
openWindow.count = 0;

/** Runs `check` until it passes, and fails as it last did. */
async function eventually(check) {
  let failure;
  const passes = async () => {
    try {
      await check();
      return true;
    } catch (error) {
      failure = error;
    }
  };
  await until("it passes", passes).catch(() => Promise.reject(failure));
}

function sizeOf({ xterm }) {
  return `${xterm.cols}x${xterm.rows}`;
}

/** The window has the same rows as `stayed`, around the same cursor, as far as they fit. */
function assertShows(window, stayed) {
  const [own, whole] = [window, stayed].map(({ xterm }) => xterm.buffer.active);
  const isViewing = sizeOf(window) !== sizeOf(stayed);
  const isHidden = stayed.xterm._core.coreService.isCursorHidden;
  assert.equal(window.xterm._core.coreService.isCursorHidden, isHidden);
  const shown = window.area(0, window.xterm.cols);
  const signs = shown.flatMap((row) => row.match(SIGN)?.[1] ?? []);
  assert.deepEqual(signs, isViewing ? [sizeOf(stayed)] : []);

  const cursorX = (terminal) => Math.min(terminal.buffer.active.cursorX, terminal.cols - 1);
  const isStill = isViewing && isHidden && whole.type === "alternate";
  const top = isStill ? 0 : whole.cursorY - own.cursorY;
  const left = isStill ? 0 : cursorX(stayed.xterm) - cursorX(window.xterm);
  assert.ok(left >= 0 && (isViewing || left === 0), `the cursor is ${left} columns off`);
  const expected = stayed.area(left, Math.min(window.xterm.cols, stayed.xterm.cols - left));
  const plain = (row) => row.replace(/‹›\s*$/, "").trimEnd();
  const rows = [...shown.keys()].filter((row) => !SIGN.test(shown[row]) && row + top >= 0);
  // No two terminals wrap old lines anew alike. The test of scrollback looks at those.
  const resizedAt = stayed.area(0, 9).findLastIndex((row) => row.includes(RESIZED));
  const fresh = rows.filter((row) => row + top >= resizedAt);
  assert.deepEqual(
    fresh.map((row) => plain(shown[row])),
    fresh.map((row) => plain(expected[row + top] ?? "")),
  );
  for (const mode of ["applicationCursorKeysMode", "applicationKeypadMode", "bracketedPasteMode"]) {
    assert.equal(window.xterm.modes[mode], stayed.xterm.modes[mode], mode);
  }
  if (!isViewing) {
    const lasting = ({ modes, margins, pen, alternate }) => [modes, margins, pen, !alternate];
    assert.deepEqual(lasting(window.state()), lasting(stayed.state()));
  }
}

async function lead(window, stayed) {
  window.socket.send(Buffer.from("k"));
  await until(`the shell is ${sizeOf(window)}`, () => sizeOf(stayed) === sizeOf(window));
}

function textOf(terminal) {
  return terminal
    .lines()
    .map((line) => line.trimEnd())
    .filter(Boolean);
}

for (const name of PROGRAMS) {
  test(`${name} is true in windows of random sizes that come and take turns`, async (t) => {
    const stream = recorded(name).subarray(0, 60_000);
    const random = seeded(stream.length + name.length);
    const { server, stayed, print } = await startPlayer(t, "256KiB", "fit=resize&read_only=1");
    const windows = [await openWindow(server, 80, 24)];
    await server.sessionWith("local/main", "clients", 2);
    let from = 0;
    for (const [turn, cut] of cutsIn(stream, 24).entries()) {
      const to = Math.max(from, stream.lastIndexOf("\x1b", cut));
      if (turn % 6 === 0) windows.push(await openWindow(server, 30 + random(90), 8 + random(40)));
      await server.sessionWith("local/main", "clients", windows.length + 1);
      await lead(windows[random(windows.length)], stayed);
      const isFullScreen = stayed.xterm.buffer.active.type === "alternate" || name === "top";
      await print(`${isFullScreen ? "\x1b[r\x1b[H\x1b[2J" : "\r\n\x1b[J"}${RESIZED}`);
      // Room for a recording that goes on by moving up.
      await print("\r\n".repeat(6));
      await print(stream.subarray(from, to));
      from = to;
      await eventually(() => windows.forEach((window) => assertShows(window, stayed)));
    }
  });
}

test("after any series of resizes and turns, each window has each line once, whole and styled", async (t) => {
  const random = seeded(14);
  const { server, stayed, print } = await startPlayer(t, "256KiB", "fit=resize&read_only=1");
  const [windows, lines] = [[], []];
  for (let turn = 0; turn < 60; turn++) {
    if (turn % 15 === 0) windows.push(await openWindow(server, 20 + random(100), 5 + random(40)));
    await server.sessionWith("local/main", "clients", windows.length + 1);
    await lead(windows[random(windows.length)], stayed);
    for (let count = random(3) ? random(8) : random(70); count > 0; count--) {
      lines.push(`${lines.length}:${"x界".repeat(random(3) ? random(6) : random(70))}.`);
      await print(`drawn over\r\x1b[K\x1b[32m${lines.at(-1)}\x1b[m\r\n`);
    }
    if (turn % 7 === 0) await print("\x1b[?1049h\x1b[5;5Ha frame\x1b[?1049l");
  }
  for (const window of windows) {
    await lead(window, stayed);
    await eventually(() => assert.deepEqual(textOf(window), lines));
    const { normal } = window.xterm.buffer;
    const firsts = Array.from({ length: normal.length }, (_, y) => normal.getLine(y).getCell(0));
    assert.ok(firsts.every((cell) => !cell.getChars() || cell.getFgColor() === 2));
  }
});
