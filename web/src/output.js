// Writes the shell's output to the terminal, and counts it, so that a new connection can go on from there.

/** While output keeps coming, drawing is acknowledged in steps of this size. */
const ACK_EVERY = 16 * 1024;

export class Output {
  /** @type {number | undefined} */
  #offset;
  #acked = 0;

  /** That of the next byte. It is unknown during a replay. */
  get offset() {
    return this.#offset;
  }

  beginReplay() {
    this.#offset = undefined;
  }

  /** @param {number} offset */
  endReplay(offset) {
    [this.#offset, this.#acked] = [offset, -Infinity];
  }

  /**
   * xterm.js has no backpressure of its own, so the server is told only of what has been drawn.
   *
   * @param {import("@xterm/xterm").Terminal | undefined} terminal
   * @param {Uint8Array} bytes
   * @param {import("./connection.js").Connection | undefined} connection The one that they came by.
   */
  draw(terminal, bytes, connection) {
    const offset = this.#offset === undefined ? undefined : (this.#offset += bytes.length);
    terminal?.write(bytes, () => {
      if (offset === undefined || !connection?.isOpen) return;
      if (offset === this.#offset || offset - this.#acked >= ACK_EVERY) {
        this.#acked = offset;
        connection.sendMessage({ type: "ack", offset });
      }
    });
  }
}
