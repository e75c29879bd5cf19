// The server's routes, relative to the page, so that a proxy may add a path prefix.

export class Refusal extends Error {
  /** @param {{ code: string, message: string }} body */
  constructor(body) {
    super(body.message);
    this.code = body.code;
  }
}

/**
 * @param {string} route
 * @param {string} token
 */
export async function get(route, token) {
  const answer = await fetch(route, { headers: { authorization: `Bearer ${token}` } });
  const body = await answer.json();
  if (!answer.ok) throw new Refusal(body);
  return body;
}

export function terminalUrl() {
  return new URL("terminal", location.href).href.replace(/^http/, "ws");
}
