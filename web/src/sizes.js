// The terminal's own size and the shell's, and what the server has been told of the first.

import { Fit } from "./fit.js";

/** @typedef {import("./fit.js").Size} Size */

/**
 * @typedef {object} Listener
 * @property {(size: Size) => void} onOwnSize The server is to be told.
 * @property {(size: Size) => void} onShellSize
 */

export class Sizes {
  #listener;
  #fit;
  /** @type {Size | undefined} Our own, as the server is known to have it. */
  #known;
  /** @type {Size | undefined} The last that `onShellSize` was given. */
  #shell;
  /** @type {(() => void) | undefined} */
  #release;

  /**
   * @param {import("@xterm/xterm").Terminal} terminal
   * @param {Listener} listener
   */
  constructor(terminal, listener) {
    this.#listener = listener;
    this.#fit = new Fit(terminal, () => listener.onOwnSize(this.#fit.ownSize));
  }

  /** A resize that a cut swallowed is sent again as one, since only that takes the lead. */
  get forRequest() {
    return this.#known ?? this.#fit.ownSize;
  }

  /** A full replay is made for the size in the request, so the terminal keeps that until it is drawn. */
  hold() {
    this.#release ??= this.#fit.hold();
  }

  release() {
    this.#release?.();
    this.#release = undefined;
  }

  /** For another shell. */
  forget() {
    this.#known = undefined;
  }

  /**
   * The server has said `hello`.
   *
   * @param {URL} url What it was asked.
   * @param {boolean} fits Whether it will send `view` and `raw`.
   */
  beginConnection(url, fits) {
    const [cols = 0, rows = 0] = ["cols", "rows"].map((name) => Number(url.searchParams.get(name)));
    [this.#known, this.#shell] = [{ cols, rows }, undefined];
    if (!isSame(this.#fit.ownSize, this.#known)) this.#listener.onOwnSize(this.#fit.ownSize);
    if (!fits) this.#fit.stopFollowing();
  }

  /** @param {boolean} follows Whether the terminal is to have the shell's size from here on. */
  follow(follows) {
    if (follows) this.#fit.follow();
    else this.#fit.stopFollowing();
  }

  /** @param {Size} size */
  resizeShell(size) {
    if (isSame(size, this.#fit.ownSize)) this.#known = this.#fit.ownSize;
    this.#fit.takeShellSize(size);
    this.tellShellSize(size);
  }

  /** @param {Size} size */
  tellShellSize({ cols, rows }) {
    if (isSame({ cols, rows }, this.#shell)) return;
    this.#shell = { cols, rows };
    this.#listener.onShellSize({ cols, rows });
  }

  dispose() {
    this.#fit.dispose();
  }
}

/**
 * @param {Size} size
 * @param {Size | undefined} other
 */
function isSame(size, other) {
  return size.cols === other?.cols && size.rows === other.rows;
}
