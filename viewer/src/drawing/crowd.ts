/** A figure for everyone who has been in view, kept until they leave the world. */

import {
  CapsuleGeometry,
  Mesh,
  MeshStandardMaterial,
  type Object3D,
  type Quaternion,
  type Vector3,
} from "three";
import type { MatrixConnection } from "../matrix/connection";
import { HEIGHT_M } from "../world/walker";
import { Figure } from "./figure";
import { parseModel } from "./models";
import type { Stage } from "./stage";

const MAX_AVATAR_BYTES = 64 * 2 ** 20;

export interface Appearance {
  visit: string;
  userId: string;
  avatarUrl: string | null;
  /** Null for someone who is not to be drawn. */
  pose: { position: Vector3; rotation: Quaternion } | null;
}

export class Crowd {
  /** By visit. */
  readonly figures = new Map<string, Figure>();

  constructor(
    private readonly matrix: MatrixConnection,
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
      figure.wear(avatarUrl, this.loadAvatar);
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

  private readonly loadAvatar = async (url: string, abort: AbortSignal): Promise<Object3D> => {
    const bytes = await this.matrix.download(url, { maxBytes: MAX_AVATAR_BYTES, abort });
    const { root } = await parseModel(bytes);
    await this.stage.compile(root);
    return root;
  };
}

/** A plain capsule stands in if the file cannot be had. */
export async function loadDefaultAvatar(): Promise<Object3D> {
  try {
    const response = await fetch("default-avatar.glb");
    return (await parseModel(await response.arrayBuffer())).root;
  } catch {
    const capsule = new CapsuleGeometry(0.3, HEIGHT_M - 0.6).translate(0, HEIGHT_M / 2, 0);
    return new Mesh(capsule, new MeshStandardMaterial({ name: "tint" }));
  }
}
