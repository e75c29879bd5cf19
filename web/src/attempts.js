// The addon's attempts to connect: which one counts, and when the next is due.

const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 15_000;
/** A key starts another attempt once the last has failed and is this old, or hangs and is this old. */
const RETRY_FAILED_AFTER_MS = 500;
export const RETRY_HANGING_AFTER_MS = 3000;

export class Attempts {
  /** Whether the next may start a shell. */
  create = false;
  /** Goes up whenever what is under way must no longer act. */
  #number = 0;
  #beganAt = 0;
  #failures = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {boolean} create
   * @returns {() => boolean} Says whether this attempt still counts.
   */
  begin(create) {
    const number = ++this.#number;
    [this.#beganAt, this.create] = [Date.now(), create];
    return () => number === this.#number;
  }

  /** Gives up the one that is under way or due. */
  cancel() {
    this.#number++;
    clearTimeout(this.#timer);
  }

  /**
   * Doubles the delay with each failure, with jitter so that not all come back at once.
   *
   * @param {boolean} create
   * @param {() => void} attempt
   */
  schedule(create, attempt) {
    const ceiling = Math.min(FIRST_DELAY_MS * 2 ** this.#failures++, MAX_DELAY_MS);
    this.create = create;
    this.#timer = setTimeout(attempt, ceiling * (0.5 + Math.random() / 2));
  }

  forgetFailures() {
    this.#failures = 0;
  }

  /**
   * @param {number} patienceMs How long one that is under way is given.
   * @param {boolean} isUnderWay
   */
  mayHurry(patienceMs, isUnderWay) {
    const gap = isUnderWay ? patienceMs : Math.min(patienceMs, RETRY_FAILED_AFTER_MS);
    return Date.now() - this.#beganAt >= gap;
  }
}
