/**
 * @typedef {object} Watcher
 * @property {() => boolean} ping Sends one, or returns false if an answer cannot be counted on.
 * @property {(isStalled: boolean) => void} onStall
 * @property {() => void} onDead
 */
export class Watchdog {
    /** @param {Watcher} watcher */
    constructor(watcher: Watcher);
    noteTraffic(): void;
    /** Something has been sent, or has happened, that makes an answer worth asking for soon. */
    expect(): void;
    stop(): void;
    #private;
}
export type Watcher = {
    /**
     * Sends one, or returns false if an answer cannot be counted on.
     */
    ping: () => boolean;
    onStall: (isStalled: boolean) => void;
    onDead: () => void;
};
