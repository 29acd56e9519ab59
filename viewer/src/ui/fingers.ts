/** A finger on the world looks around. Others may work the stick and the buttons meanwhile. */

import type { ControlsListener } from "./controls";

const RAD_PER_PX = 0.006;
/** A touch that moves less is a tap. */
const SLIP_PX = 10;
/** A tap farther from the crosshair was not meant for what is under it. */
const NEAR_CROSSHAIR_PX = 90;

export function lookByTouch(
  canvas: HTMLCanvasElement,
  listener: ControlsListener,
  isLent: () => boolean,
): void {
  let finger: { id: number; x: number; y: number; movedPx: number } | null = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "mouse" || isLent()) return;
    // Or else the browser would follow a tap with a mouse's events.
    event.preventDefault();
    finger = { id: event.pointerId, x: event.clientX, y: event.clientY, movedPx: 0 };
  });
  canvas.addEventListener("pointermove", ({ pointerId, clientX: x, clientY: y }) => {
    if (pointerId !== finger?.id) return;
    const [right, down] = [x - finger.x, y - finger.y];
    finger = { id: pointerId, x, y, movedPx: finger.movedPx + Math.hypot(right, down) };
    listener.catchUp();
    listener.look(right * RAD_PER_PX, -down * RAD_PER_PX);
  });
  // Its click would land on a dialog that the tap has opened.
  canvas.addEventListener("touchend", (event) => {
    if (event.cancelable && !isLent()) event.preventDefault();
  });
  const lift = ({ pointerId, type }: PointerEvent) => {
    if (pointerId !== finger?.id) return;
    const { x, y, movedPx } = finger;
    finger = null;
    const isNear = Math.hypot(x - innerWidth / 2, y - innerHeight / 2) < NEAR_CROSSHAIR_PX;
    if (type === "pointerup" && movedPx < SLIP_PX && isNear) listener.act("tap");
  };
  canvas.addEventListener("pointerup", lift);
  canvas.addEventListener("pointercancel", lift);
}
