// Writes the shell's output to the terminal, and counts it, so that a new connection can go on from there.

/** While output keeps coming, drawing is acknowledged in steps of this size. */
const ACK_EVERY = 16 * 1024;

export class Output {
  /** @type {number | undefined} */
  #offset;
  #acked = 0;
  /** @type {(() => void)[] | undefined} A replay has no offsets to resume from, so it waits here until it is whole. */
  #replay;

  /** That of the next byte. It is unknown until the first replay is whole. */
  get offset() {
    return this.#offset;
  }

  /** Drops what had come of the last, if that was cut. */
  beginReplay() {
    this.#replay = [];
  }

  /** @param {number} [offset] The replay of a shell that has ended has none. */
  endReplay(offset) {
    const steps = this.#replay ?? [];
    this.#replay = this.#offset = undefined;
    steps.forEach((step) => step());
    [this.#offset, this.#acked] = [offset, -Infinity];
  }

  /** @param {() => void} step Something that changes the terminal, and so must keep its place in the output. */
  inOrder(step) {
    if (this.#replay) this.#replay.push(step);
    else step();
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
