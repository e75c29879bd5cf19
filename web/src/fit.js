// While another client leads, gives the terminal the shell's size, and shrinks it into its own space.

const POINTER_EVENTS = /** @type {const} */ (["mousedown", "mousemove", "mouseup", "wheel"]);
/** The class that the terminal's element has meanwhile. */
const SHRUNK = "boxterm-shrunk";

/** @typedef {{ cols: number, rows: number }} Size */

export class Fit {
  #terminal;
  #onOwnSize;
  /** The terminal's `resize`, which we stand in front of. */
  #resize;
  /** @type {Size} What the terminal's owner last gave it. */
  #own;
  #isFollowing = false;
  #holds = 0;
  #isDragging = false;
  #listening = new AbortController();

  /**
   * @param {import("@xterm/xterm").Terminal} terminal
   * @param {() => void} onOwnSize
   */
  constructor(terminal, onOwnSize) {
    this.#terminal = terminal;
    this.#onOwnSize = onOwnSize;
    this.#resize = terminal.resize;
    this.#own = { cols: terminal.cols, rows: terminal.rows };
    terminal.resize = (cols, rows) => {
      if (!this.#isFollowing && !this.#holds) return this.#apply({ cols, rows });
      // Even for a moment, a smaller size would cut the screen.
      this.#setOwn({ cols, rows });
      // The fit addon blanks what is drawn before it resizes.
      terminal.refresh(0, terminal.rows - 1);
    };
    const resizes = terminal.onResize((size) => this.#isFollowing || this.#setOwn(size));
    const { signal } = this.#listening;
    signal.onabort = () => resizes.dispose();
    for (const type of POINTER_EVENTS) {
      const options = { capture: true, passive: true, signal };
      globalThis.addEventListener?.(type, (event) => this.#unscale(event), options);
    }
  }

  get ownSize() {
    return this.#own;
  }

  /** Puts off changes of its own size. Returns what ends that, after the output written by then. */
  hold() {
    if (!this.#isFollowing) this.#apply(this.#own);
    this.#holds++;
    return () =>
      this.#inTurn(() => {
        if (--this.#holds === 0 && !this.#isFollowing) this.#apply(this.#own);
      });
  }

  /** This and the next two act after the output that has been written so far. */
  follow() {
    this.#inTurn(() => (this.#isFollowing = true));
  }

  /** @param {Size} size */
  takeShellSize(size) {
    this.#inTurn(() => this.#isFollowing && this.#apply(size));
  }

  stopFollowing() {
    this.#inTurn(() => this.#goBack());
  }

  dispose() {
    this.#listening.abort();
    this.#goBack();
    this.#terminal.resize = this.#resize;
  }

  /** @param {() => void} act */
  #inTurn(act) {
    this.#terminal.write("", () => this.#listening.signal.aborted || act());
  }

  #goBack() {
    if (this.#isFollowing) this.#apply(this.#own);
    this.#isFollowing = false;
  }

  /** @param {Size} size */
  #setOwn({ cols, rows }) {
    if (cols === this.#own.cols && rows === this.#own.rows) return;
    this.#own = { cols, rows };
    this.#shrink();
    this.#onOwnSize();
  }

  /** @param {Size} size */
  #apply({ cols, rows }) {
    this.#resize.call(this.#terminal, cols, rows);
    this.#shrink();
  }

  /** With a transform and not a smaller font, so that what measures the space finds the same size. */
  #shrink() {
    const { element, cols, rows } = this.#terminal;
    const scale = Math.min(1, this.#own.cols / cols, this.#own.rows / rows);
    if (!element || (scale === 1 && !element.classList.contains(SHRUNK))) return;
    element.classList.toggle(SHRUNK, scale < 1);
    const style = {
      transform: `scale(${scale})`,
      transformOrigin: "0 0",
      width: `${100 / scale}%`,
      marginBottom: `${(scale - 1) * element.offsetHeight}px`,
    };
    for (const [name, value] of Object.entries(style)) {
      Object.assign(element.style, { [name]: scale < 1 ? value : "" });
    }
  }

  /**
   * xterm.js knows nothing of the transform, and would take the pointer to be over another cell.
   *
   * @param {MouseEvent} event
   */
  #unscale(event) {
    const { element } = this.#terminal;
    if (!element?.classList.contains(SHRUNK)) return;
    const isInside = event.composedPath().includes(element);
    if (event.type === "mousedown") this.#isDragging = isInside;
    if (isInside || this.#isDragging) {
      const { left, top, width } = element.getBoundingClientRect();
      const scale = width / element.offsetWidth;
      Object.defineProperties(event, {
        clientX: { value: left + (event.clientX - left) / scale, configurable: true },
        clientY: { value: top + (event.clientY - top) / scale, configurable: true },
      });
    }
    if (event.type === "mouseup") this.#isDragging = false;
  }
}
