/** @typedef {import("./request.js").Target} Target */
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
 * @property {string | (() => string | Promise<string>)} [token] A function is asked at each
 *   attempt, and once more if the server refuses what it gave.
 * @property {(state: State, detail: Detail) => void} [onStateChange]
 * @property {(size: { cols: number, rows: number }) => void} [onShellSize] The shell's size, which
 *   is another client's while that one leads.
 * @property {(message: string) => void} [onKeysDropped] Keys could not be sent. Default: the
 *   message is shown over the terminal.
 * @property {(link: { state: "up" | "down", message: string }) => void} [onLink] The link of a
 *   durable session to its box.
 * @property {(isStalled: boolean) => void} [onStall] The server has stopped answering, or answers
 *   again. The state is `connected` meanwhile, and `reconnecting` if it goes on.
 * @property {(text: string) => string} [mapKeys] Changes what is typed, as a sticky Ctrl key does.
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
    /** Whether the server records this shell's output. */
    get recorded(): boolean;
    /** See `onStall`. */
    get stalled(): boolean;
    /** What to give `connect` for a new shell like this one. */
    get setup(): Partial<import("./request.js").Target>;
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
    /**
     * What a terminal is sent while it is out of sight does not count as seen, so its session can come
     * to need attention. The addon knows by itself when the whole page is hidden.
     *
     * @param {boolean} isVisible
     */
    setVisible(isVisible: boolean): void;
    /** For an owner who has learnt that the server can be reached: stops waiting to reconnect. */
    retry(): void;
    /** Lets go of the shell, whose orphan timer then runs. */
    disconnect(): void;
    #private;
}
export type Target = import("./request.js").Target;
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
    /**
     * A function is asked at each
     * attempt, and once more if the server refuses what it gave.
     */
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
     * The server has stopped answering, or answers
     * again. The state is `connected` meanwhile, and `reconnecting` if it goes on.
     */
    onStall?: ((isStalled: boolean) => void) | undefined;
    /**
     * Changes what is typed, as a sticky Ctrl key does.
     */
    mapKeys?: ((text: string) => string) | undefined;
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
