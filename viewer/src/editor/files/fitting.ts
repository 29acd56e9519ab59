/** How large a new model or picture is, and how it stands at the spot that was aimed at. */

import { type Box3, Quaternion, Vector3 } from "three";
import type { Json } from "../../wire/json";
import { keysOf, rounded, WORLD } from "../../world/frames";

/** A model whose longest side is within these is taken to be in metres. */
const TRUE_SIZES_M = [0.1, 12] as const;
const MODEL_M = 2;
const PICTURE_M = 1.6;
const CLEARANCE_M = 0.03;
const GAP_M = 0.25;
const UP = new Vector3(0, 1, 0);

/** A card that has no place yet. */
export interface Fitted {
  keys: Json;
  /** Of the box that holds it. */
  size: Vector3;
  /** Whether its origin is under it, and not in its middle. */
  stands: boolean;
}

export interface Spot {
  point: Vector3;
  /** Of the surface there. */
  normal: Vector3;
  /** Level, towards whoever aimed. */
  back: Vector3;
}

export function fitModel(bounds: Box3): Fitted {
  const size = bounds.getSize(new Vector3());
  const longest = Math.max(...size);
  const isTrue = longest === 0 || (longest >= TRUE_SIZES_M[0] && longest <= TRUE_SIZES_M[1]);
  const dataScale = isTrue ? 1 : Number((MODEL_M / longest).toPrecision(4));
  const foot = bounds.getCenter(new Vector3()).setY(bounds.min.y).multiplyScalar(-dataScale);
  const dataTranslation = foot.toArray().map((metres) => rounded(metres, 4));
  return {
    keys: { type: "3d", body: "static", dataScale, dataTranslation },
    size: size.multiplyScalar(dataScale),
    stands: true,
  };
}

/** `aspect` is width over height. */
export function fitPicture(aspect: number): Fitted {
  const [width = 1, height = 1] = [Math.min(1, aspect), Math.min(1, 1 / aspect)].map((share) =>
    Math.max(0.001, rounded(share * PICTURE_M, 4)),
  );
  return {
    keys: { type: "2d", scale: [width, height, 1] },
    size: new Vector3(width, height, 0),
    stands: false,
  };
}

/** The first goes at the spot, and the others to its right and left in turn. */
export class Row {
  /** How far it reaches to the right, and to the left. */
  private readonly reachM: [number, number] = [0, 0];
  private count = 0;

  constructor(private readonly spot: Spot) {}

  /** Upright: with its back to a wall, on a floor, or under a ceiling. */
  place({ size, stands }: Fitted): Json {
    const { point, normal, back } = this.spot;
    const onWall = Math.abs(normal.y) < 0.5;
    const facing = onWall ? normal.clone().setY(0).normalize() : back;
    const position = point.clone().addScaledVector(UP.clone().cross(facing), this.next(size.x));
    if (onWall) position.addScaledVector(facing, size.z / 2 + CLEARANCE_M);
    else position.y += Math.sign(normal.y) * (size.y / 2 + (stands ? 0 : CLEARANCE_M));
    if (stands) position.y -= size.y / 2;
    const rotation = new Quaternion().setFromAxisAngle(UP, Math.atan2(facing.x, facing.z));
    const keys = keysOf({ ...WORLD, position, rotation });
    return { translation: keys.translation, rotation: keys.rotation };
  }

  private next(widthM: number): number {
    if (this.count++ === 0) {
      this.reachM.fill(widthM / 2);
      return 0;
    }
    const side = this.count % 2 ? 1 : 0;
    this.reachM[side] += GAP_M + widthM;
    return (side ? -1 : 1) * (this.reachM[side] - widthM / 2);
  }
}
