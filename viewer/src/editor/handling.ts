/** Moving, turning and scaling the selection, by the gizmo or by keys. */

import { Group, MathUtils, Object3D, Quaternion, Vector3 } from "three";
import { TransformControls } from "three/addons/controls/TransformControls.js";
import { type Frame, keysOf, localOf, moved, place, stretched, turned } from "../world/frames";
import type { Thing } from "../world/replica";
import type { Point } from "./building";
import type { Editor } from "./editor";
import { Gesture } from "./gesture";
import { acrossCanvas } from "./picking";
import { pick } from "./specs";

export type Mode = "translate" | "rotate" | "scale";

const KEYS = { translate: "translation", rotate: "rotation", scale: "scale" };
const STEP = { metres: 0.1, radians: MathUtils.degToRad(15), share: 0.1 };
/** Of a step, for a nudge with snapping off. */
const FINE = 0.1;
const PIXELS_TO_DOUBLE = 120;
const MIDDLE_PIXELS = 18;
/** Of the gizmo's own rate, at which a ring would turn much faster than the pointer goes round. */
const TURN_RATE = 0.4;
/** A pause this long ends a run of nudges. */
const NUDGE_PAUSE_MS = 500;
/** The host's poses are drawn this much after they arrive. */
const CATCH_UP_MS = 200;

interface Work {
  gesture: Gesture;
  parent: Frame;
  /** In the parent, when the drag began or after the last nudge. */
  local: Frame;
  /** Null for nudges. */
  drag: { from: Point; frame: Frame } | null;
  nudgedMs: number;
}

export class Handling {
  readonly root = new Group();
  mode: Mode = "translate";
  snaps = true;
  /** What the gizmo moves. It is in the world's frame, and never scaled between drags. */
  private readonly handle = new Object3D();
  private readonly gizmo: TransformControls;
  private work: Work | null = null;
  /** It is drawn where it is going, ahead of the host's word. */
  private preview: { gesture: Gesture; untilMs: number } | null = null;

  constructor(private readonly editor: Editor) {
    this.gizmo = new TransformControls(editor.viewer.picture.stage.camera);
    // A ring that turns about every axis at once would take the clicks meant for the card.
    this.gizmo.showXYZE = false;
    this.gizmo.setColors("#f0403a", "#2fc24a", "#2f74f5", "#ffe066");
    this.root.add(this.handle, this.gizmo.getHelper());
  }

  get dragging(): boolean {
    return Boolean(this.work?.drag);
  }

  /** Where the gizmo's middle is in the window. Null while there is none. */
  get centre(): [number, number] | null {
    if (!this.gizmo.object || !this.target) return null;
    const { canvas, picture } = this.editor.viewer;
    const { x, y } = this.handle.position.clone().project(picture.stage.camera);
    return [((x + 1) * canvas.clientWidth) / 2, ((1 - y) * canvas.clientHeight) / 2];
  }

  /** The selection, if the present tool may change it. */
  private get target(): Thing | null {
    const thing = this.editor.editable;
    return thing && (this.mode !== "scale" || thing.card.node === null) ? thing : null;
  }

  tick(nowMs: number): void {
    const { work } = this;
    if (!work) return;
    const isOver = !work.drag && nowMs - work.nudgedMs > NUDGE_PAUSE_MS;
    if (isOver || work.gesture.id !== this.editor.selected) this.finish();
    else work.gesture.flush(nowMs);
  }

  frame(nowMs: number): void {
    if (this.preview && nowMs > this.preview.untilMs) this.preview = null;
    if (this.preview) this.drawAhead(this.preview.gesture);
    if (!this.dragging) this.follow();
  }

  /** Whether a handle is there. */
  hover(point: Point): boolean {
    this.gizmo.pointerHover(this.pointerAt(point, -1));
    // An axis that points at the camera would cover the handle that scales evenly.
    const [x = Infinity, y = 0] =
      this.mode === "scale" && !this.dragging ? (this.centre ?? []) : [];
    if (Math.hypot(point.x - x, point.y - y) < MIDDLE_PIXELS) this.gizmo.axis = "XYZ";
    return this.gizmo.axis !== null;
  }

  /** Whether that took hold of a handle. */
  press(point: Point): boolean {
    this.finish();
    this.follow();
    this.root.updateMatrixWorld();
    const thing = this.target;
    if (!thing || !this.hover(point)) return false;
    this.gizmo.pointerDown(this.pointerAt(point, 0));
    this.begin(thing, { from: point, frame: this.editor.layout.frameOf(thing) });
    return true;
  }

