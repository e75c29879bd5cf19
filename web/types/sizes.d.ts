/** @typedef {import("./fit.js").Size} Size */
/**
 * @typedef {object} Listener
 * @property {(size: Size) => void} onOwnSize The server is to be told.
 * @property {(size: Size) => void} onShellSize
 */
export class Sizes {
    /**
     * @param {import("@xterm/xterm").Terminal} terminal
     * @param {Listener} listener
     */
    constructor(terminal: import("@xterm/xterm").Terminal, listener: Listener);
    /** A resize that a cut swallowed is sent again as one, since only that takes the lead. */
    get forRequest(): import("./fit.js").Size;
    /** A full replay is made for the size in the request, so the terminal keeps that until it is drawn. */
    hold(): void;
    release(): void;
    /** For another shell. */
    forget(): void;
    /**
     * The server has said `hello`.
     *
     * @param {URL} url What it was asked.
     * @param {boolean} fits Whether it will send `view` and `raw`.
     */
    beginConnection(url: URL, fits: boolean): void;
    /** @param {boolean} follows Whether the terminal is to have the shell's size from here on. */
    follow(follows: boolean): void;
    /** @param {Size} size */
    resizeShell(size: Size): void;
    /** @param {Size} size */
    tellShellSize({ cols, rows }: Size): void;
    dispose(): void;
    #private;
}
export type Size = import("./fit.js").Size;
export type Listener = {
    /**
     * The server is to be told.
     */
    onOwnSize: (size: Size) => void;
    onShellSize: (size: Size) => void;
};
