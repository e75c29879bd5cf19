/** @typedef {{ cols: number, rows: number }} Size */
export class Fit {
    /**
     * @param {import("@xterm/xterm").Terminal} terminal
     * @param {() => void} onOwnSize
     */
    constructor(terminal: import("@xterm/xterm").Terminal, onOwnSize: () => void);
    get ownSize(): Size;
    /** Puts off changes of its own size. Returns what ends that, after the output written by then. */
    hold(): () => void;
    /** This and the next two act after the output that has been written so far. */
    follow(): void;
    /** @param {Size} size */
    takeShellSize(size: Size): void;
    stopFollowing(): void;
    dispose(): void;
    #private;
}
export type Size = {
    cols: number;
    rows: number;
};
