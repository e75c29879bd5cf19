// A TCP link in front of a server, which a test can cut, delay, silence or make swallow input.

import { once } from "node:events";
import net from "node:net";
import { Transform } from "node:stream";

export async function startLink(t, server, { delayMs = 0 } = {}) {
  const sockets = new Set();
  const link = {
    isUp: true,
    attempts: [],
    /** How many of the attempts were passed on. */
    upgrades: 0,
    /** Nothing passes either way, and nothing is closed. */
    isSilent: false,
    swallows: false,
    swallowed: 0,
    /** The next terminal is cut once this many bytes have gone to its client. */
    cutsNextAfter: Infinity,
    cut: () => sockets.forEach((socket) => socket.destroy()),
  };
  const later = (act) => (delayMs ? setTimeout(act, delayMs) : act());
  const listener = net.createServer((client) => {
    client.on("error", () => {});
    client.once("data", (first) => {
      const isUpgrade = /upgrade: websocket/i.test(first);
      if (isUpgrade) link.attempts.push(String(first));
      if (!link.isUp) return client.destroy();
      if (link.isSilent) return sockets.add(client);
      if (isUpgrade) link.upgrades++;
      const upstream = net
        .connect(Number(server.address.split(":")[1]), "127.0.0.1")
        .on("error", () => {});
      sockets.add(client).add(upstream);
      upstream.write(first);
      // What has lost bytes stays dead.
      let isDead = false;
      const passes = () => !(isDead ||= link.isSilent);
      let left = isUpgrade ? link.cutsNextAfter : Infinity;
      if (isUpgrade) link.cutsNextAfter = Infinity;
      const gate = new Transform({
        transform(bytes, _, done) {
          if (bytes.length > left)
            return client.end(bytes.subarray(0, left), () => upstream.destroy());
          left -= bytes.length;
          done(null, passes() ? bytes : undefined);
        },
      });
      upstream.pipe(gate).on("end", () => passes() && later(() => client.end()));
      if (delayMs) gate.on("data", (bytes) => later(() => client.write(bytes)));
      else gate.pipe(client, { end: false });
      client.on("end", () => passes() && later(() => upstream.end()));
      client.on("data", (bytes) => {
        if (link.swallows) link.swallowed += bytes.length;
        else if (passes()) later(() => upstream.write(bytes));
      });
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    link.cut();
    listener.close();
  });
  return Object.assign(link, { address: `127.0.0.1:${listener.address().port}` });
}
