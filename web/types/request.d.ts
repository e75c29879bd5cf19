/**
 * @typedef {object} Target
 * @property {string} box
 * @property {string} [session] Default: `main`.
 * @property {boolean} [create] `true` starts a shell unless one is running; `false` never does. By
 *   default one is started only for a name that the server has no record of.
 * @property {boolean} [exclusive] With `create`: fail with `session_exists` if one is running.
 * @property {string} [instance] Attach to this shell and no other.
 * @property {boolean} [readOnly]
 * @property {string} [cwd]
 * @property {Record<string, string>} [env]
 * @property {string[]} [cmd]
 * @property {string} [keep] A duration such as `2h`, or `never`.
 * @property {boolean} [durable] Whether a new shell outlives the server's link to its box.
 * @property {boolean} [keepWhileBusy]
 * @property {boolean} [record]
 * @property {string} [buffer] A size such as `4MiB`.
 * @property {Record<string, string>} [labels]
 */
/**
 * @param {URL} url
 * @param {Record<string, string | number | boolean | undefined>} parameters
 */
export function setParameters(url: URL, parameters: Record<string, string | number | boolean | undefined>): void;
/**
 * Adds what is only for a shell that is to be started.
 *
 * @param {URL} url
 * @param {Target} target
 */
export function describeShell(url: URL, target: Target): void;
/**
 * @param {Record<string, any> | undefined} setup As `hello` has it.
 * @returns {Partial<Target>}
 */
export function readSetup(setup: Record<string, any> | undefined): Partial<Target>;
/**
 * @template T
 * @param {string} what
 * @param {T | Promise<T>} answer
 * @returns {Promise<T>}
 */
export function inTime<T>(what: string, answer: T | Promise<T>): Promise<T>;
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
     * With `create`: fail with `session_exists` if one is running.
     */
    exclusive?: boolean | undefined;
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
    keepWhileBusy?: boolean | undefined;
    record?: boolean | undefined;
    /**
     * A size such as `4MiB`.
     */
    buffer?: string | undefined;
    labels?: Record<string, string> | undefined;
};
