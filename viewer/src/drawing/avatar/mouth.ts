/** What moves on one body as its wearer speaks. */

import { MathUtils, Mesh, type Object3D } from "three";
import { numberOr } from "../marks";
import { about, Joint, X } from "./joint";
import { hubsComponent, lipsIn } from "./lips";

const { clamp, lerp } = MathUtils;

const JAW_RADIANS = 0.22;
/** The least and the most that a file may have a node scaled by. */
const SCALES = [0.1, 2] as const;

type Part = (share: number) => void;

export class Mouth {
  /** The best that the avatar has. */
  readonly kind: "morph" | "scale" | "jaw" | null;
  private readonly parts: Part[];
  private share: number | null = null;

  /** The body must be at rest on the origin. */
  constructor(nodes: Object3D[], jaw: Object3D | null) {
    const kinds = [
      ["morph", nodes.flatMap(morphsOf)],
      ["scale", nodes.flatMap(swellOf)],
      ["jaw", jaw ? [hingeOf(jaw)] : []],
    ] as const;
    [this.kind, this.parts] = kinds.find(([, parts]) => parts.length > 0) ?? [null, []];
  }

  /** From 0, shut, to 1. */
  get opening(): number {
    return this.share ?? 0;
  }

  open(share: number): void {
    if (share === this.share) return;
    this.share = share;
    for (const part of this.parts) part(share);
  }
}

function morphsOf(node: Object3D): Part[] {
  const weights = node instanceof Mesh && node.morphTargetInfluences;
  if (!weights) return [];
  return lipsIn(node.userData)
    .filter(({ index }) => index in weights)
    .map(({ index, closed, open }) => (share) => {
      weights[index] = lerp(closed, open, share);
    });
}

function swellOf(node: Object3D): Part[] {
  const feedback = hubsComponent(node.userData.gltfExtensions, "scale-audio-feedback");
  if (!feedback) return [];
  const least = clamp(numberOr(feedback.minScale, 1), ...SCALES);
  const most = clamp(numberOr(feedback.maxScale, 1.5), ...SCALES);
  const rest = node.scale.clone();
  const swell: Part = (share) => {
    node.scale.copy(rest).multiplyScalar(lerp(least, most, share));
    node.updateMatrix();
  };
  return [swell];
}

function hingeOf(jaw: Object3D): Part {
  const joint = new Joint(jaw, null);
  return (share) => joint.turn(about(X, share * JAW_RADIANS));
}
