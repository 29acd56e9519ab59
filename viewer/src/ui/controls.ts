/** Keys, mouse and touch. Keys go by their place on the keyboard, so WASD holds on any layout. */

import type { Intent } from "../world/player";
import { STEP_S } from "../world/walking/figures";
import { lookByTouch } from "./fingers";
import { type Lean, UPRIGHT } from "./lean";
import { Mouse } from "./mouse";
import { preferences } from "./preferences";
import { schemeNow, setScheme } from "./scheme";

/**
 * With the pointer locked, a press is `grab` and `click`, and its end is `drop`. Without, a click
 * is `tap`. `carry` picks up or drops.
 */
export type Action =
  | "throw"
  | "set-down"
  | "delete"
  | "view"
  | "chat"
  | "grab"
  | "click"
  | "drop"
  | "tap"
  | "carry"
  | "use"
  | "add"
  | "fly"
  | "mute"
  | "help";

const ACTIONS: Record<string, Action> = {
  KeyF: "throw",
  KeyE: "set-down",
  KeyQ: "carry",
  KeyX: "delete",
  KeyV: "view",
  KeyR: "use",
  KeyB: "add",
  KeyG: "fly",
  KeyM: "mute",
  KeyH: "help",
  Enter: "chat",
  NumpadEnter: "chat",
};

type Way = "left" | "right" | "up" | "down";
type Stride = "forward" | "back" | "left" | "right" | "sprint" | "jump" | "crouch";
export type Held = Stride | `look-${Way}`;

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
  KeyI: "look-up",
  KeyK: "look-down",
  KeyJ: "look-left",
  KeyL: "look-right",
};

/** A look key starts slowly enough to aim with, and gathers speed. */
const [FIRST_TURN_RAD_S, FULL_TURN_RAD_S, TURN_RAD_S2] = [0.5, 2.2, 3];

const TALK_KEY = "KeyT";
/** These work a button or a slider, or scroll, while it has the focus. */
const WIDGET_KEYS = /^(Enter|NumpadEnter|Space|Arrow)/;
const WIDGETS = "button, summary, a, [type=checkbox], [type=range], [role=log]";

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
  /** While set, the left button and fingers on the canvas are a tool's. The right button looks. */
  lent = false;
  /** What the user has found out how to do. */
  readonly tried = { walking: false, looking: false };
  private readonly mouse: Mouse;
  /** By the key or button that holds it. */
  private readonly down = new Map<string, Held>();
  /** Pressed since the last step. A tap shorter than a step still counts for one. */
  private readonly tapped = new Set<Held>();
  private stick = UPRIGHT;
  private turnRadS = FIRST_TURN_RAD_S;

  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly listener: ControlsListener,
  ) {
    const pointing = { ...listener, look: (right: number, up: number) => this.look(right, up) };
    this.mouse = new Mouse(canvas, pointing, () => this.lent);
    lookByTouch(canvas, pointing, () => this.lent);
    setScheme(matchMedia("(pointer: coarse)").matches ? "touch" : this.mouse.scheme);
    window.addEventListener("keydown", (event) => this.onKeyDown(event));
    window.addEventListener("keyup", (event) => {
      listener.catchUp();
      this.down.delete(event.code);
      // macOS reports no other key's release while Command is down.
      if (event.key === "Meta") this.down.clear();
      if (event.key === "Meta" || event.code === TALK_KEY) listener.talk(false);
    });
    window.addEventListener("blur", () => this.releaseAll());
    window.addEventListener("focusin", ({ target }) => {
      if (target !== canvas && !(target as Element).closest?.("#pad")) this.releaseAll();
    });
    // The menu would swallow a key's release.
    window.addEventListener("contextmenu", () => listener.talk(false));
    canvas.addEventListener("pointerdown", ({ pointerType }) => {
      setScheme(pointerType === "mouse" ? this.mouse.scheme : "touch");
    });
    // Or else the next jump would press the button that was clicked, and might unmute.
    window.addEventListener("pointerup", () => setTimeout(() => this.leaveWidget()));
    // Before the button opens a dialog, which would give the focus back to it.
    window.addEventListener("click", ({ detail }) => detail > 0 && this.leaveWidget(), true);
  }

  /** Once for each step. */
  takeIntent(): Intent {
    const held = new Set([...this.down.values(), ...this.tapped]);
    const along = (more: Held, less: Held) => Number(held.has(more)) - Number(held.has(less));
    this.tapped.clear();
    this.turn(along("look-right", "look-left"), along("look-up", "look-down"));
    const forward = along("forward", "back") || this.stick.forward;
    const right = along("right", "left") || this.stick.right;
    this.tried.walking ||= forward !== 0 || right !== 0;
    const sprint = held.has("sprint") || this.stick.sprint;
    return { forward, right, sprint, jump: held.has("jump"), crouch: held.has("crouch") };
  }

  lean(lean: Lean): void {
    this.listener.catchUp();
    this.stick = lean;
  }

  /** For a button on the screen. */
  hold(what: Held, down: boolean): void {
    this.listener.catchUp();
    if (!down) this.down.delete(what);
    else {
      this.down.set(what, what);
      this.tapped.add(what);
    }
  }

  get mayLock(): boolean {
    return this.mouse.mayLock;
  }

  lockPointer(): Promise<void> {
    return this.mouse.lock();
  }

  /** For a frame that is known to refuse the pointer, where asking would only log an error. */
  neverLock(): void {
    this.mouse.mayLock = false;
    this.reword();
  }

  /** After a change in whether the mouse takes the pointer. */
  reword(): void {
    if (schemeNow() !== "touch") setScheme(this.mouse.scheme);
  }

  private look(right: number, up: number): void {
    this.tried.looking = true;
    this.listener.look(right * preferences.lookSpeed, up * preferences.lookSpeed);
  }

  private turn(right: number, up: number): void {
    if (!right && !up) this.turnRadS = FIRST_TURN_RAD_S;
    else {
      this.look(right * this.turnRadS * STEP_S, (up * this.turnRadS * STEP_S) / 2);
      this.turnRadS = Math.min(FULL_TURN_RAD_S, this.turnRadS + TURN_RAD_S2 * STEP_S);
    }
  }

  private onKeyDown(event: KeyboardEvent): void {
    const target = event.target instanceof Element ? event.target : document.body;
    if (document.querySelector("dialog[open]")) return;
    if (target.matches(WIDGETS)) {
      if (event.key === "Escape" && !target.closest("[popover]")) this.leaveWidget();
      if (WIDGET_KEYS.test(event.code)) return;
    } else if (target.closest("input, select, textarea, [data-own-keys]")) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.code === TALK_KEY && !event.repeat) this.listener.talk(true);
    const [action, held] = [ACTIONS[event.code], HELD[event.code]];
    if (!action && !held) return;
    event.preventDefault();
    if (action === "carry" || held?.startsWith("look")) setScheme("keys");
    else if (schemeNow() === "touch") setScheme(this.mouse.scheme);
    this.listener.catchUp();
    if (held) this.down.set(event.code, held);
    if (event.repeat) return;
    if (held) this.tapped.add(held);
    if (action) this.listener.act(action);
  }

  private releaseAll(): void {
    this.listener.catchUp();
    this.down.clear();
    this.stick = UPRIGHT;
    this.listener.talk(false);
    this.mouse.release();
  }

  private leaveWidget(): void {
    const focused = document.activeElement;
    if (!(focused instanceof HTMLElement) || focused.closest("dialog")) return;
    if (focused === this.canvas || focused.matches(WIDGETS)) focused.blur();
  }
}
