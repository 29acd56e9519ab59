/** The ways in which people name a room. */

const ID_OR_ALIAS = /^(?:![!-~]+|#[^:\s\p{C}]+:[A-Za-z0-9.[\]:-]+)$/u;
const MAX_BYTES = 255;
const MAX_VIA = 10;
const LINKS: [pattern: RegExp, sigil: string][] = [
  [/^matrix:r\/([^/]+)/i, "#"],
  [/^matrix:roomid\/([^/]+)/i, "!"],
  [/^(?:https?:\/\/)?matrix\.to\/#\/([^/]+)/i, ""],
  [/^(?:https?:\/\/[^/]+)?\/world\/([^/]+)\/?$/i, ""],
];
/** A link to a worldroom site holds a whole reference, with its `via`. */
const SITE_LINK = /^https?:\/\/[^#]*#\/world\/(.+)$/i;

export interface RoomReference {
  idOrAlias: string;
  /** Servers that are in the room. From room version 12 an ID names none. */
  via: string[];
}

/** Takes an ID, an alias, a `matrix:` URI, or a link of matrix.to, Third Room or worldroom. */
export function readReference(text: string): RoomReference {
  const given = text.trim();
  const inLink = SITE_LINK.exec(given)?.[1];
  const [path = "", query = ""] = (inLink ? decoded(inLink) : given).split("?");
  const name = nameIn(path);
  if (!ID_OR_ALIAS.test(name) || new TextEncoder().encode(name).length > MAX_BYTES) {
    throw new Error(
      `“${given.slice(0, 100)}” names no room. Give an ID (!…), an alias (#name:example.org) or a link.`,
    );
  }
  const via = new URLSearchParams(query).getAll("via").filter(Boolean).slice(0, MAX_VIA);
  if (name.startsWith("!") && name.includes(":")) via.push(serverOf(name));
  return { idOrAlias: name, via: [...new Set(via)] };
}

/** What `readReference` reads back. */
export function writeReference({ idOrAlias, via }: RoomReference): string {
  const others = [...new Set(via)].filter((server) => server !== serverOf(idOrAlias));
  const query = new URLSearchParams(others.slice(0, MAX_VIA).map((server) => ["via", server]));
  return others.length > 0 ? `${idOrAlias}?${query}` : idOrAlias;
}

/** A reference that works from any server. */
export function shareable(roomId: string, member: string): string {
  return writeReference({ idOrAlias: roomId, via: [serverOf(member)] });
}

/** Of a user ID, an alias or a room ID. Empty if it names none. */
export function serverOf(id: string): string {
  return id.split(":").slice(1).join(":");
}

function nameIn(path: string): string {
  for (const [pattern, sigil] of LINKS) {
    const name = pattern.exec(path)?.[1];
    if (name) return sigil + decoded(name);
  }
  return path;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
