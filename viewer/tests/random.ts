import { MathUtils } from "three";

/** Numbers from 0 up to 1, the same for the same seed. */
export function seeded(seed: number): () => number {
  MathUtils.seededRandom(seed);
  return () => MathUtils.seededRandom();
}
