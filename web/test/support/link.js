// A TCP link in front of a server, which a test can cut, delay or make swallow input.

import { once } from "node:events";
import net from "node:net";

export async function startLink(t, server, { delayMs = 0 } = {}) {
  const sockets = new Set();
  const link = {
    isUp: true,
    attempts: [],
    swallows: false,
    swallowed: 0,
    cut: () => sockets.forEach((socket) => socket.destroy()),
  };
  const later = (act) => (delayMs ? setTimeout(act, delayMs) : act());
  const listener = net.createServer((client) => {
    client.on("error", () => {});
    client.once("data", (first) => {
      if (/upgrade: websocket/i.test(first)) link.attempts.push(String(first));
      if (!link.isUp) return client.destroy();
      const upstream = net
        .connect(Number(server.address.split(":")[1]), "127.0.0.1")
        .on("error", () => {});
      sockets.add(client).add(upstream);
      upstream.write(first);
      if (!delayMs) upstream.pipe(client);
      else
        upstream
          .on("data", (bytes) => later(() => client.write(bytes)))
          .on("end", () => later(() => client.end()));
      client.on("end", () => later(() => upstream.end()));
      client.on("data", (bytes) => {
        if (link.swallows) link.swallowed += bytes.length;
        else later(() => upstream.write(bytes));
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
