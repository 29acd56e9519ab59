/** The CSS colour that stands for an account, on its avatar and beside its name. */
export function tintOf(userId: string): string {
  let hash = 2166136261;
  for (const character of userId) {
    hash = Math.imul(hash ^ (character.codePointAt(0) ?? 0), 16777619);
  }
  return `hsl(${(hash >>> 0) % 360}, 62%, 58%)`;
}
