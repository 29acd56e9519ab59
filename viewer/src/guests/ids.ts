/** A guest's user ID is `guest:LINK:KEY:NAME`, which no Matrix account can have. */

export const GUEST_LINK = "dev.worldroom.guest_link";
export const GUEST_BAN = "dev.worldroom.guest_ban";
export const BOT_ADDRESS = "dev.worldroom.address";

export interface Guest {
  link: string;
  /** Tells this guest from the link's others, under whatever name. */
  key: string;
  name: string;
}

export function readGuest(userId: string): Guest | null {
  const [, link, key, name] = /^guest:([0-9a-f]{8}):([0-9a-f]{16}):(.+)$/u.exec(userId) ?? [];
  return link && key && name ? { link, key, name } : null;
}

/** 128 random bits. */
export function newSecret(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
