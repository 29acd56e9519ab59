/** A figure for everyone who has been in view, kept until they leave the world. */

import type { Object3D } from "three";
import { clone } from "three/addons/utils/SkeletonUtils.js";
import type { Media } from "../matrix/connection";
import type { Stance } from "../wire/messages";
import { type Avatar, Body } from "./avatar/body";
import type { Placing } from "./avatar/gait";
import { STILL } from "./avatar/motions";
import { Wardrobe } from "./avatar/wardrobe";
import { avatarOf, type LoadedAvatar, readAvatar } from "./avatars";
import { Figure } from "./figure";
import type { Stage } from "./stage";

/** For people's own avatars in one frame. The farthest past it are drawn as the default one. */
export const CROWD_BUDGET = { triangles: 2_000_000, meshes: 1500 };
/** Only this many, the nearest, have hair that swings. */
const MAX_SWINGING = 8;
/** Someone must come this much nearer to take another's share, or the two would flicker. */
const INCUMBENCY_M = 2;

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
  private readonly wardrobe: Wardrobe;
  private readonly standard: Avatar;

  constructor(
    matrix: Media,
    private readonly stage: Pick<Stage, "scene" | "camera" | "compile" | "rehearse">,
    template: Object3D,
  ) {
    this.wardrobe = new Wardrobe(matrix, (bytes) => this.prepare(bytes));
    this.standard = avatarOf(clone(template));
  }

  update(people: Appearance[], elapsedS: number): void {
    const present = new Set(people.map((person) => person.visit));
    for (const [visit, figure] of this.figures) {
      if (present.has(visit)) continue;
      figure.free();
      this.figures.delete(visit);
    }
    const left = { ...CROWD_BUDGET, swinging: MAX_SWINGING };
    for (const { person, figure, distanceM } of this.nearestFirst(people)) {
      const { avatarUrl, pose, stance, airborne, seat } = person;
      figure.wear(avatarUrl === null ? null : this.wardrobe.outfit(avatarUrl));
      if (pose) {
        left.triangles -= figure.cost?.triangles ?? 0;
        left.meshes -= figure.cost?.meshes ?? 0;
        figure.plain = left.triangles < 0 || left.meshes < 0;
        figure.swings = left.swinging-- > 0;
        const { position, rotation } = pose;
        const sighting = {
          position,
          rotation,
          stance,
          airborne,
          platform: seat ?? person.platform,
        };
        // Someone who has just come into view did not run here.
        figure.move(sighting, figure.root.visible ? elapsedS : 0, distanceM);
        if (seat) figure.root.quaternion.copy(seat.rotation);
        figure.speak(person.loudness ?? 0, elapsedS);
      }
      figure.root.visible = pose !== null;
    }
    this.wardrobe.keep(new Set(people.map((person) => person.avatarUrl)), elapsedS);
  }

  private nearestFirst(people: Appearance[]) {
    const seen = people.flatMap((person) => {
      const { visit, userId, pose } = person;
      const figure = this.figures.get(visit) ?? (pose && this.add(visit, userId));
      if (!figure) return [];
      const distanceM = this.stage.camera.position.distanceTo((pose ?? figure.root).position);
      return { person, figure, distanceM, rank: distanceM + (figure.plain ? INCUMBENCY_M : 0) };
    });
    return seen.sort((a, b) => a.rank - b.rank);
  }

  private add(visit: string, userId: string): Figure {
    const figure = new Figure(this.standard, userId);
    figure.root.visible = false;
    this.figures.set(visit, figure);
    this.stage.scene.add(figure.root);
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
