/** A figure for everyone who has been in view, kept until they leave the world. */

import type { Object3D, Quaternion, Vector3 } from "three";
import type { Media } from "../matrix/connection";
import type { Stance } from "../wire/messages";
import { loadAvatar } from "./avatars";
import { Figure } from "./figure";
import type { Stage } from "./stage";

export interface Appearance {
  visit: string;
  userId: string;
  avatarUrl: string | null;
  /** Null for someone who is not to be drawn. */
  pose: { position: Vector3; rotation: Quaternion } | null;
  stance: Stance;
  /** There is no ground underfoot. */
  airborne: boolean;
}

export class Crowd {
  /** By visit. */
  readonly figures = new Map<string, Figure>();

  constructor(
    private readonly matrix: Media,
    private readonly stage: Stage,
    private readonly template: Object3D,
  ) {}

  update(people: Appearance[], elapsedS: number): void {
    const present = new Set(people.map((person) => person.visit));
    for (const [visit, figure] of this.figures) {
      if (present.has(visit)) continue;
      figure.free();
      this.figures.delete(visit);
    }
    for (const { visit, userId, avatarUrl, pose } of people) {
      const figure = this.figures.get(visit) ?? (pose && this.add(visit, userId));
      if (!figure) continue;
      figure.wear(avatarUrl, (url, abort) => loadAvatar(url, abort, this.matrix, this.stage));
      // Someone who has just come into view did not run here.
      if (pose) figure.move(pose.position, pose.rotation, figure.root.visible ? elapsedS : 0);
      figure.root.visible = pose !== null;
    }
  }

  private add(visit: string, userId: string): Figure {
    const figure = new Figure(this.template, userId);
    figure.root.visible = false;
    this.figures.set(visit, figure);
    this.stage.scene.add(figure.root);
    return figure;
  }
}
