/** The pointer and the keys, while the editor is open. */

import { byId } from "../ui/dom";
import { isTyping, type Point } from "./building";
import type { Editor } from "./editor";
import type { Mode } from "./handling";
import { thingAt } from "./picking";

/** A press that moves further is a drag. */
const CLICK_PIXELS = 6;
const RADIANS_PER_PIXEL = { mouse: 0.0025, touch: 0.005 };
const LONG_NUDGE = 5;
const MODES: Record<string, Mode> = { Digit1: "translate", Digit2: "rotate", Digit3: "scale" };
/** Right, up and away. */
const NUDGES: Record<string, [number, number, number]> = {
  ArrowLeft: [-1, 0, 0],
  ArrowRight: [1, 0, 0],
  ArrowUp: [0, 0, 1],
  ArrowDown: [0, 0, -1],
  PageUp: [0, 1, 0],
  PageDown: [0, -1, 0],
};

interface Press {
  pointerId: number;
  from: Point;
  last: Point;
  onGizmo: boolean;
  moved: boolean;
}

/** Until `signal` aborts. */
export function listen(editor: Editor, signal: AbortSignal): void {
  const { canvas } = editor.viewer;
  const pointer = new PointerInput(editor);
  canvas.addEventListener("pointerdown", (event) => pointer.down(event), { signal });
  canvas.addEventListener("pointermove", (event) => pointer.move(event), { signal });
  canvas.addEventListener("pointerup", (event) => pointer.up(event), { signal });
  canvas.addEventListener("pointercancel", (event) => pointer.up(event), { signal });
  // Ahead of the world's own keys, some of which mean something else here.
  window.addEventListener("keydown", (event) => onKey(editor, event), { signal, capture: true });
  document.addEventListener("pointerlockchange", () => document.exitPointerLock(), { signal });
  signal.addEventListener("abort", () => canvas.style.removeProperty("cursor"));
}

class PointerInput {
  private press: Press | null = null;

  constructor(private readonly editor: Editor) {}

  down(event: PointerEvent): void {
    if (this.press || event.button !== 0) return;
    const { handling, viewer } = this.editor;
    // A field sends what was typed in it, while its card is still the selection.
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    viewer.canvas.setPointerCapture(event.pointerId);
    const from = pointOf(event);
    const onGizmo = handling.press(from);
    this.press = { pointerId: event.pointerId, from, last: from, onGizmo, moved: false };
  }

  move(event: PointerEvent): void {
    const { handling, viewer } = this.editor;
    const { press } = this;
    const point = pointOf(event);
    if (!press) viewer.canvas.style.cursor = handling.hover(point) ? "grab" : "";
    if (press?.pointerId !== event.pointerId) return;
    press.moved ||= Math.hypot(point.x - press.from.x, point.y - press.from.y) > CLICK_PIXELS;
    if (!press.moved) return;
    const rate = RADIANS_PER_PIXEL[event.pointerType === "touch" ? "touch" : "mouse"];
    if (press.onGizmo) handling.drag(point);
    else viewer.world.player.look((point.x - press.last.x) * rate, (press.last.y - point.y) * rate);
    press.last = point;
  }

  up(event: PointerEvent): void {
    const { editor, press } = this;
    if (press?.pointerId !== event.pointerId) return;
    this.press = null;
    editor.handling.finish();
    if (press.moved || event.type !== "pointerup") return;
    const thing = thingAt(editor.viewer, press.from, editor.marks.marked, editor.thing);
    if (!thing && press.onGizmo) return;
    editor.select(thing?.card.id ?? null);
    if (thing && editor.tab === "add") editor.show("card");
  }
}

function onKey(editor: Editor, event: KeyboardEvent): void {
  if (isTyping(event) || event.altKey) return;
  const act = event.ctrlKey || event.metaKey ? chordOf(editor, event) : keyOf(editor, event);
  if (!act) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat || event.code in NUDGES) act();
}

/** By the letter, as in other programs, or by its place on a keyboard with no Latin ones. */
function chordOf(editor: Editor, { key, code, shiftKey }: KeyboardEvent): (() => void) | null {
  const letter = (/^[ -~]$/.test(key) ? key : code.replace("Key", "")).toLowerCase();
  if (letter === "z") return () => editor.step(shiftKey ? "redo" : "undo");
  if (letter === "y") return () => editor.step("redo");
  return letter === "d" ? () => editor.duplicate() : null;
}

function keyOf(editor: Editor, { code, shiftKey, target }: KeyboardEvent): (() => void) | null {
  const { handling } = editor;
  const [mode, nudge] = [MODES[code], NUDGES[code]];
  const inList = target instanceof Element && target.closest("[role=tree], [type=range]");
  if (mode) return () => editor.setMode(mode);
  if (nudge && editor.editable && !inList) {
    const steps = nudge.map((each) => each * (shiftKey ? LONG_NUDGE : 1)) as typeof nudge;
    return () => handling.nudge(steps);
  }
  if (["Delete", "Backspace", "KeyX"].includes(code)) return () => editor.delete();
  if (code === "KeyB") return () => editor.show("add");
  if (code === "KeyR" && editor.thing?.form.hasBehaviors && !hasOffer()) return () => editor.use();
  if (code !== "Escape" || document.querySelector(":popover-open")) return null;
  if (handling.dragging) return () => handling.finish("cancel");
  return editor.selected ? () => editor.select(null) : () => editor.close();
}

function pointOf({ clientX, clientY }: PointerEvent): Point {
  return { x: clientX, y: clientY };
}

/** The page says that R does something else, such as getting up or going through a portal. */
function hasOffer(): boolean {
  return byId("offer-words").textContent !== "";
}
