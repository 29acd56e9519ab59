/** Any number would do. This one gives the demo's bots the colours of their names. */
const SEED = 135475;

/** The CSS colour that stands for an account, on its avatar and beside its name. */
export function tintOf(userId: string): string {
  let hash = SEED;
  for (const character of userId) {
    hash = Math.imul(hash ^ (character.codePointAt(0) ?? 0), 16777619);
  }
  return `hsl(${(hash >>> 8) % 360}, 62%, 58%)`;
}
