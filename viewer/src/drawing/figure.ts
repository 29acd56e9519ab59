/** One person as they are drawn: in their own avatar, or else in the default one. */

import { Color, Group, MathUtils, Mesh, type MeshStandardMaterial, type Vector3 } from "three";
import { tintOf } from "../tint";
import { CROUCH_HEIGHT_M } from "../world/walking/figures";
import { type Avatar, Body } from "./avatar/body";
import { Gait, type Sighting } from "./avatar/gait";
import { placeOf } from "./avatar/joint";
import type { StandIns } from "./avatar/stand-ins";
import type { Outfit } from "./avatar/wardrobe";

export type AvatarState = "default" | "loading" | "custom" | "failed";

/** Within this a figure is posed for every frame. */
const NEAR_M = 12;
/** Beyond, the time between poses grows by this much a metre. */
const POSE_S_PER_M = 0.003;
/** Time constants. A mouth opens with a syllable, and shuts a little after it. */
const [OPEN_S, SHUT_S] = [0.03, 0.07];

export class Figure {
  /** At the feet, facing -Z as on the wire. */
  readonly root = new Group();
  /** Whether a crowd leaves no room for their own avatar, so that the default one is drawn. */
  plain = false;
  /** Whether hair and cloth swing. */
  swings = true;
  /** A glTF model faces +Z. */
  private readonly turned = new Group().rotateY(Math.PI);
  private readonly gait = new Gait();
  private readonly standard: Body;
  private custom: Body | null = null;
  private shown: Body | null = null;
  private outfit: Outfit | null = null;
  private tint: MeshStandardMaterial | null = null;
  private readonly color: Color;
  /** Between a stand-in's poses. By chance, so that a crowd's do not all fall in one frame. */
  private readonly strideS = 0.025 + 0.03 * Math.random();
  private unfollowedS = 0;
  private unposedS = 0;
  private opening = 0;
  private reported: Outfit | null = null;

  constructor(standard: Avatar, userId: string) {
    this.standard = new Body(standard);
    this.standard.root.traverse((node) => {
      if (!(node instanceof Mesh) || node.material.name !== "tint") return;
      this.tint ??= node.material.clone();
      node.material = this.tint;
    });
    this.color = new Color(tintOf(userId));
    this.tint?.color.copy(this.color);
    this.turned.updateMatrix();
    this.turned.matrixAutoUpdate = false;
    this.root.add(this.turned);
  }

  get state(): AvatarState {
    if (this.custom) return "custom";
    if (!this.outfit) return "default";
    return this.outfit.problem === null ? "loading" : "failed";
  }

  /** Of drawing their own avatar. */
  get cost(): Body["cost"] | null {
    return this.custom?.cost ?? null;
  }

  /** How far above the feet the top of the head is. */
  get topM(): number {
    if (this.shown) return this.shown.topM;
    const { crouch, sit } = this.gait.motion;
    return MathUtils.lerp(this.standard.avatar.heightM, CROUCH_HEIGHT_M, Math.max(crouch, sit));
  }

  /** For the snapshot. Joints are in the figure's frame, as last drawn. */
  get report() {
    const { avatar, bones, mouth } = this.body;
    const { gazePitch, gazeTurn, speed } = this.gait.motion;
    const joints = Object.entries({
      head: bones?.head,
      left_hand: bones?.hands?.left,
      right_hand: bones?.hands?.right,
      left_foot: bones?.legs?.left[2],
      right_foot: bones?.legs?.right[2],
    });
    const within = (place: Vector3) => this.root.worldToLocal(place).toArray();
    return {
      humanoid: avatar.humanoid,
      height: avatar.heightM,
      problem: this.outfit?.problem ?? null,
      plain: this.body === this.standard,
      stand_in: this.root.visible && !this.shown,
      motion: this.gait.name,
      speed,
      gaze: { pitch: gazePitch, turn: gazeTurn },
      mouth: mouth.kind && { kind: mouth.kind, open: mouth.opening },
      joints: Object.fromEntries(
        joints.map(([key, at]) => [key, at && this.shown ? within(placeOf(at)) : null]),
      ),
    };
  }

  /** Why their avatar is not shown, once for each avatar. */
  takeProblem(): string | null {
    const { outfit } = this;
    if (!outfit?.problem || outfit === this.reported) return null;
    this.reported = outfit;
    return outfit.problem;
  }

  /** May be called again and again. */
  wear(outfit: Outfit | null): void {
    this.outfit = outfit;
    const avatar = outfit?.avatar;
    if ((avatar ?? undefined) === this.custom?.avatar) return;
    this.custom?.free();
    this.custom = avatar ? new Body(avatar) : null;
  }

  /** With no time elapsed, they have only just come into view. */
  move(sighting: Sighting, elapsedS: number, distanceM: number): void {
    const { body, gait } = this;
    this.follow(sighting, elapsedS && elapsedS + this.unfollowedS);
    this.unposedS += elapsedS;
    const isDue = this.unposedS >= (distanceM - NEAR_M) * POSE_S_PER_M;
    if (!isDue && body === this.shown && elapsedS > 0) return;
    if (body !== this.shown) this.turned.clear().add(body.root);
    this.shown = body;
    body.pose(gait.motion, this.swings && distanceM < NEAR_M ? elapsedS : 0);
    this.unposedS = 0;
  }

  /** As `move`, with no body of their own. With no `standIns`, they are in nobody's sight. */
  standIn(sighting: Sighting, elapsedS: number, standIns: StandIns | null): void {
    this.unfollowedS += elapsedS;
    if (elapsedS === 0 || this.unfollowedS >= this.strideS)
      this.follow(sighting, elapsedS && this.unfollowedS);
    else this.root.position.copy(sighting.position);
    if (this.shown) this.turned.clear();
    this.shown = null;
    this.root.updateMatrix();
    standIns?.add(this.root.matrix, this.gait.motion, this.color);
  }

  /** `loudness` is from 0 to 1. */
  speak(loudness: number, elapsedS: number): void {
    const lagS = loudness > this.opening ? OPEN_S : SHUT_S;
    const eased = loudness + (this.opening - loudness) * Math.exp(-elapsedS / lagS);
    this.opening = eased > 0.01 ? Math.min(1, eased) : 0;
    this.body.mouth.open(this.opening);
  }

  free(): void {
    this.wear(null);
    this.standard.free();
    this.tint?.dispose();
    this.root.removeFromParent();
  }

  private follow(sighting: Sighting, elapsedS: number): void {
    const { gait, root } = this;
    this.unfollowedS = 0;
    gait.follow(sighting, elapsedS, this.body.legs);
    root.position.copy(sighting.position);
    if (sighting.seat) root.quaternion.copy(sighting.seat.rotation);
    else root.rotation.set(0, gait.heading, 0);
  }

  private get body(): Body {
    return (!this.plain && this.custom) || this.standard;
  }
}
