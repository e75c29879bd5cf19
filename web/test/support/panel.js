// A terminal with our addon, on the embedding site.

import { TOKEN, until } from "./server.js";

/**
 * Replaces the page's terminal and addon, as mounting a component again does. A `token` of
 * `{ from }` names a function of the page.
 */
export function mount(page, address, target = { box: "local" }, token = TOKEN) {
  return page.evaluate(
    async ({ address, target, token }) => {
      const { BoxtermAddon } = await import("/src/addon.js");
      window.terminal?.dispose();
      window.changes = [];
      window.terminal = new window.Terminal({ cols: 90, rows: 20 });
      window.addon = new BoxtermAddon({
        getWebSocketUrl: async () => `ws://${address}/terminal`,
        token: token.from ? window[token.from] : token,
        onStateChange: (state, detail) => window.changes.push({ state, ...detail }),
        onLink: (link) => (window.link = link),
      });
      window.terminal.loadAddon(window.addon);
      window.terminal.open(document.getElementById("panel"));
      window.terminal.focus();
      window.addon.connect(target);
    },
    { address, target, token },
  );
}

export function reach(page, state) {
  return until(`the addon is ${state}`, async () => {
    const last = await page.evaluate(() => window.changes.at(-1));
    return last?.state === state && last;
  });
}
