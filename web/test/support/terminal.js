// xterm.js without a browser, as a client of the server and as the judge of what it was sent.

import unicode11 from "@xterm/addon-unicode11";
import headless from "@xterm/headless";
import WebSocket from "ws";

import { until } from "./server.js";

const STYLES = ["Bold", "Dim", "Italic", "Blink", "Inverse", "Invisible", "Strikethrough"];

export class Terminal {
  /** What the terminal sent of its own accord, and bells. */
  effects = [];
  chunks = [];
  #noted = { title: "", colors: {}, modifyOtherKeys: 0, kitty: { normal: [], alternate: [] } };

  constructor(cols, rows) {
    const xterm = new headless.Terminal({
      cols,
      rows,
      scrollback: 50_000,
      allowProposedApi: true,
      logLevel: "off",
      windowOptions: { pushTitle: true, popTitle: true },
    });
    this.xterm = xterm;
    xterm.loadAddon(new unicode11.Unicode11Addon());
    xterm.unicode.activeVersion = "11";
    xterm.onData((data) => this.effects.push(data));
    xterm.onBell(() => this.effects.push("bell"));
    xterm.onTitleChange((title) => (this.#noted.title = title));

    // xterm.js keeps none of these without a browser, so they are noted as it parses them.
    const { parser } = xterm;
    const noted = this.#noted;
    const kitty = () => noted.kitty[xterm.buffer.active.type];
    parser.registerCsiHandler({ prefix: ">", final: "u" }, ([flags]) => void kitty().push(flags));
    parser.registerCsiHandler(
      { prefix: "<", final: "u" },
      ([count]) => void kitty().splice(-(count || 1)),
    );
    parser.registerCsiHandler(
      { prefix: ">", final: "m" },
      ([, level]) => void (noted.modifyOtherKeys = level ?? 0),
    );
    parser.registerOscHandler(52, () => void this.effects.push("clipboard"));
    for (const number of [4, 10, 11, 12]) {
      parser.registerOscHandler(
        number,
        (text) => void (text.includes("?") || (noted.colors[number] = text)),
      );
      parser.registerOscHandler(100 + number, () => void delete noted.colors[number]);
    }
  }

  write(bytes) {
    return new Promise((resolve) => this.xterm.write(bytes, resolve));
  }

  /** Resolves when the replay has arrived. */
  async connect(server, query) {
    const { cols, rows } = this.xterm;
    this.offset = undefined;
    this.socket = new WebSocket(
      `ws+unix://${server.socket}:/terminal?cols=${cols}&rows=${rows}&${query}`,
    );
    this.socket.on("message", (data, isBinary) => {
      if (isBinary) {
        this.xterm.write(data);
        if (this.offset === undefined) return;
        this.offset += data.length;
        this.chunks.push(data);
        return;
      }
      const message = JSON.parse(data);
      if (message.type === "resize" && query.includes("fit=resize")) {
        this.xterm.write("", () => this.xterm.resize(message.cols, message.rows));
      }
      if (message.type === "resync") this.offset = undefined;
      if (message.type === "hello") this.hello = message;
      if (message.type === "ready") this.offset = message.offset;
    });
    await until("the replay has arrived", () => this.offset !== undefined);
  }

  async reach(offset) {
    await until(`offset ${offset} has arrived`, () => this.offset >= offset);
    await this.write("");
  }

  disconnect() {
    this.socket.removeAllListeners("message");
    this.socket.close();
  }

  /** Scrollback and screen, with wrapped lines joined. */
  lines(buffer = this.xterm.buffer.normal) {
    const lines = [];
    for (let y = 0; y < buffer.length; y++) {
      const line = buffer.getLine(y);
      const text = line.translateToString(true);
      lines.push(line.isWrapped && lines.length ? lines.pop() + text : text);
    }
    return lines;
  }

  /** The rows on the screen from the column `left` on, with their styles. */
  area(left, cols) {
    return this.#rows(this.xterm.buffer.active, left, cols).map((row) => row.replace(/^↪/, ""));
  }

  text() {
    return this.lines(this.xterm.buffer.active).join("\n");
  }

  /** All that decides how the terminal looks, and what it does with later output and with keys. */
  state() {
    const { xterm } = this;
    const core = xterm._core;
    const { buffer } = core;
    const isAlternate = xterm.buffer.active.type === "alternate";
    const saved = (of) => [
      of.savedX,
      Math.max(of.savedY - of.ybase, 0),
      this.#style(of.savedCurAttrData),
    ];
    return {
      primary: this.#rows(xterm.buffer.normal),
      alternate: isAlternate && this.#rows(xterm.buffer.alternate),
      cursor: [buffer.x, buffer.y],
      // xterm.js lets a saved cursor scroll away with its line, which other terminals don't.
      saved: isAlternate && saved(core.buffers.normal),
      pen: this.#style(core._inputHandler._curAttrData),
      margins: [buffer.scrollTop, buffer.scrollBottom],
      tabs: Object.keys(buffer.tabs).filter(
        (column) => buffer.tabs[column] && column > 0 && column < xterm.cols,
      ),
      charsets: [
        core._charsetService.glevel,
        ...[0, 1].map((set) => Boolean(core._charsetService._charsets[set])),
      ],
      // A replay never leaves a screen held back.
      modes: { ...xterm.modes, synchronizedOutputMode: undefined },
      mouseEncoding: core.coreMouseService.activeEncoding,
      cursorLook: [core.coreService.isCursorHidden, core.coreService.decPrivateModes.cursorStyle],
      ...this.#noted,
      kitty: [this.#noted.kitty.normal, isAlternate && this.#noted.kitty.alternate],
    };
  }

  /** Each row as text, with a mark where the style changes. */
  #rows(buffer, left = 0, cols = this.xterm.cols) {
    return Array.from({ length: this.xterm.rows }, (_, y) => {
      const line = buffer.getLine(buffer.baseY + y);
      let [row, last] = ["", ""];
      for (let x = left; x < left + cols; x++) {
        const cell = line.getCell(x);
        if (cell.getWidth() === 0 && x > left) continue;
        const isCut = x + cell.getWidth() > left + cols;
        const style = this.#style(cell);
        row += (style === last ? "" : `‹${style}›`) + ((!isCut && cell.getChars()) || " ");
        last = style;
      }
      // Terminals disagree on whether a wrap survives being drawn over, as full-screen programs do.
      const isWrapped = y > 0 && line.isWrapped && buffer.type === "normal";
      return (isWrapped ? "↪" : "") + row.trimEnd();
    });
  }

  #style(cell) {
    const link =
      cell.hasExtendedAttrs() && this.xterm._core._oscLinkService.getLinkData(cell.extended.urlId);
    const parts = [
      ...STYLES.filter((name) => cell[`is${name}`]()),
      !cell.isFgDefault() && `fg ${cell.getFgColorMode()}:${cell.getFgColor()}`,
      !cell.isBgDefault() && `bg ${cell.getBgColorMode()}:${cell.getBgColor()}`,
      cell.isUnderline() && `underline ${cell.getUnderlineStyle()}:${cell.getUnderlineColor()}`,
      link?.uri,
    ];
    return parts.filter(Boolean).join(" ");
  }
}
