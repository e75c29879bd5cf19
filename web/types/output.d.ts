export class Output {
    /** That of the next byte. It is unknown until the first replay is whole. */
    get offset(): number | undefined;
    /** Drops what had come of the last, if that was cut. */
    beginReplay(): void;
    /** @param {number} [offset] The replay of a shell that has ended has none. */
    endReplay(offset?: number): void;
    /** @param {() => void} step Something that changes the terminal, and so must keep its place in the output. */
    inOrder(step: () => void): void;
    /**
     * xterm.js has no backpressure of its own, so the server is told only of what has been drawn.
     *
     * @param {import("@xterm/xterm").Terminal | undefined} terminal
     * @param {Uint8Array} bytes
     * @param {import("./connection.js").Connection | undefined} connection The one that they came by.
     */
    draw(terminal: import("@xterm/xterm").Terminal | undefined, bytes: Uint8Array, connection: import("./connection.js").Connection | undefined): void;
    #private;
}
