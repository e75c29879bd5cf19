// A client that left and came back must end up like one that never left, as judged by xterm.js.

import assert from "node:assert/strict";
import { test } from "node:test";

import { cutsIn, recorded, seeded, startPlayer } from "./support/player.js";
import { Terminal } from "./support/terminal.js";

const PROGRAMS = ["vim", "less", "htop", "shell"];
/** Left by some other program, and ending inside a sequence. */
const MESS =
  "old text\r\n\x1b[?1049h\x1b[5;9r\x1b[?6;1003;1006;2004h\x1b[41;4m\x1b(0\x1b[4h\x1b[>9u\x1b]0;cut";
const CUT = "[boxterm: earlier output was cut]";
const FILLER = "\x1b[m".repeat(120_000);

/** Comes back at each cut, and compares there and again at the next. */
async function compareAtCuts(t, stream, buffer, cuts) {
  const { stayed, print, comeBack } = await startPlayer(t, buffer);
  let [from, returned] = [0, undefined];
  for (const cut of cutsIn(stream, cuts)) {
    await print(stream.subarray(from, cut), ...(returned ? [returned] : []));
    if (returned) assert.deepEqual(returned.state(), stayed.state());
    returned?.disconnect();
    returned = new Terminal(80, 24);
    await returned.write(MESS);
    await comeBack(returned);
    from = cut;
    assert.deepEqual({ cut, ...returned.state() }, { cut, ...stayed.state() });
    // Asking for focus reports gets one from any terminal.
    assert.deepEqual(
      returned.effects.filter((effect) => effect !== "\x1b[O"),
      [],
    );
  }
  assert.deepEqual(Buffer.concat(stayed.chunks), stream, "live output is never altered");
}

for (const name of PROGRAMS) {
  test(`${name} is exact at 150 cuts, with all but 4 KiB in the model`, (t) =>
    compareAtCuts(t, recorded(name), "4KiB", 150));

  test(`${name} is exact at 20 cuts, before and after 256 KiB`, (t) =>
    compareAtCuts(t, recorded(name), "256KiB", 20));

  test(`${name} is exact for a client that resumes at 60 cuts`, async (t) => {
    const stream = recorded(name);
    const { stayed, print, comeBack } = await startPlayer(t);
    const resuming = await comeBack();
    let from = 0;
    for (const [index, cut] of cutsIn(stream, 120).entries()) {
      const isAway = index % 2 === 1;
      if (isAway) resuming.disconnect();
      await print(stream.subarray(from, cut), ...(isAway ? [] : [resuming]));
      if (isAway) await comeBack(resuming, `resume=${resuming.hello.instance}:${from}`);
      assert.deepEqual({ cut, ...resuming.state() }, { cut, ...stayed.state() });
      from = cut;
    }
    assert.equal(resuming.hello.resumed, true);
    assert.deepEqual(resuming.lines(), stayed.lines());
  });
}

test("every kind of state, in random order, is exact at 300 cuts", (t) => {
  const pieces = [
    ...[
      "text ",
      "界面",
      "e\u0301",
      "🙂",
      "\r\n",
      "\r\n",
      "\t",
      "x".repeat(95),
      "\x1b[H",
      "\x1b[20;70H",
      "\x1b[2J",
      "\x1b[K",
    ],
    ...[
      "0",
      "0",
      "1;3",
      "2;9",
      "5;7",
      "4",
      "4:2",
      "4:3;58:2::1:2:3",
      "4:4;58:5:9",
      "4:5",
      "31;104",
      "38;5;200",
      "48;2;9;8;7",
    ].map((style) => `\x1b[${style}m`),
    ...[1, 25, 1000, 1002, 1003, 1004, 1006, 1016, 2004, 45].flatMap((mode) => [
      `\x1b[?${mode}h`,
      `\x1b[?${mode}l`,
    ]),
    ...[
      "\x1b=",
      "\x1b>",
      "\x1b(0",
      "\x1b(B",
      "\x1b)0\x0e",
      "\x0f",
      "\x1b[5 q",
      "\x1b[>4;2m",
      "\x1b[>4m",
      "\x1b[>5u\x1b[<u",
      "\x1b[5;20r",
      "\x1b[r",
    ],
    ...[
      "\x1b]8;;https://example.com\x07link\x1b]8;;\x07",
      "\x1b]2;one\x07",
      "\x1b]0;two\x1b\\",
      "\x1b]11;#102030\x07",
      "\x1b]111\x07",
    ],
  ];
  const random = seeded(1);
  const stream = Array.from({ length: 20_000 }, () => pieces[random(pieces.length)]).join("");
  return compareAtCuts(t, Buffer.from(stream), "4KiB", 300);
});

