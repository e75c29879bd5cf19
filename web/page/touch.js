// Scrolling and holding by touch, and keeping the page above an on-screen keyboard.

import { byId } from "./dom.js";

/** A finger that moves less than this is tapping. */
const DRAG_PX = 8;
/** A flick keeps this share of its speed from one frame to the next, until it is this slow. */
const FRICTION = 0.94;
const LEAST_PX_PER_FRAME = 1;
const FRAME_MS = 16;
/** A finger that rests this long before it lifts has not flicked. */
const REST_MS = 80;
const HOLD_MS = 600;

/** Safari lays its keyboard over the page, and does not make the page smaller. */
export function followKeyboard() {
  const view = window.visualViewport;
  const follow = () => {
    // Zooming in makes the view smaller too, and is no reason to resize a shell.
    if (!view || view.scale > 1.01) return;
    Object.assign(byId("app").style, { height: `${view.height}px`, top: `${view.offsetTop}px` });
  };
  view?.addEventListener("resize", follow);
  view?.addEventListener("scroll", follow);
}

/**
 * @param {import("@xterm/xterm").Terminal} terminal
 * @param {HTMLElement} area
 * @param {() => void} onHold
 */
export function followTouch(terminal, area, onHold) {
  /** @type {{ id: number, x: number, y: number, at: number, speed: number, isDrag: boolean } | undefined} */
  let finger;
  let [unusedPx, frame] = [0, 0];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let holding;

  /**
   * @param {number} px
   * @param {PointerEvent} event
   */
  function scroll(px, { clientX, clientY }) {
    const rows = terminal.element?.querySelector(".xterm-screen");
    if (!rows) return;
    const rowPx = rows.getBoundingClientRect().height / terminal.rows;
    // A screen that is larger than its area is panned first.
    const top = area.scrollTop;
    area.scrollTop += px;
    if (area.scrollTop !== top) return;
    const lines = Math.trunc((unusedPx += px) / rowPx);
    unusedPx -= lines * rowPx;
    if (terminal.buffer.active.type === "normal" && terminal.modes.mouseTrackingMode === "none") {
      return terminal.scrollLines(lines);
    }
    // xterm.js turns a wheel into whatever the program has asked for.
    const wheel = {
      deltaY: Math.sign(lines),
      deltaMode: WheelEvent.DOM_DELTA_LINE,
      clientX,
      clientY,
    };
    for (let left = Math.abs(lines); left > 0; left--) {
      rows.dispatchEvent(new WheelEvent("wheel", { ...wheel, bubbles: true, cancelable: true }));
    }
  }

  /**
   * @param {number} px
   * @param {PointerEvent} event
   */
  function glide(px, event) {
    if (Math.abs(px) < LEAST_PX_PER_FRAME || terminal.buffer.active.type !== "normal") return;
    scroll(px, event);
    frame = requestAnimationFrame(() => glide(px * FRICTION, event));
  }

  area.onpointerdown = (event) => {
    const { pointerId: id, clientX: x, clientY: y, timeStamp: at } = event;
    const isFinger = event.pointerType === "touch" && event.isPrimary;
    cancelAnimationFrame(frame);
    clearTimeout(holding);
    finger = isFinger ? { id, x, y, at, speed: 0, isDrag: false } : undefined;
    if (isFinger) holding = setTimeout(onHold, HOLD_MS);
  };
  area.onpointermove = (event) => {
    if (finger?.id !== event.pointerId) return;
    const [across, px] = [finger.x - event.clientX, finger.y - event.clientY];
    if (!finger.isDrag && Math.hypot(across, px) < DRAG_PX) return;
    clearTimeout(holding);
    // The row that was touched is replaced as soon as it scrolls.
    area.setPointerCapture(finger.id);
    const speed = px / Math.max(event.timeStamp - finger.at, FRAME_MS);
    const { clientX: x, clientY: y, timeStamp: at } = event;
    finger = { id: finger.id, x, y, at, speed, isDrag: true };
    area.scrollLeft += across;
    scroll(px, event);
  };
  area.onpointercancel = () => clearTimeout(holding);
  area.onpointerup = (event) => {
    clearTimeout(holding);
    if (finger && event.timeStamp - finger.at < REST_MS) glide(finger.speed * FRAME_MS, event);
    finger = undefined;
  };
}
