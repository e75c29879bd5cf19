// The links to one session, in the dialog that manages it.

import { copy } from "./clipboard.js";
import { byId, element, inputById, singleClick } from "./dom.js";
import { routeOf } from "./server.js";

/** @typedef {{ id: string, instance: string, read_only: boolean, expires_at: string }} Link */

export class Links {
  #server;
  #attempt;
  /** @type {import("./roster.js").Session | undefined} */
  #session;
  /** @type {Map<string, string>} The server gives a link's address only when it makes it. */
  #urls = new Map();
  /** Lists are numbered, since a late one must not replace a newer one. */
  #asked = 0;

  /**
   * @param {import("./server.js").Server} server
   * @param {(action: () => Promise<string>) => Promise<void>} attempt It tells the user the result.
   */
  constructor(server, attempt) {
    this.#server = server;
    this.#attempt = attempt;
  }

  /** @param {import("./roster.js").Session} session */
  show(session) {
    this.#session = session;
    inputById("share-typing").checked = false;
    byId("links").replaceChildren();
    byId("share-make").onclick = singleClick(() => this.#attempt(() => this.#make(session)));
    this.refresh();
  }

  /** If it fails, the list stays as it was. */
  async refresh() {
    const number = ++this.#asked;
    /** @type {Link[] | undefined} */
    const all = await this.#server.ask("links").catch(() => undefined);
    if (!all || number < this.#asked) return;
    const links = all.filter((link) => link.instance === this.#session?.instance);
    const list = byId("links");
    const keyOf = (/** @type {Link} */ { id }) => `${id} ${this.#urls.has(id)}`;
    const key = links.map(keyOf).join();
    // Rows that are made anew lose the focus and the selection.
    if (list.dataset.key === key && list.children.length === links.length) return;
    list.dataset.key = key;
    list.replaceChildren(...links.map((link) => this.#row(link)));
  }

  /** @param {import("./roster.js").Session} session */
  async #make(session) {
    const request = {
      read_only: !inputById("share-typing").checked,
      ttl: inputById("share-ttl").value,
    };
    const { id, url } = await this.#server.ask(routeOf(session, "/share"), "POST", request);
    this.#urls.set(id, url);
    await this.refresh();
    return "";
  }

  /** @param {Link} link */
  #row({ id, read_only, expires_at }) {
    const until = new Date(expires_at).toLocaleString([], {
      dateStyle: "short",
      timeStyle: "short",
    });
    const rights = `Anyone with this link can ${read_only ? "watch" : "type"} until ${until}.`;
    const row = element("li", {}, element("p", {}, rights));
    /**
     * @param {string} name
     * @param {() => Promise<string>} action
     */
    const button = (name, action) => {
      const made = element("button", {}, name);
      made.onclick = singleClick(() => this.#attempt(action));
      return made;
    };
    const url = this.#urls.get(id);
    if (url) {
      const copyIt = async () => {
        copy(url);
        return `A link that can ${read_only ? "watch" : "type"} has been copied.`;
      };
      const field = element("input", { ariaLabel: "The link", readOnly: true, value: url });
      row.append(field, button("Copy", copyIt));
    }
    const revoke = async () => {
      await this.#server.ask(`links/${id}`, "DELETE");
      row.remove();
      return "That link no longer works.";
    };
    row.append(button("Revoke", revoke));
    return row;
  }
}
