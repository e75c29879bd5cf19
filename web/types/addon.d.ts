/**
 * @typedef {object} Target
 * @property {string} box
 * @property {string} [session] Default: `main`.
 * @property {boolean} [create] `true` starts a shell unless one is running; `false` never does. By
 *   default one is started only for a name that the server has no record of.
 * @property {string} [instance] Attach to this shell and no other.
 * @property {boolean} [readOnly]
 * @property {string} [cwd]
 * @property {Record<string, string>} [env]
 * @property {string[]} [cmd]
 * @property {string} [keep] A duration such as `2h`, or `never`.
 * @property {boolean} [durable] Whether a new shell outlives the server's link to its box.
 */
/** @typedef {"disconnected" | "connecting" | "connected" | "reconnecting" | "ended" | "failed"} State */
/**
 * @typedef {object} Detail
 * @property {{ code: number, signal: string | null, reason: string, message: string }} [exit] With `ended`.
 * @property {{ code: string, message: string }} [error] With `failed`.
 */
/**
 * @typedef {object} Options
 * @property {(where: { box: string, session: string, origin: string }) => string | Promise<string>} [getWebSocketUrl]
 *   The URL of `/terminal`, asked for at each attempt; the addon adds its parameters. `origin` is
 *   the page's, as `ws://` or `wss://`. Default: `/terminal` there.
 * @property {string | (() => string | Promise<string>)} [token]
 * @property {(state: State, detail: Detail) => void} [onStateChange]
 * @property {(size: { cols: number, rows: number }) => void} [onShellSize] The shell's size, which
 *   is another client's while that one leads.
 * @property {(message: string) => void} [onKeysDropped] Keys could not be sent. Default: the
 *   message is shown over the terminal.
 * @property {(link: { state: "up" | "down", message: string }) => void} [onLink] The link of a
 *   durable session to its box.
 * @property {boolean} [fit] While another client leads, the terminal takes the shell's size, and is
 *   shrunk to fit its own. Default: `true`.
 * @property {boolean} [reconnect] Default: `true`.
 */
export class BoxtermAddon {
    /** @param {Options} [options] */
    constructor(options?: Options);
    /** @returns {State} */
    get state(): State;
    /** The id of the shell that this terminal shows. */
    get instance(): string | undefined;
    /** Whether the server ignores what is typed here. */
    get readOnly(): boolean;
    /** The link to the box, if the session is durable and we are connected to it. */
    get link(): "up" | "down" | undefined;
    /**
     * Called by `terminal.loadAddon`.
     *
     * @param {import("@xterm/xterm").Terminal} terminal
     */
    activate(terminal: import("@xterm/xterm").Terminal): void;
    dispose(): void;
    /**
     * Connecting again to the session that was left goes on from where it was left.
     *
     * @param {Target} target
     */
    connect(target: Target): void;
    /** Lets go of the shell, whose orphan timer then runs. */
    disconnect(): void;
    #private;
}
export type Target = {
    box: string;
    /**
     * Default: `main`.
     */
    session?: string | undefined;
    /**
     * `true` starts a shell unless one is running; `false` never does. By
     * default one is started only for a name that the server has no record of.
     */
    create?: boolean | undefined;
    /**
     * Attach to this shell and no other.
     */
    instance?: string | undefined;
    readOnly?: boolean | undefined;
    cwd?: string | undefined;
    env?: Record<string, string> | undefined;
    cmd?: string[] | undefined;
    /**
     * A duration such as `2h`, or `never`.
     */
    keep?: string | undefined;
    /**
     * Whether a new shell outlives the server's link to its box.
     */
    durable?: boolean | undefined;
};
export type State = "disconnected" | "connecting" | "connected" | "reconnecting" | "ended" | "failed";
export type Detail = {
    /**
     * With `ended`.
     */
    exit?: {
        code: number;
        signal: string | null;
        reason: string;
        message: string;
    } | undefined;
    /**
     * With `failed`.
     */
    error?: {
        code: string;
        message: string;
    } | undefined;
};
export type Options = {
    /**
     * The URL of `/terminal`, asked for at each attempt; the addon adds its parameters. `origin` is
     * the page's, as `ws://` or `wss://`. Default: `/terminal` there.
     */
    getWebSocketUrl?: ((where: {
        box: string;
        session: string;
        origin: string;
    }) => string | Promise<string>) | undefined;
    token?: string | (() => string | Promise<string>) | undefined;
    onStateChange?: ((state: State, detail: Detail) => void) | undefined;
    /**
     * The shell's size, which
     * is another client's while that one leads.
     */
    onShellSize?: ((size: {
        cols: number;
        rows: number;
    }) => void) | undefined;
    /**
     * Keys could not be sent. Default: the
     * message is shown over the terminal.
     */
    onKeysDropped?: ((message: string) => void) | undefined;
    /**
     * The link of a
     * durable session to its box.
     */
    onLink?: ((link: {
        state: "up" | "down";
        message: string;
    }) => void) | undefined;
    /**
     * While another client leads, the terminal takes the shell's size, and is
     * shrunk to fit its own. Default: `true`.
     */
    fit?: boolean | undefined;
    /**
     * Default: `true`.
     */
    reconnect?: boolean | undefined;
};
