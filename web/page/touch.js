// Scrolling by touch, and keeping the page above an on-screen keyboard.

import { byId } from "./dom.js";

/** A finger that moves less than this is tapping. */
const DRAG_PX = 8;
/** A flick keeps this share of its speed from one frame to the next, until it is this slow. */
const FRICTION = 0.94;
const LEAST_PX_PER_FRAME = 1;
const FRAME_MS = 16;
/** A finger that rests this long before it lifts has not flicked. */
const REST_MS = 80;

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
 */
export function scrollByTouch(terminal, area) {
  /** @type {{ id: number, y: number, at: number, speed: number, isDrag: boolean } | undefined} */
  let finger;
  let [unusedPx, frame] = [0, 0];

  /**
   * @param {number} px
   * @param {PointerEvent} event
   */
  function scroll(px, { clientX, clientY }) {
    const rows = terminal.element?.querySelector(".xterm-screen");
    if (!rows) return;
    const rowPx = rows.getBoundingClientRect().height / terminal.rows;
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

  area.onpointerdown = ({ pointerType, isPrimary, pointerId: id, clientY: y, timeStamp: at }) => {
    cancelAnimationFrame(frame);
    finger =
      pointerType === "touch" && isPrimary ? { id, y, at, speed: 0, isDrag: false } : undefined;
  };
  area.onpointermove = (event) => {
    if (finger?.id !== event.pointerId) return;
    const px = finger.y - event.clientY;
    if (!finger.isDrag && Math.abs(px) < DRAG_PX) return;
    // The row that was touched is replaced as soon as it scrolls.
    area.setPointerCapture(finger.id);
    const speed = px / Math.max(event.timeStamp - finger.at, FRAME_MS);
    finger = { id: finger.id, y: event.clientY, at: event.timeStamp, speed, isDrag: true };
    scroll(px, event);
  };
  area.onpointerup = (event) => {
    if (finger && event.timeStamp - finger.at < REST_MS) glide(finger.speed * FRAME_MS, event);
    finger = undefined;
  };
}