const SET_LONG_AGO = {
  "input modes":
    "\x1b[?2004h\x1b[?1h\x1b=\x1b[?1002h\x1b[?1006h\x1b[?1004h\x1b[>1u\x1b[>5u\x1b[>4;2m",
  "a frame with margins and no cursor":
    "first line\r\n\x1b[?1049h\x1b[>3u\x1b(0lqqk\x1b(B\x1b[3;20r\x1b[?25l\x1b[9;9H\x1b7\x1b[5;5H",
  "a title and colours":
    "\x1b]2;outer\x07\x1b[22;0t\x1b]2;inner\x07\x1b]11;#102030\x07\x1b]4;1;#ff0000\x07",
  "origin mode, insert mode and no wrap": "\x1b[5;20r\x1b[?6h\x1b[2;3Habc\x1b[4h\x1b[?7l",
  "tab stops": "\x1b[3g\x1b[5G\x1bH\x1b[33G\x1bH\r",
  "a saved cursor": "\x1b[7;9H\x1b[1;35m\x1b7\x1b[m\x1b[H",
  "a cursor about to wrap": `${"x".repeat(78)}界`,
  "the other screen's saved cursor": "\x1b[?1049h\x1b[9;1H\x1b7\x1b[?1049l",
  "the older alternate screen": "under\x1b7\x1b[?47hover",
};

for (const [what, setup] of Object.entries(SET_LONG_AGO)) {
  test(`${what} can be set before the buffer begins`, async (t) => {
    const { stayed, print, comeBack } = await startPlayer(t);
    await print(setup + FILLER);
    const returned = await comeBack();
    assert.deepEqual(returned.state(), stayed.state());
    for (const probe of [
      "next\tstop",
      "\x1b8restored",
      "\x1b[?47h\x1b8other",
      "\x1b[?1049l\x1b[23;0t\x1b[<u",
    ]) {
      await print(probe, returned);
      assert.deepEqual(returned.state(), stayed.state());
    }
  });
}

test("a screen that was left held back is released", async (t) => {
  const { print, comeBack } = await startPlayer(t);
  await print("\x1b[?2026hhalf a frame");
  assert.equal((await comeBack()).xterm.modes.synchronizedOutputMode, false);
});

test("old text moves into the scrollback, and the last 256 KiB follow it", async (t) => {
  const { print, comeBack } = await startPlayer(t);
  const lines = Array.from({ length: 30_000 }, (_, number) => `line ${number + 100_000}`);
  await print(lines.join("\r\n"));
  const returned = new Terminal(80, 24);
  await returned.write("old text\r\n$ boxterm attach\r\n");
  const [first, second, third, ...replayed] = (await comeBack(returned)).lines().filter(Boolean);
  assert.deepEqual([first, second, third], ["old text", "$ boxterm attach", CUT]);
  assert.deepEqual(replayed, lines.slice(-replayed.length));
  assert.ok(replayed.length * 13 >= 256 * 1024);
});

for (const name of PROGRAMS) {
  test(`${name} comes back into a larger terminal as if its own had been enlarged`, async (t) => {
    const stream = recorded(name);
    const cut = stream.indexOf(name === "shell" ? "\x1b[?2004h" : "\x1b[", 325_000);
    const { stayed, print, comeBack } = await startPlayer(t);
    await print("enough scrollback to fill the new rows\r\n".repeat(50));
    await print(stream.subarray(0, cut));
    stayed.xterm.resize(120, 40);
    const returned = await comeBack(new Terminal(120, 40));
    // No two terminals reflow alike, so the primary screen and scrollback are compared as text.
    const comparable = (terminal) => {
      const state = terminal.state();
      const primary = terminal.lines().join("").replace(/\s/g, "").slice(-3000);
      return {
        ...state,
        primary,
        saved: undefined,
        cursor: state.alternate ? state.cursor : state.cursor[0],
      };
    };
    assert.deepEqual(comparable(returned), comparable(stayed));
  });
}

for (const [when, filler, notice] of [
  ["in the buffer", "", []],
  // Some of what followed the wipe has left the buffer too.
  ["before it", FILLER, [CUT]],
]) {
  test(`what was wiped ${when} stays gone, and the user's own scrollback stays`, async (t) => {
    const { print, comeBack } = await startPlayer(t);
    await print(`${"secret\r\n".repeat(99)}\x1b[H\x1b[2J\x1b[3J${filler}${"after\r\n".repeat(30)}`);
    const returned = new Terminal(80, 24);
    await returned.write("old text\r\n");
    const lines = (await comeBack(returned)).lines().filter(Boolean);
    assert.deepEqual(lines, ["old text", ...notice, ...Array(30).fill("after")]);
  });
}
