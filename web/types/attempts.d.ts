export const RETRY_HANGING_AFTER_MS: 3000;
export class Attempts {
    /** Whether the next may start a shell. */
    create: boolean;
    /**
     * @param {boolean} create
     * @returns {() => boolean} Says whether this attempt still counts.
     */
    begin(create: boolean): () => boolean;
    /** Gives up the one that is under way or due. */
    cancel(): void;
    /**
     * Doubles the delay with each failure, with jitter so that not all come back at once.
     *
     * @param {boolean} create
     * @param {() => void} attempt
     */
    schedule(create: boolean, attempt: () => void): void;
    forgetFailures(): void;
    /**
     * @param {number} patienceMs How long one that is under way is given.
     * @param {boolean} isUnderWay
     */
    mayHurry(patienceMs: number, isUnderWay: boolean): boolean;
    #private;
}
