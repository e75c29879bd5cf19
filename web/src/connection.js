// One WebSocket to /terminal: its handshake, its frames, and noticing that it has died.

/** Every server accepts a message of this size. */
const MAX_FRAME = 64 * 1024;
/** The server sends a heartbeat every 10 s. */
const DEAD_AFTER_MS = 25_000;
/** In place of a close code, for a link that went silent. */
export const SILENT = -1;

/**
 * @typedef {object} Listener
 * @property {(bytes: Uint8Array) => void} onBytes
 * @property {(message: any) => void} onMessage
 * @property {(code: number, wasOpen: boolean) => void} onClose Not called after `close()`.
 */

export class Connection {
  #socket;
  #listening = new AbortController();
  #heardAt = Date.now();
  #wasOpen = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #watchdog;

  /**
   * @param {URL} url
   * @param {string | undefined} token Sent as a subprotocol, since proxies log URLs.
   * @param {Listener} listener
   */
  constructor(url, token, listener) {
    const escaped = token?.replace(/[^\w.~-]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
    this.#socket = new WebSocket(url, escaped ? ["boxterm", `token.${escaped}`] : ["boxterm"]);
    this.#socket.binaryType = "arraybuffer";
    /** @param {number} code */
    const closed = (code) => {
      this.close();
      listener.onClose(code, this.#wasOpen);
    };
    const options = { signal: this.#listening.signal };
    this.#socket.addEventListener("open", () => (this.#wasOpen = true), options);
    this.#socket.addEventListener("close", (event) => closed(event.code), options);
    this.#socket.addEventListener(
      "message",
      ({ data }) => {
        this.#heardAt = Date.now();
        if (typeof data === "string") listener.onMessage(JSON.parse(data));
        else listener.onBytes(new Uint8Array(data));
      },
      options,
    );
    const watch = () => {
      const left = this.#heardAt + DEAD_AFTER_MS - Date.now();
      if (left > 0) this.#watchdog = setTimeout(watch, left);
      else closed(SILENT);
    };
    watch();
  }

  get isOpen() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  /** @param {Uint8Array<ArrayBuffer>} bytes */
  sendBytes(bytes) {
    for (let at = 0; this.isOpen && at < bytes.length; at += MAX_FRAME) {
      this.#socket.send(bytes.subarray(at, at + MAX_FRAME));
    }
  }

  /** @param {object} message */
  sendMessage(message) {
    if (this.isOpen) this.#socket.send(JSON.stringify(message));
  }

  close() {
    clearTimeout(this.#watchdog);
    this.#listening.abort();
    this.#socket.close();
  }
}

/**
 * A browser hides why a handshake failed, so the same request is made over plain HTTP.
 *
 * @param {URL} url
 * @param {string | undefined} token
 * @returns {Promise<{ code: string, message: string } | undefined>} A refusal that will not pass.
 */
export async function findRefusal(url, token) {
  try {
    const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
    const answer = await fetch(url.href.replace(/^ws/, "http"), {
      headers,
      signal: AbortSignal.timeout(5000),
    });
    return answer.status === 401 || answer.status === 403 ? await answer.json() : undefined;
  } catch {
    return undefined;
  }
}
