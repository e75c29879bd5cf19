// The dialog that keeps, shares and kills a session.

import { copy } from "./clipboard.js";
import { byId, element, inputById, setText } from "./dom.js";
import { routeOf, whyItFailed } from "./server.js";
import { duration, running } from "./words.js";

const KEEP_SECS = [600, 3600, 8 * 3600, 24 * 3600];

export class Manager {
  #server;
  #roster;
  #dialog = /** @type {HTMLDialogElement} */ (byId("manage"));

  /**
   * @param {import("./server.js").Server} server
   * @param {import("./roster.js").Roster} roster
   */
  constructor(server, roster) {
    this.#server = server;
    this.#roster = roster;
  }

  /**
   * @param {string | undefined} instance
   * @param {() => void} onClose
   */
  async open(instance, onClose) {
    await this.#roster.refresh();
    const session = this.#roster.find(instance);
    if (!session) return;
    setText(byId("manage-title"), session.id);
    setText(byId("manage-running"), [running(session), session.cwd].filter(Boolean).join(" · "));
    this.#tell("");
    this.#offerKeep(session);
    this.#offerShare(session);
    this.#offerKill(session);
    this.#dialog.onclose = onClose;
    if (!this.#dialog.open) this.#dialog.showModal();
  }

  /** @param {import("./roster.js").Session} session */
  #offerKeep(session) {
    const [keep, whileBusy] = [inputById("keep"), inputById("keep-while-busy")];
    const now = session.orphan_timeout_secs;
    const choices = [...new Set([...KEEP_SECS, now ?? 600])].sort((a, b) => a - b);
    keep.replaceChildren(
      ...choices.map((secs) => element("option", { value: `${secs}s` }, duration(secs))),
      element("option", { value: "never" }, "as long as it runs"),
    );
    keep.value = now === null ? "never" : `${now}s`;
    whileBusy.checked = session.keep_while_busy;
    keep.onchange = whileBusy.onchange = () =>
      this.#try(async () => {
        const change = { keep: keep.value, keep_while_busy: whileBusy.checked };
        await this.#server.ask(routeOf(session), "PATCH", change);
        return "Its timer has been changed.";
      });
  }

  /** @param {import("./roster.js").Session} session */
  #offerShare(session) {
    const [shared, typing] = [byId("shared"), inputById("share-typing")];
    [shared.hidden, typing.checked] = [true, false];
    byId("share").onsubmit = (event) => {
      event.preventDefault();
      this.#try(async () => {
        const request = { read_only: !typing.checked, ttl: inputById("share-ttl").value };
        const link = await this.#server.ask(routeOf(session, "/share"), "POST", request);
        [shared.hidden, inputById("share-link").value] = [false, link.url];
        byId("share-copy").onclick = () => {
          copy(link.url);
          this.#tell("The link has been copied.");
        };
        byId("share-revoke").onclick = () =>
          this.#try(async () => {
            await this.#server.ask(`links/${link.id}`, "DELETE");
            shared.hidden = true;
            return "That link no longer works.";
          });
        const until = new Date(link.expires_at).toLocaleTimeString([], { timeStyle: "short" });
        return `Anyone with this link can ${request.read_only ? "watch" : "type"} until ${until}.`;
      });
    };
  }

  /** @param {import("./roster.js").Session} session */
  #offerKill(session) {
    const ask = (/** @type {boolean} */ isAsking) => {
      [byId("kill").hidden, byId("kill-question").hidden] = [isAsking, !isAsking];
      byId(isAsking ? "kill-no" : "kill").focus();
    };
    ask(false);
    byId("kill").onclick = () => ask(true);
    byId("kill-no").onclick = () => ask(false);
    // The second click of two must not answer the question that the first has asked.
    byId("kill-yes").onclick = (event) =>
      event.detail > 1 ||
      this.#try(async () => {
        await this.#server.ask(routeOf(session), "DELETE");
        this.#dialog.close();
        return "";
      });
  }

  /** @param {() => Promise<string>} action It gives what to tell the user. */
  async #try(action) {
    await action().then(
      (done) => this.#tell(done),
      (error) => this.#tell(whyItFailed(error), "error"),
    );
    this.#roster.refresh();
  }

  /** @param {string} text */
  #tell(text, className = "hint") {
    setText(Object.assign(byId("manage-result"), { className }), text);
  }
}
