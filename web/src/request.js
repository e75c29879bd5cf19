// What the addon asks of /terminal.

/** How long the functions that give the token and the URL may take. */
const ANSWER_WITHIN_MS = 10_000;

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
export function setParameters(url, parameters) {
  for (const [name, value] of Object.entries(parameters)) {
    const text = String(typeof value === "boolean" ? Number(value) : value);
    if (value !== undefined) url.searchParams.set(name, text);
  }
}

/**
 * Adds what is only for a shell that is to be started.
 *
 * @param {URL} url
 * @param {Target} target
 */
export function describeShell(url, target) {
  const { exclusive, durable, record, buffer, env = {}, labels = {}, cmd = [] } = target;
  setParameters(url, { exclusive, durable, record, buffer });
  Object.entries(env).forEach((pair) => url.searchParams.append("env", pair.join("=")));
  Object.entries(labels).forEach((pair) => url.searchParams.append("label", pair.join("=")));
  cmd.forEach((word) => url.searchParams.append("cmd", word));
}

/**
 * @param {Record<string, any> | undefined} setup As `hello` has it.
 * @returns {Partial<Target>}
 */
export function readSetup(setup) {
  const { keep_while_busy: keepWhileBusy, ...rest } = setup ?? {};
  const given = Object.entries({ keepWhileBusy, ...rest });
  return Object.fromEntries(given.filter(([, value]) => value !== null && value !== undefined));
}

/**
 * @template T
 * @param {string} what
 * @param {T | Promise<T>} answer
 * @returns {Promise<T>}
 */
export function inTime(what, answer) {
  return new Promise((resolve, reject) => {
    const late = new Error(`${what} gave no answer in ${ANSWER_WITHIN_MS / 1000} s`);
    const timer = setTimeout(reject, ANSWER_WITHIN_MS, late);
    Promise.resolve(answer)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
