// A real sshd as the box "far", behind a link that a test can cut. It needs no root.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";

import { PROMPT } from "./server.js";

/** With a `passphrase`, each login asks for it. */
export async function startHost(t, { home }, passphrase = "") {
  const at = (name) => path.join(home, name);
  const makeKey = (name, secret) =>
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", secret, "-f", at(name)]);
  makeKey("host_key", "");
  makeKey("key", passphrase);
  if (process.getuid() === 0) fs.mkdirSync("/run/sshd", { recursive: true });
  fs.writeFileSync(
    at("sshd_config"),
    `HostKey ${at("host_key")}
    AuthorizedKeysFile ${at("key.pub")}
    StrictModes no
    SetEnv HOME=${home}`,
  );

  const clients = new Set();
  const host = {
    isUp: true,
    cut: () => clients.forEach((client) => client.destroy()),
  };
  const listener = net.createServer((client) => {
    if (!host.isUp) return client.destroy();
    clients.add(client);
    const sshd = spawn("/usr/sbin/sshd", ["-i", "-e", "-f", at("sshd_config")], {
      stdio: ["pipe", "pipe", "ignore"],
    });
    client.on("error", () => {}).on("close", () => sshd.stdin.destroy());
    client.pipe(sshd.stdin.on("error", () => {}));
    sshd.stdout.pipe(client);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    host.cut();
    listener.close();
  });

  fs.writeFileSync(at("known"), `far ${fs.readFileSync(at("host_key.pub"))}`);
  fs.writeFileSync(
    at("ssh_config"),
    `HostName 127.0.0.1
    Port ${listener.address().port}
    HostKeyAlias far
    UserKnownHostsFile ${at("known")}
    IdentityFile ${at("key")}`,
  );
  fs.mkdirSync(at(".config/boxterm/boxes.d"), { recursive: true });
  fs.writeFileSync(
    at(".config/boxterm/boxes.d/far.toml"),
    `ssh = "far"
    args = ["-F", "${at("ssh_config")}"]
    shell = ["sh"]
    env = { PS1 = "${PROMPT}" }`,
  );
  return host;
}
