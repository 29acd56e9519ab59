/** What cards with a `camera` key see: live viewfinders on the nearest, and photos. */

import {
  CanvasTexture,
  Group,
  LinearFilter,
  MathUtils,
  Mesh,
  MeshBasicMaterial,
  PerspectiveCamera,
  PlaneGeometry,
  SRGBColorSpace,
  Vector3,
} from "three";
import { SHAPES } from "../world/form";
import type { Hand } from "../world/hand";
import type { Thing } from "../world/replica";
import type { Stage } from "./stage";

const PHOTO = { width: 1440, height: 1080 };
const VIEWFINDER = { width: 256, height: 192 };
const ASPECT = PHOTO.width / PHOTO.height;
const FIELD_DEGREES = 55;
const MAX_VIEWFINDERS = 2;
const VIEWFINDER_REACH_M = 10;
/** Viewfinders take turns, so all of them together cost one small picture this often. */
const REFRESH_MS = 125;
/** In front of the card's -Z face, which leaves room for a lens made of parts. */
const LENS_AHEAD_M = 0.12;
const SCREEN = new PlaneGeometry(1, 1 / ASPECT);
const CASING = new MeshBasicMaterial({ color: "#1b1e24" });

interface Studio extends Pick<Stage, "scene" | "camera"> {
  capture(camera: PerspectiveCamera, onto: HTMLCanvasElement): boolean;
}

type Places = Pick<Hand, "drawnPosition">;

/** One screen on the card's back, and one that swings out at its side for self-portraits. */
class Viewfinder {
  readonly root = new Group();
  readonly canvas = Object.assign(document.createElement("canvas"), VIEWFINDER);
  readonly texture = new CanvasTexture(this.canvas);
  thing: Thing | null = null;
  drawnMs = -Infinity;
  private readonly back: Mesh;
  private readonly side = new Group();

  constructor() {
    Object.assign(this.texture, {
      colorSpace: SRGBColorSpace,
      generateMipmaps: false,
      minFilter: LinearFilter,
    });
    const material = new MeshBasicMaterial({ map: this.texture, toneMapped: false, fog: false });
    this.back = new Mesh(SCREEN, material);
    // As in a mirror, or people would step the wrong way to get into the picture.
    const front = new Mesh(SCREEN, material).translateX(-1.14).translateZ(-0.03).rotateY(Math.PI);
    front.scale.x = -1;
    const casing = new Mesh(SHAPES.box, CASING).translateX(-1.14);
    casing.scale.set(1.1, 1 / ASPECT + 0.1, 0.05);
    this.root.add(this.back, this.side.add(front, casing));
  }

  place(hand: Places, seenFrom: Vector3): void {
    const { thing, root } = this;
    root.visible = thing !== null && this.drawnMs > -Infinity;
    if (!thing) return;
    const { scale } = thing.form;
    const widthM = MathUtils.clamp(0.87 * Math.min(scale.x, 1.04 * ASPECT * scale.y), 0.1, 4);
    root.position.copy(hand.drawnPosition(thing));
    root.quaternion.copy(thing.track.rotation);
    root.scale.setScalar(widthM);
    this.back.position.z = (scale.z / 2 + 0.004) / widthM;
    // From behind it would only block the view.
    const lensward = new Vector3(0, 0, -1).applyQuaternion(root.quaternion);
    this.side.visible = seenFrom.clone().sub(root.position).dot(lensward) > 0;
  }
}

export class Lenses {
  private readonly camera = new PerspectiveCamera(FIELD_DEGREES, ASPECT, 0.05);
  private readonly viewfinders: Viewfinder[] = [];
  private order: { thing: Thing; deliver(photo: HTMLCanvasElement): void } | null = null;
  private refreshedMs = -Infinity;

  constructor(private readonly stage: Studio) {}

  /** The IDs of the cards whose viewfinders are on. */
  get live(): string[] {
    return this.viewfinders.flatMap(({ thing, root }) => (root.visible && thing?.card.id) || []);
  }

  /** The next frame takes it. It replaces an order that still waits, as does `cancel`. */
  photograph(thing: Thing, deliver: (photo: HTMLCanvasElement) => void): void {
    this.order = { thing, deliver };
  }

  cancel(): void {
    this.order = null;
  }

  /** Whether `update` may look through a lens, so that all it could see must be in the scene. */
  isDue(nowMs: number): boolean {
    const inUse = this.viewfinders.some(({ thing }) => thing !== null);
    return this.order !== null || (inUse && nowMs - this.refreshedMs >= REFRESH_MS);
  }

  /** Once the scene is as it will be drawn, and before it is. */
  update(things: Iterable<Thing>, hand: Places, nowMs: number): void {
    const { order, viewfinders } = this;
    const isDue = this.isDue(nowMs);
    this.choose(things);
    // No screen is in any picture, so none shows itself.
    for (const { root } of viewfinders) root.visible = false;
    const [stalest] = viewfinders
      .filter(({ thing }) => thing)
      .sort((one, other) => one.drawnMs - other.drawnMs || 0);
    if (order) {
      this.order = null;
      const photo = Object.assign(document.createElement("canvas"), PHOTO);
      if (this.look(order.thing, hand, photo)) order.deliver(photo);
    } else if (isDue && stalest?.thing && this.look(stalest.thing, hand, stalest.canvas)) {
      stalest.texture.needsUpdate = true;
      stalest.drawnMs = this.refreshedMs = nowMs;
    }
    for (const viewfinder of viewfinders) viewfinder.place(hand, this.stage.camera.position);
  }

  private choose(things: Iterable<Thing>): void {
    const { viewfinders, stage } = this;
    const distance = ({ track }: Thing) => track.position.distanceTo(stage.camera.position);
    const near: Thing[] = [];
    for (const thing of things) {
      const { camera, hidden } = thing.form;
      if (camera && !hidden && distance(thing) < VIEWFINDER_REACH_M) near.push(thing);
    }
    const chosen = near.sort((a, b) => distance(a) - distance(b)).slice(0, MAX_VIEWFINDERS);
    for (const each of viewfinders) {
      if (each.thing && !chosen.includes(each.thing)) each.thing = null;
    }
    for (const thing of chosen) {
      if (viewfinders.some((each) => each.thing === thing)) continue;
      const free = viewfinders.find((each) => !each.thing) ?? this.add();
      Object.assign(free, { thing, drawnMs: -Infinity });
    }
  }

  private add(): Viewfinder {
    const viewfinder = new Viewfinder();
    this.viewfinders.push(viewfinder);
    this.stage.scene.add(viewfinder.root);
    return viewfinder;
  }

  private look(thing: Thing, hand: Places, onto: HTMLCanvasElement): boolean {
    const { camera, stage } = this;
    camera.position.copy(hand.drawnPosition(thing));
    camera.quaternion.copy(thing.track.rotation);
    camera.translateZ(-(thing.form.scale.z / 2 + LENS_AHEAD_M));
    camera.far = stage.camera.far;
    camera.updateProjectionMatrix();
    return stage.capture(camera, onto);
  }
}
