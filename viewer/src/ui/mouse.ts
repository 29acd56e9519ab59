/** The mouse: with the pointer locked where the page may have it, and otherwise by dragging. */

import type { ControlsListener } from "./controls";
import { preferences } from "./preferences";
import { setScheme } from "./scheme";

const LOCKED_RAD_PER_PX = 0.0025;
/** A drag ends at the edge of a frame that may be small. */
const DRAGGED_RAD_PER_PX = 0.005;
/** A press that moves less is a click. */
const SLIP_PX = 5;
const [LEFT, RIGHT] = [0, 2];

interface Press {
  button: number;
  x: number;
  y: number;
  movedPx: number;
  /** It carries for as long as it lasts, it acts if it ends as a click, or it only looks. */
  kind: "hold" | "tap" | "look";
}

export class Mouse {
  /** Cleared where the browser will not give the pointer. */
  mayLock = "requestPointerLock" in Element.prototype;
  private hasLocked = false;
  private press: Press | null = null;

  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly listener: ControlsListener,
    private readonly isLent: () => boolean,
  ) {
    canvas.addEventListener("mousedown", (event) => this.onDown(event));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    window.addEventListener("mousemove", (event) => this.onMove(event));
    window.addEventListener("mouseup", (event) => this.onUp(event));
    document.addEventListener("pointerlockchange", () => {
      this.hasLocked = true;
    });
  }

  get scheme(): "mouse" | "drag" {
    return this.mayLock && !preferences.dragToLook ? "mouse" : "drag";
  }

  private get locked(): boolean {
    return document.pointerLockElement === this.canvas;
  }

  async lock(): Promise<void> {
    if (this.scheme === "drag") return;
    try {
      await this.canvas.requestPointerLock();
    } catch {
      // A browser that gave it before refuses only for a moment after Escape.
      this.mayLock = this.hasLocked;
      setScheme(this.scheme);
    }
  }

  /** Ends a press without its click. */
  release(): void {
    const { press, listener } = this;
    this.press = null;
    if (press?.kind !== "hold") return;
    listener.catchUp();
    listener.act("drop");
  }

  private onDown(event: MouseEvent): void {
    const { button, clientX: x, clientY: y } = event;
    const start = (kind: Press["kind"]) => {
      this.press = { button, x, y, movedPx: 0, kind };
    };
    if (button === RIGHT && !this.press) start("look");
    if (button !== LEFT || this.isLent()) return;
    start(this.scheme === "drag" ? "tap" : "hold");
    if (this.scheme === "drag") return;
    this.listener.catchUp();
    this.listener.act("grab");
    if (!this.locked) this.lock();
    else {
      // Or else the canvas would take the focus from a box that the click opens.
      event.preventDefault();
      if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
      this.listener.act("click");
    }
  }

  private onMove(event: MouseEvent): void {
    // The button came up where the page could not see it.
    if (!this.locked && event.buttons === 0) this.release();
    const { press, locked } = this;
    let [right, down] = [event.movementX, event.movementY];
    if (locked) setScheme("mouse");
    else if (!press) return;
    else [right, down] = [event.clientX - press.x, event.clientY - press.y];
    if (press) {
      press.movedPx += Math.hypot(right, down);
      Object.assign(press, { x: event.clientX, y: event.clientY });
    }
    const rate = locked ? LOCKED_RAD_PER_PX : DRAGGED_RAD_PER_PX;
    this.listener.catchUp();
    this.listener.look(right * rate, -down * rate);
  }

  private onUp({ button }: MouseEvent): void {
    const { press } = this;
    if (button !== press?.button) return;
    this.release();
    if (press.kind === "tap" && press.movedPx < SLIP_PX) this.listener.act("tap");
  }
}
