// Notices that a link has gone silent. Where the server answers pings, that takes seconds.

/** The server sends a heartbeat every 10 s. */
const UNASKED = { stalledMs: 12_000, deadMs: 25_000 };
/** These count from a ping. */
const ASKED = { stalledMs: 2000, deadMs: 8000 };
const PING_AFTER_MS = 4000;
const PING_AFTER_KEY_MS = 1000;

/**
 * @typedef {object} Watcher
 * @property {() => boolean} ping Sends one, or returns false if an answer cannot be counted on.
 * @property {(isStalled: boolean) => void} onStall
 * @property {() => void} onDead
 */

export class Watchdog {
  #watcher;
  #trafficAt = Date.now();
  #pingAt = this.#trafficAt + PING_AFTER_MS;
  /** @type {number | undefined} */
  #pingedAt;
  #isStalled = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** When the timer is to fire. It is never put off, as that would be work for every frame. */
  #wakeAt = Infinity;

  /** @param {Watcher} watcher */
  constructor(watcher) {
    this.#watcher = watcher;
    this.#wakeBy(this.#pingAt);
  }

  noteTraffic() {
    this.#trafficAt = Date.now();
    [this.#pingAt, this.#pingedAt] = [this.#trafficAt + PING_AFTER_MS, undefined];
    this.#setStalled(false);
    this.#wakeBy(this.#pingAt);
  }

  /** Something has been sent, or has happened, that makes an answer worth asking for soon. */
  expect() {
    if (this.#pingedAt !== undefined) return;
    this.#pingAt = Math.min(this.#pingAt, Date.now() + PING_AFTER_KEY_MS);
    this.#wakeBy(this.#pingAt);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#wakeAt = -Infinity;
  }

  #check() {
    const now = Date.now();
    this.#wakeAt = Infinity;
    if (now >= this.#pingAt) {
      this.#pingAt = Infinity;
      if (this.#watcher.ping()) this.#pingedAt = now;
    }
    const [since, limits] =
      this.#pingedAt === undefined ? [this.#trafficAt, UNASKED] : [this.#pingedAt, ASKED];
    if (now >= since + limits.deadMs) return this.#watcher.onDead();
    this.#setStalled(now >= since + limits.stalledMs);
    const next = since + (this.#isStalled ? limits.deadMs : limits.stalledMs);
    this.#wakeBy(Math.min(next, this.#pingAt));
  }

  /** @param {number} at */
  #wakeBy(at) {
    if (at >= this.#wakeAt) return;
    clearTimeout(this.#timer);
    this.#wakeAt = at;
    this.#timer = setTimeout(() => this.#check(), at - Date.now());
  }

  /** @param {boolean} isStalled */
  #setStalled(isStalled) {
    if (isStalled !== this.#isStalled) this.#watcher.onStall((this.#isStalled = isStalled));
  }
}
