// Records what real programs print at 80x24 into ../streams. Run it as root, by hand:
//   node test/support/record.js [PROGRAM...]
// Each runs in its own pid and host name space, so that nothing of the machine is in the streams.

import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";

import { WEB, startServer } from "./server.js";
import { Terminal } from "./terminal.js";

const MIN_BYTES = 330_000;
const SHELL_KEYS = [
  "grep --color -n -m 30 self sample.rs\r",
  `echo ${"a long line 世界 that wraps, ".repeat(4)}`,
  "\x01\x1bf\x1bfinserted ",
  "\r",
  "printf 'no line end'\r",
  "head -n 12 sam\t\r",
  "\x0c",
  "seq 30\r",
];
const PROGRAMS = {
  vim: {
    command:
      "vim -u NONE -N -n -i NONE -c 'syntax on' -c 'set number hls ls=2 mouse=a title cul tgc' sample.rs",
    keys: [
      "\x06",
      "\x06",
      "jjjjjjjjjjjjjjjjjjjjjjjjjjj",
      "/self\r",
      "nnn",
      "o界面 e\u0301 typed\x1b",
      "\x19\x19\x19",
      "dd",
      ":vsplit\r",
      "\x04",
      ":q\r",
      "\x02",
      "u",
      "50%",
      ":!echo shelled out\r",
      "\r",
      "gg",
    ],
    quit: ":q!\r",
  },
  less: {
    command: "grep --color=always -n -E 'self|$' sample.rs | less -R",
    keys: [" ", " ", "jjj", "b", "/fn \r", "nn", "kkk", "G", "u", "g"],
    quit: "q",
  },
  htop: {
    command: "for n in $(seq 30); do sleep 9$n & done; htop -d 1",
    keys: ["\x1bOB\x1bOB", "t", "h", " ", "M", "\x1b[6~", "S", "\x1b[21~", "P", "\x1b[5~"],
    quit: "q",
  },
  shell: {
    command: "PS1='\\[\\e]0;\\W\\a\\e[1;32m\\]demo\\[\\e[m\\] $ ' bash --norc",
    keys: [
      "grep --color -n -m 90 self sample.rs\r",
      `echo ${"a long line 世界 that wraps, ".repeat(6)}`,
      "\x01\x1bf\x1bfinserted ",
      "\r",
      "\x12wraps",
      "\x05\x17\x17\r",
      "clear\r",
      "printf 'a\\tb\\t%s\\r' $(seq 30); echo\r",
      "cat sam\t| head -n 150\r",
    ],
    quit: "exit\r",
  },
  zsh: {
    command: "PS1='%F{green}demo%f %# ' RPS1='[%?]' zsh -f",
    keys: SHELL_KEYS,
    quit: "exit\r",
    bytes: 60_000,
  },
  fish: {
    command: "fish --no-config -C 'function fish_prompt; echo demo; echo -n \"> \"; end'",
    keys: SHELL_KEYS,
    quit: "exit\r",
    bytes: 60_000,
  },
  top: {
    command: "for n in $(seq 9); do sleep 9$n & done; top -d 0.1",
    keys: ["l", "t", "m", "M", "z", "P"],
    quit: "q",
    bytes: 60_000,
  },
  progress: {
    command: String.raw`n=0; while read -r line && [ -z "$line" ]; do printf '\033[A'; for step in 1 2 3 4; do for bar in a b c; do printf '\033[K\033[3%dm%s\033[m %*d\n' $step $bar $((step * 6)) $step; done; printf '\033[3A'; done; printf '\033[Jdone %d\n' $((n += 1)); done`,
    keys: ["\r"],
    quit: "q\r",
    bytes: 30_000,
  },
};

const wanted = process.argv.slice(2);
for (const name of wanted.length ? wanted : Object.keys(PROGRAMS)) {
  const { command, keys, quit, bytes = MIN_BYTES } = PROGRAMS[name];
  test(`record ${name}`, async (t) => {
    const server = await startServer(t);
    fs.copyFileSync(
      path.join(WEB, "../src/term/emulator/screen/sequences.rs"),
      path.join(server.home, "sample.rs"),
    );
    const script = `hostname demo; mkdir /mnt/demo; cp sample.rs /mnt/demo; cd /mnt/demo; export HOME=$PWD; echo before ${name}; ${command}; echo after ${name}`;
    const isolated = [
      "unshare",
      "-pfmu",
      "--mount-proc",
      "sh",
      "-c",
      `mount -t tmpfs none /mnt; exec sh -c "$0"`,
      script,
    ];
    const terminal = new Terminal(80, 24);
    await terminal.connect(
      server,
      `box=local&${isolated.map((word) => `cmd=${encodeURIComponent(word)}`).join("&")}`,
    );
    terminal.xterm.onData((reply) => terminal.socket.send(Buffer.from(reply)));
    await sleep(500);
    while (terminal.offset < bytes) {
      for (const key of keys) {
        terminal.socket.send(Buffer.from(key));
        await sleep(40);
      }
    }
    terminal.socket.send(Buffer.from(quit));
    await server.sessionWith("local/main", "state", "closed");
    fs.writeFileSync(
      path.join(WEB, `test/streams/${name}.gz`),
      gzipSync(Buffer.concat(terminal.chunks), { level: 9 }),
    );
  });
}
