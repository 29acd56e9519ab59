import { tintOf } from "../tint";

/** A disc in someone's colour, with the first letter of their name. */
export function Face({ userId, name }: { userId: string; name: string }) {
  const letter = /[\p{L}\p{N}]/u.exec(name)?.[0] ?? "?";
  return (
    <span
      class="face"
      aria-hidden="true"
      data-letter={letter}
      style={{ "--tint": tintOf(userId) }}
    />
  );
}