  drag(point: Point): void {
    const { work, gizmo, handle } = this;
    if (!work?.drag) return;
    const { parent, local, drag } = work;
    const rate = gizmo.mode === "rotate" && gizmo.axis !== "E" ? TURN_RATE : 1;
    const along = (axis: "x" | "y") => MathUtils.lerp(drag.from[axis], point[axis], rate);
    gizmo.pointerMove(this.pointerAt({ x: along("x"), y: along("y") }, -1));
    if (gizmo.mode === "translate") {
      this.show(work, moved(parent, local, handle.position.clone().sub(drag.frame.position)));
    } else if (gizmo.mode === "rotate") {
      const turn = handle.quaternion.clone().multiply(drag.frame.rotation.clone().invert());
      this.show(work, turned(parent, local, turn));
    } else {
      // The gizmo's own factor is a ratio of distances from its middle, where this handle is.
      const pixels = point.x - drag.from.x + drag.from.y - point.y;
      const even = 2 ** (pixels / PIXELS_TO_DOUBLE);
      const snapped = Math.max(1, Math.round(even / STEP.share)) * STEP.share;
      if (gizmo.axis === "XYZ") handle.scale.setScalar(this.snaps ? snapped : even);
      this.show(work, stretched(local, handle.scale));
    }
  }

  /** By steps to the right, up and away, along those of the world's axes that look most like it. */
  nudge([right, up, away]: [number, number, number]): void {
    const thing = this.target;
    if (!thing || this.dragging) return;
    const work = this.work ?? this.begin(thing, null);
    const { parent, local } = work;
    const quarter = Math.round(this.editor.viewer.world.player.yaw / (Math.PI / 2)) * (Math.PI / 2);
    const facing = new Quaternion().setFromAxisAngle(new Vector3(0, 1, 0), quarter);
    const steps = (x: number, y: number, z: number) =>
      new Vector3(x, y, z).applyQuaternion(facing).multiplyScalar(this.snaps ? 1 : FINE);
    if (this.mode === "translate") {
      work.local = moved(parent, local, steps(right, up, -away).multiplyScalar(STEP.metres));
    } else if (this.mode === "rotate") {
      const axis = steps(-away, right, up);
      const angle = axis.length() * STEP.radians;
      work.local = turned(
        parent,
        local,
        new Quaternion().setFromAxisAngle(axis.normalize(), angle),
      );
    } else {
      const factor = (1 + STEP.share) ** ((right + up + away) * (this.snaps ? 1 : FINE));
      work.local = stretched(local, new Vector3().setScalar(factor));
    }
    work.nudgedMs = performance.now();
    this.show(work, work.local);
  }

  finish(how: "finish" | "cancel" = "finish"): void {
    if (!this.work) return;
    const { gesture } = this.work;
    this.work = null;
    this.gizmo.pointerUp(null);
    this.editor.attempt(
      gesture[how]().finally(() => {
        if (this.preview?.gesture === gesture)
          this.preview.untilMs = performance.now() + CATCH_UP_MS;
      }),
    );
  }

  free(): void {
    this.root.removeFromParent();
    this.gizmo.getHelper().dispose();
  }

  private begin(thing: Thing, drag: Work["drag"]): Work {
    const { history, layout } = this.editor;
    const [parent, local] = [layout.parentOf(thing), layout.localOf(thing)];
    const falls = thing.form.dynamic && !thing.form.pinned;
    const held = falls ? pick(keysOf(local), ["translation", "rotation"]) : null;
    const gesture = new Gesture(history, thing.card.id, held);
    this.work = { gesture, parent, local, drag, nudgedMs: 0 };
    return this.work;
  }

  private show({ gesture }: Work, local: Frame): void {
    gesture.set(pick(keysOf(local), [KEYS[this.mode]]));
    gesture.flush(performance.now());
    this.preview = { gesture, untilMs: Infinity };
  }

  private follow(): void {
    const { gizmo, handle, snaps, target } = this;
    if (!target) {
      gizmo.detach();
      return;
    }
    const { position, rotation } = this.editor.layout.frameOf(target);
    handle.position.copy(position);
    handle.quaternion.copy(rotation);
    handle.scale.setScalar(1);
    gizmo.attach(handle).mode = this.mode;
    gizmo.translationSnap = snaps ? STEP.metres : null;
    gizmo.rotationSnap = snaps ? STEP.radians : null;
    gizmo.scaleSnap = snaps ? STEP.share : null;
  }

  /** Tracks are put back by the next frame's interpolation, so this changes only the picture. */
  private drawAhead({ id, changes }: Gesture): void {
    const { outline, layout, history, viewer } = this.editor;
    const { replica } = viewer.world;
    const [top, spec] = [replica.thing(id), history.outlet.specOf(id)];
    if (!top || !spec || spec.motion) return;
    const frames = new Map<unknown, Frame>();
    for (const { card } of outline.family(id)) {
      const frame =
        card.id === id
          ? place(layout.parentOf(top), localOf({ ...spec, ...changes }))
          : place(frames.get(card.spec.parent) as Frame, localOf(card.spec));
      frames.set(card.id, frame);
      const track = replica.thing(card.id)?.track;
      track?.position.copy(frame.position);
      track?.rotation.copy(frame.rotation);
    }
  }

  /** The gizmo's methods take this, whatever their declarations say. */
  private pointerAt(point: Point, button: number): PointerEvent {
    const { x, y } = acrossCanvas(this.editor.viewer.canvas, point);
    return { x, y, button } as PointerEvent;
  }
}
