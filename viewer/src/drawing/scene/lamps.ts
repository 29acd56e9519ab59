/**
 * A few real lights that stand in for a scene's many: those that matter most where the player is.
 * Every light costs every pixel, and a change in their number recompiles every shader.
 */

import { DirectionalLight, Group, PointLight, SpotLight, Vector3 } from "three";

export type Lamp = DirectionalLight | PointLight | SpotLight;

const KINDS = [
  { Kind: PointLight, most: 8 },
  { Kind: SpotLight, most: 4 },
  { Kind: DirectionalLight, most: 2 },
];
const MAX_LAMPS = 4096;

export class Lamps {
  readonly root = new Group();
  private readonly kinds: { lamps: Lamp[]; standIns: Lamp[] }[];

  constructor(readonly all: Lamp[]) {
    this.kinds = KINDS.map(({ Kind, most }) => {
      const lamps = all.slice(0, MAX_LAMPS).filter((lamp) => lamp instanceof Kind);
      const standIns = lamps.slice(0, most).map(() => new Kind());
      for (const standIn of standIns) this.root.add(standIn);
      return { lamps, standIns };
    });
  }

  get lit(): number {
    return this.root.children.length;
  }

  follow(centre: Vector3): void {
    for (const { lamps, standIns } of this.kinds) {
      const chosen = lamps.length > standIns.length ? strongestFirst(lamps, centre) : lamps;
      for (const [at, standIn] of standIns.entries()) imitate(standIn, chosen[at] ?? standIn);
    }
  }
}

function strongestFirst(lamps: Lamp[], centre: Vector3): Lamp[] {
  const position = new Vector3();
  const strength = (lamp: Lamp) => {
    if (lamp instanceof DirectionalLight) return lamp.intensity;
    const squared = position.setFromMatrixPosition(lamp.matrixWorld).distanceToSquared(centre);
    return lamp.intensity / (1 + squared);
  };
  return lamps
    .map((lamp) => ({ lamp, strength: strength(lamp) }))
    .sort((a, b) => b.strength - a.strength)
    .map(({ lamp }) => lamp);
}

function imitate(standIn: Lamp, lamp: Lamp): void {
  lamp.getWorldPosition(standIn.position);
  for (const key of ["color", "intensity", "distance", "decay", "angle", "penumbra", "target"]) {
    if (key in lamp) Reflect.set(standIn, key, Reflect.get(lamp, key));
  }
}
