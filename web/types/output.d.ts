export class Output {
    /** That of the next byte. It is unknown during a replay. */
    get offset(): number | undefined;
    beginReplay(): void;
    /** @param {number} offset */
    endReplay(offset: number): void;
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
