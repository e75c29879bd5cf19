// How times and sessions are put to the reader.

/** @param {number} secs */
export function duration(secs) {
  if (secs < 60) return `${secs} s`;
  if (secs <= 5940) return `${Math.ceil(secs / 60)} min`;
  return `${Math.round(secs / 3600)} h`;
}

/** @param {import("./roster.js").Session} session */
export function running({ foreground, busy, last_line, title }) {
  return foreground ?? (busy === false ? "at its prompt" : last_line ? `“${last_line}”` : title);
}

/** @param {import("./roster.js").Status} status */
export function reported({ state, kind, message, progress }) {
  const text = message ?? kind;
  return `${state}${progress === null ? "" : ` ${progress}%`}${text ? `: ${text}` : ""}`;
}

/**
 * When it is to be ended for having no client.
 *
 * @param {import("./roster.js").Session} session
 */
export function timer({ orphan_secs_left: left, keep_while_busy, busy }) {
  if (left === null) return undefined;
  return `${keep_while_busy && busy ? "busy, " : ""}ends in ${duration(left)}`;
}

/**
 * The server's hints, after the first line, are for the command line.
 *
 * @param {{ message: string }} error
 */
export function explain({ message }) {
  const [first = "", ...hints] = message.split("\n");
  const useful = hints.filter((hint) => !/BOXTERM_|`boxterm |--token/.test(hint));
  return [first, ...useful.map((hint) => hint.trim())].join("\n");
}
