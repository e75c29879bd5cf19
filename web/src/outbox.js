// Input on its way to the shell. It is kept until the server has it, so that a cut loses none, and
// a line that has lost some of its keys is never run.

/** Past this, an outage that is no restart makes the keys typed during it too stale to run. */
const LONG_OUTAGE_MS = 5000;
/** Input that may wait for the server. The rest is dropped. */
const MAX_BYTES = 256 * 1024 * 1024;
const [CTRL_C, CTRL_U, ESC, CR, LF] = [0x03, 0x15, 0x1b, 0x0d, 0x0a];
/** Ctrl-E and Ctrl-U: to the end of the line, and erase all before. */
const ERASE_LINE = "\x05\x15";
/** A line editor in vi mode takes Esc and S, which do no harm in its other modes. */
const ERASE_IN_EDITOR = `\x1bS${ERASE_LINE}`;
/** Ctrl-End and Ctrl-Home; then the keys for Git Bash, and backspaces in case those were text. */
const ERASE_ON_WINDOWS = `\x1b[1;5F\x1b[1;5H${ERASE_LINE}\x7f\x7f`;
export const KEYS_DROPPED = "Keys that could not be sent were dropped, with their line.";
export const KEYS_BLOCKED = "Keys were dropped. Press Ctrl-C or Ctrl-U to type again.";
/** What follows Esc when the terminal itself speaks: a reply to a query, or a change of focus. */
const NOT_TYPED = /^(\[[?>]?[\d;]*(\$y|[cnRt])|\[[IO]|[\]P].+)$/s;

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/**
 * `broken` has lost keys. `headless` has too, and the shell has none of it.
 *
 * @typedef {"empty" | "begun" | "broken" | "headless"} Line
 */

/**
 * @typedef {object} Owner
 * @property {() => boolean} isFullScreen Such a program may give the erasing keys another meaning.
 * @property {() => boolean} isLineEditor
 * @property {() => boolean} isWindows
 * @property {(message: string) => void} onDropped
 */

export class Outbox {
  #owner;
  /** @type {Bytes[]} */
  #chunks = [];
  #size = 0;
  /** How many of the chunks have been sent. */
  #sent = 0;
  /** @type {number | undefined} The offset of the first chunk, unless this client is read-only. */
  #start;
  /** @type {Line} */
  #line = "empty";
  /** @type {{ since: number, isRestart: boolean, chunks: number, line: Line } | undefined} */
  #outage;
  /** What the server knows this client by. */
  name = Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36)).join("-");

  /** @param {Owner} owner */
  constructor(owner) {
    this.#owner = owner;
  }

  /** How many bytes the server is not known to have. */
  get size() {
    return this.#size;
  }

  /** @param {Bytes} keys One key, one paste or one reply. */
  push(keys) {
    if (!keys.length) return;
    if (this.#size >= MAX_BYTES) return this.#lose([keys]);
    if (!isTyped(keys)) return this.#queue(keys);
    while (this.#line === "broken" || this.#line === "headless") {
      const end = keys.findIndex(endsLine);
      if (end < 0) return;
      const isEnter = keys[end] === CR || keys[end] === LF;
      if (isEnter) this.#breakLine(true);
      else this.#line = "empty";
      keys = keys.subarray(isEnter ? end + 1 : end);
    }
    if (!keys.length) return;
    this.#queue(keys);
    this.#line = endsLine(keys.at(-1)) ? "empty" : "begun";
  }

  /** @returns {Bytes[]} What has yet to be sent on this connection. */
  takeUnsent() {
    const unsent = this.#chunks.slice(this.#sent);
    this.#sent = this.#chunks.length;
    // The server ignores a read-only client's input, so it never acknowledges any.
    if (this.#start === undefined) this.#forget(this.#size);
    return unsent;
  }

  /** @param {number} offset The server has all before it. */
  ack(offset) {
    if (this.#start !== undefined) this.#forget(offset - this.#start);
  }

  /**
   * The link was lost, or another attempt to connect has failed.
   *
   * @param {"restart" | "silence" | "failure"} cause A restarting server leaves connections waiting.
   */
  interrupt(cause) {
    const [since, isRestart] = [Date.now(), cause === "restart"];
    this.#outage ??= { since, isRestart, chunks: this.#chunks.length, line: this.#line };
    if (cause === "failure" && since - this.#outage.since >= LONG_OUTAGE_MS) {
      this.#outage.isRestart = false;
    }
  }

  /**
   * The server has said `hello`. What it lacks is sent again, less any keys that are stale.
   *
   * @param {{ received: number, resumed: boolean } | null | undefined} count
   */
  resume(count) {
    const outage = this.#outage;
    const isLong = outage && Date.now() - outage.since >= LONG_OUTAGE_MS;
    const isStale = outage && !outage.isRestart && isLong;
    if (count && !count.resumed && this.#sent > 0) this.#dropFrom(0, "begun");
    else if (isStale) this.#dropFrom(outage.chunks, outage.line);
    if (count?.resumed) this.ack(count.received);
    [this.#start, this.#sent, this.#outage] = [count?.received, 0, undefined];
  }

  /** @param {Bytes} bytes */
  #queue(bytes) {
    this.#chunks.push(bytes);
    this.#size += bytes.length;
  }

  /** @param {number} length */
  #forget(length) {
    let [whole, left] = [0, length];
    for (const chunk of this.#chunks) {
      if (left < chunk.length) {
        this.#chunks[whole] = chunk.subarray(left);
        break;
      }
      [whole, left] = [whole + 1, left - chunk.length];
    }
    this.#chunks.splice(0, whole);
    this.#sent -= whole;
    this.#size -= length;
    if (this.#start !== undefined) this.#start += length;
  }

  /**
   * @param {number} index
   * @param {Line} line As it was before that chunk.
   */
  #dropFrom(index, line) {
    const lost = this.#chunks.splice(index);
    this.#size -= lengthOf(lost);
    this.#line = line;
    this.#lose(lost);
  }

  /** @param {Bytes[]} lost */
  #lose(lost) {
    const last = lost.filter(isTyped).at(-1);
    if (last) this.#breakLine(endsLine(last.at(-1)));
  }

  /**
   * What the shell has of the line is erased at once, so that nobody else's Enter can run it.
   *
   * @param {boolean} hasEnded
   */
  #breakLine(hasEnded) {
    const hasHead = this.#line === "begun" || this.#line === "broken";
    if (hasHead && this.#owner.isFullScreen()) this.#line = "broken";
    else {
      const onUnix = this.#owner.isLineEditor() ? ERASE_IN_EDITOR : ERASE_LINE;
      const erase = this.#owner.isWindows() ? ERASE_ON_WINDOWS : onUnix;
      if (hasHead) this.#queue(new TextEncoder().encode(erase));
      this.#line = hasEnded ? "empty" : "headless";
    }
    this.#owner.onDropped(this.#line === "empty" ? KEYS_DROPPED : KEYS_BLOCKED);
  }
}

/** @param {Bytes} bytes */
export function isTyped(bytes) {
  return bytes[0] !== ESC || !NOT_TYPED.test(new TextDecoder().decode(bytes.subarray(1, 4096)));
}

/** @param {number | undefined} byte */
function endsLine(byte) {
  return byte === CR || byte === LF || byte === CTRL_C || byte === CTRL_U;
}

/** @param {Bytes[]} chunks */
function lengthOf(chunks) {
  return chunks.reduce((sum, chunk) => sum + chunk.length, 0);
}
