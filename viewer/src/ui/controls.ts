/** Keys and mouse. Keys go by their place on the keyboard, so WASD holds on any layout. */

import type { Intent } from "../world/player";

const RADIANS_PER_PIXEL = 0.0025;

/** `click` follows `grab` unless the press is the one that takes the pointer, or starts a drag. */
export type Action =
  | "throw"
  | "set-down"
  | "delete"
  | "view"
  | "chat"
  | "grab"
  | "click"
  | "drop"
  | "use"
  | "add"
  | "fly"
  | "mute";

const ACTIONS: Record<string, Action> = {
  KeyF: "throw",
  KeyE: "set-down",
  KeyX: "delete",
  KeyV: "view",
  KeyR: "use",
  KeyB: "add",
  KeyG: "fly",
  KeyM: "mute",
  Enter: "chat",
  NumpadEnter: "chat",
};

type Held = "forward" | "back" | "left" | "right" | "sprint" | "jump" | "crouch";

/** Control is not among them, since with W it closes the tab. */
const HELD: Record<string, Held> = {
  KeyW: "forward",
  ArrowUp: "forward",
  KeyS: "back",
  ArrowDown: "back",
  KeyA: "left",
  ArrowLeft: "left",
  KeyD: "right",
  ArrowRight: "right",
  ShiftLeft: "sprint",
  ShiftRight: "sprint",
  Space: "jump",
  KeyC: "crouch",
};

const TALK_KEY = "KeyT";
/** These work a button or a slider while it has the focus. */
const WIDGET_KEYS = /^(Enter|NumpadEnter|Space|Arrow)/;
const WIDGETS = "button, summary, [type=checkbox], [type=range]";

export interface ControlsListener {
  /** Comes before any key changes, so that the time until now is walked with the old keys. */
  catchUp(): void;
  act(action: Action): void;
  /** Push to talk. A release may be told more than once. */
  talk(held: boolean): void;
  /** In radians. */
  look(right: number, up: number): void;
}

export class Controls {
  private readonly down = new Set<string>();
  /** Pressed since the last step. A tap shorter than a step still counts for one. */
  private readonly tapped = new Set<string>();
  /** While set, the canvas's clicks are a tool's: none grabs, uses or takes the pointer. */
  lent = false;
  private dragging: { x: number; y: number } | null = null;

  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly listener: ControlsListener,
  ) {
    window.addEventListener("keydown", (event) => this.onKeyDown(event));
    window.addEventListener("keyup", (event) => {
      listener.catchUp();
      this.down.delete(event.code);
      // macOS reports no other key's release while Command is down.
      if (event.key === "Meta") this.down.clear();
      if (event.key === "Meta" || event.code === TALK_KEY) listener.talk(false);
    });
    window.addEventListener("blur", () => this.releaseAll());
    window.addEventListener("focusin", () => this.releaseAll());
    // The menu would swallow a key's release.
    window.addEventListener("contextmenu", () => listener.talk(false));
    // Or else the next jump would press the button that was clicked, and might unmute.
    window.addEventListener("pointerup", () => setTimeout(leaveWidget));
    canvas.addEventListener("mousedown", (event) => this.onMouseDown(event));
    window.addEventListener("mousemove", (event) => this.onMouseMove(event));
    window.addEventListener("mouseup", (event) => {
      if (event.button === 0) this.releaseButton();
    });
  }

  takeIntent(): Intent {
    const held = new Set([...this.down, ...this.tapped].map((code) => HELD[code]));
    this.tapped.clear();
    return {
      forward: Number(held.has("forward")) - Number(held.has("back")),
      right: Number(held.has("right")) - Number(held.has("left")),
      sprint: held.has("sprint"),
      jump: held.has("jump"),
      crouch: held.has("crouch"),
    };
  }

  private onKeyDown(event: KeyboardEvent): void {
    const target = event.target instanceof Element ? event.target : document.body;
    if (document.querySelector("dialog[open]")) return;
    if (target.matches(WIDGETS)) {
      if (event.key === "Escape" && !target.closest("[popover]")) leaveWidget();
      if (WIDGET_KEYS.test(event.code)) return;
    } else if (target.closest("input, select, textarea, [data-own-keys]")) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.code === TALK_KEY && !event.repeat) this.listener.talk(true);
    const action = ACTIONS[event.code];
    if (!action && !HELD[event.code]) return;
    event.preventDefault();
    this.listener.catchUp();
    if (!action) {
      this.down.add(event.code);
      if (!event.repeat) this.tapped.add(event.code);
    } else if (!event.repeat) this.listener.act(action);
  }

  private onMouseDown(event: MouseEvent): void {
    if (event.button !== 0 || this.lent) return;
    this.dragging = { x: event.clientX, y: event.clientY };
    this.listener.catchUp();
    this.listener.act("grab");
    if (document.pointerLockElement !== this.canvas) this.lockPointer();
    else {
      // Or else the canvas would take the focus from a box that the click opens.
      event.preventDefault();
      if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
      this.listener.act("click");
    }
  }

  async lockPointer(): Promise<void> {
    try {
      await this.canvas.requestPointerLock();
    } catch {
      // A frame or a browser that refuses leaves dragging, which needs no permission.
    }
  }

  private onMouseMove(event: MouseEvent): void {
    const { dragging } = this;
    const locked = document.pointerLockElement === this.canvas;
    if (!locked && !dragging) return;
    const right = locked || !dragging ? event.movementX : event.clientX - dragging.x;
    const down = locked || !dragging ? event.movementY : event.clientY - dragging.y;
    if (dragging) this.dragging = { x: event.clientX, y: event.clientY };
    this.listener.catchUp();
    this.listener.look(right * RADIANS_PER_PIXEL, -down * RADIANS_PER_PIXEL);
  }

  private releaseButton(): void {
    if (!this.dragging) return;
    this.dragging = null;
    this.listener.catchUp();
    this.listener.act("drop");
  }

  private releaseAll(): void {
    this.listener.catchUp();
    this.down.clear();
    this.listener.talk(false);
    this.releaseButton();
  }
}

function leaveWidget(): void {
  const focused = document.activeElement;
  if (focused instanceof HTMLElement && focused.matches(WIDGETS) && !focused.closest("dialog"))
    focused.blur();
}
