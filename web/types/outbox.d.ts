/** @param {Bytes} bytes */
export function isTyped(bytes: Bytes): boolean;
export const KEYS_DROPPED: "Keys that could not be sent were dropped, with their line.";
export const KEYS_BLOCKED: "Keys were dropped. Press Ctrl-C or Ctrl-U to type again.";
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
    /** @param {Owner} owner */
    constructor(owner: Owner);
    /** What the server knows this client by. */
    name: string;
    /** How many bytes the server is not known to have. */
    get size(): number;
    /** @param {Bytes} keys One key, one paste or one reply. */
    push(keys: Bytes): void;
    /** @returns {Bytes[]} What has yet to be sent on this connection. */
    takeUnsent(): Bytes[];
    /** @param {number} offset The server has all before it. */
    ack(offset: number): void;
    /**
     * The link was lost, or another attempt to connect has failed.
     *
     * @param {"restart" | "silence" | "failure"} cause A restarting server leaves connections waiting.
     */
    interrupt(cause: "restart" | "silence" | "failure"): void;
    /**
     * The server has said `hello`. What it lacks is sent again, less any keys that are stale.
     *
     * @param {{ received: number, resumed: boolean } | null | undefined} count
     */
    resume(count: {
        received: number;
        resumed: boolean;
    } | null | undefined): void;
    #private;
}
export type Bytes = Uint8Array<ArrayBuffer>;
/**
 * `broken` has lost keys. `headless` has too, and the shell has none of it.
 */
export type Line = "empty" | "begun" | "broken" | "headless";
export type Owner = {
    /**
     * Such a program may give the erasing keys another meaning.
     */
    isFullScreen: () => boolean;
    isLineEditor: () => boolean;
    isWindows: () => boolean;
    onDropped: (message: string) => void;
};
