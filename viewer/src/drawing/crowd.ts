/** A figure for everyone who has been in view, kept until they leave the world. */

import { Frustum, Matrix4, type Object3D, Sphere } from "three";
import { clone } from "three/addons/utils/SkeletonUtils.js";
import type { Media } from "../matrix/connection";
import type { Stance } from "../wire/messages";
import { type Avatar, Body } from "./avatar/body";
import type { Placing } from "./avatar/gait";
import { STILL } from "./avatar/motions";
import { StandIns } from "./avatar/stand-ins";
import { Wardrobe } from "./avatar/wardrobe";
import { avatarOf, type LoadedAvatar, readAvatar } from "./avatars";
import { Figure } from "./figure";
import { BODIES, Headroom } from "./headroom";
import type { Stage } from "./stage";

/** For people's own avatars in one frame. The farthest past it are drawn as the default one. */
export const CROWD_BUDGET = { triangles: 2_000_000, meshes: 1500 };
/** Someone this far outside the view may still cast a shadow into it. */
const SHADOW_M = 3;
/** Those out of sight count as so many times as far off, and are posed as if this far at least. */
const UNSEEN = { times: 3, leastM: 60 };
/** Only this many, the nearest, have hair that swings. */
const MAX_SWINGING = 8;
/** Someone must come this much nearer to take another's share, or the two would flicker. */
const INCUMBENCY_M = 2;

const [view, matrix, around] = [new Frustum(), new Matrix4(), new Sphere()];

export interface Appearance {
  visit: string;
  userId: string;
  avatarUrl: string | null;
  /** Null for someone who is not to be drawn. */
  pose: Placing | null;
  stance: Stance;
  /** There is no ground underfoot. */
  airborne: boolean;
  /** The card underfoot, whose moves are no steps of theirs. */
  platform?: Placing | null;
  /** The card that they sit on, with which they tilt. */
  seat?: Placing | null;
  /** Of their voice, from 0 to 1. */
  loudness?: number;
}

export class Crowd {
  /** By visit. */
  readonly figures = new Map<string, Figure>();
  /** In a crowd only the nearest have a skeleton, and the rest are stand-ins. */
  readonly headroom = new Headroom();
  /** Whether the last frame had stand-ins. */
  isDense = false;
  private readonly wardrobe: Wardrobe;
  private readonly standard: Avatar;
  /** Made for the first crowd that needs them. Until they are ready, everyone has a body. */
  private standIns: StandIns | "wanted" | null = null;

  constructor(
    matrix: Media,
    private readonly stage: Pick<Stage, "scene" | "camera" | "compile" | "rehearse">,
    template: Object3D,
  ) {
    this.wardrobe = new Wardrobe(matrix, (bytes) => this.prepare(bytes));
    this.standard = avatarOf(clone(template));
  }

  /** With `allSeen`, a card's camera is about to look, in any direction. */
  update(people: Appearance[], elapsedS: number, allSeen = false): void {
    const present = new Set(people.map((person) => person.visit));
    for (const [visit, figure] of this.figures) {
      if (present.has(visit)) continue;
      figure.free();
      this.figures.delete(visit);
    }
    const left = { ...CROWD_BUDGET, swinging: MAX_SWINGING };
    let bodies = 0;
    const made = this.standIns instanceof StandIns ? this.standIns : null;
    const standIns = people.length > BODIES.usual ? made : null;
    this.isDense = standIns !== null;
    made?.begin();
    for (const { person, figure, distanceM, isSeen } of this.nearestFirst(people)) {
      const { avatarUrl, pose, stance, airborne, seat } = person;
      figure.wear(avatarUrl === null ? null : this.wardrobe.outfit(avatarUrl));
      if (pose) {
        // A stand-in looks much like the default avatar, so only the nearest need that one's body.
        const most = figure.cost ? this.headroom.bodies : BODIES.least;
        const isFar = standIns !== null && bodies >= most;
        if (!isFar) bodies++;
        left.triangles -= figure.cost?.triangles ?? 0;
        left.meshes -= figure.cost?.meshes ?? 0;
        figure.plain = isFar || left.triangles < 0 || left.meshes < 0;
        figure.swings = isSeen && left.swinging-- > 0;
        const { position, rotation } = pose;
        const platform = seat ?? person.platform;
        const sighting = { position, rotation, stance, airborne, platform, seat };
        // Someone who has just come into view did not run here.
        const movedS = figure.root.visible ? elapsedS : 0;
        const shows = isSeen || allSeen;
        // The renderer would visit a stand-in's empty root three times a frame.
        if (isFar) figure.root.removeFromParent();
        else if (!figure.root.parent) this.stage.scene.add(figure.root);
        if (isFar) figure.standIn(sighting, movedS, shows ? standIns : null);
        else figure.move(sighting, movedS, shows ? distanceM : Math.max(distanceM, UNSEEN.leastM));
        figure.speak(person.loudness ?? 0, elapsedS);
      }
      figure.root.visible = pose !== null;
    }
    made?.end();
    if (bodies > BODIES.usual && !this.standIns) this.makeStandIns();
    this.wardrobe.keep(new Set(people.map((person) => person.avatarUrl)), elapsedS);
  }

  private nearestFirst(people: Appearance[]) {
    const { position, projectionMatrix, matrixWorldInverse } = this.stage.camera;
    view.setFromProjectionMatrix(matrix.multiplyMatrices(projectionMatrix, matrixWorldInverse));
    const ranked = [];
    for (const person of people) {
      const { visit, userId, pose } = person;
      const figure = this.figures.get(visit) ?? (pose && this.add(visit, userId));
      if (!figure) continue;
      const feet = (pose ?? figure.root).position;
      const distanceM = position.distanceTo(feet);
      const isSeen = view.intersectsSphere(around.set(feet, SHADOW_M));
      const rank = distanceM * (isSeen ? 1 : UNSEEN.times) + (figure.plain ? INCUMBENCY_M : 0);
      ranked.push({ person, figure, distanceM, isSeen, rank });
    }
    return ranked.sort((a, b) => a.rank - b.rank);
  }

  private async makeStandIns(): Promise<void> {
    this.standIns = "wanted";
    const standIns = await StandIns.of(this.standard);
    await this.stage.compile(standIns.root);
    this.stage.scene.add(standIns.root);
    this.standIns = standIns;
  }

  private add(visit: string, userId: string): Figure {
    const figure = new Figure(this.standard, userId);
    figure.root.visible = false;
    this.figures.set(visit, figure);
    return figure;
  }

  /** Tries the avatar on, so that whatever is wrong with it goes wrong here and not in a frame. */
  private async prepare(bytes: ArrayBuffer): Promise<LoadedAvatar> {
    const avatar = await readAvatar(bytes);
    let body: Body | undefined;
    try {
      body = new Body(avatar);
      body.pose(STILL, 1 / 60);
      await this.stage.compile(body.root);
      this.stage.rehearse(body.root);
      return avatar;
    } catch (error) {
      avatar.free();
      throw error;
    } finally {
      body?.free();
    }
  }
}
