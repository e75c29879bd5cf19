// One WebSocket to /terminal: its handshake, its frames, and noticing that it has died.

import { Watchdog } from "./watchdog.js";

/** Every server accepts a message of this size. */
const MAX_FRAME = 64 * 1024;
/** In place of a close code, for a link that went silent. */
export const SILENT = -1;

/**
 * @typedef {object} Listener
 * @property {(bytes: Uint8Array) => void} onBytes
 * @property {(message: any) => void} onMessage
 * @property {() => boolean} mayPing
 * @property {(isStalled: boolean) => void} onStall
 * @property {(code: number, wasOpen: boolean) => void} onClose Not called after `close()`.
 */

export class Connection {
  #socket;
  #listening = new AbortController();
  #wasOpen = false;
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
        this.#watchdog.noteTraffic();
        if (typeof data === "string") listener.onMessage(JSON.parse(data));
        else listener.onBytes(new Uint8Array(data));
      },
      options,
    );
    this.#watchdog = new Watchdog({
      ping: () => {
        // It must not wait behind a paste, and a page that nobody sees can take its time.
        const isClear = this.#socket.bufferedAmount === 0 && !globalThis.document?.hidden;
        const pings = isClear && listener.mayPing();
        if (pings) this.sendMessage({ type: "ping" });
        return pings;
      },
      onStall: listener.onStall,
      onDead: () => closed(SILENT),
    });
  }

  expectAnswer() {
    this.#watchdog.expect();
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
    this.#watchdog.stop();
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
  /** @param {Record<string, string>} headers */
  const ask = async (headers) => {
    const signal = AbortSignal.timeout(5000);
    const answer = await fetch(url.href.replace(/^ws/, "http"), { headers, signal });
    return answer.status === 401 || answer.status === 403 ? answer.json() : undefined;
  };
  try {
    return await ask(token ? { authorization: `Bearer ${token}` } : {});
  } catch {
    // A site that is not allowed cannot even send a token, so it asks without.
    const refusal = await ask({}).catch(() => undefined);
    return refusal?.code === "forbidden_origin" ? refusal : undefined;
  }
}
