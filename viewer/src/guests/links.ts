/** Making and revoking guest links. The formats are in docs/protocol.md. */

import type { MatrixConnection } from "../matrix/connection";
import type { GuestLink } from "../matrix/room";
import { sha256 } from "../matrix/sha256";
import { GUEST_LINK, newSecret } from "./ids";

type Writer = Pick<MatrixConnection, "writeState">;

export const MAX_LABEL_LENGTH = 60;

export interface LinkPlan {
  roomId: string;
  bot: string;
  /** The bot's. */
  url: string;
  /** In milliseconds since 1970. */
  expires: number;
  build: boolean;
  label: string;
}

/** The URL is stored nowhere. */
export async function makeLink(
  matrix: Writer,
  plan: LinkPlan,
): Promise<{ id: string; url: string }> {
  const { roomId, bot, url, expires, build, label } = plan;
  const token = newSecret();
  const digest = await sha256(new TextEncoder().encode(`${roomId} ${token}`).buffer);
  const id = digest.slice(0, 8);
  await matrix.writeState(GUEST_LINK, id, {
    version: 1,
    sha256: digest,
    bot,
    expires,
    build,
    label,
  });
  return { id, url: `${url}/#/guest/${token}` };
}

export function revokeLink(matrix: Writer, link: GuestLink): Promise<void> {
  return matrix.writeState(GUEST_LINK, link.id, { ...link.content, revoked: true });
}

/** What is wrong with a bot's address for people elsewhere, if anything. */
export function drawbackOf(url: string): string {
  if (/^https?:\/\/(127\.0\.0\.1|localhost|\[::1\])([:/]|$)/.test(url)) {
    return "The host bot has no public URL, so it works only on the bot's own machine.";
  }
  return url.startsWith("http:")
    ? "The host bot has no https address, so guests cannot speak."
    : "";
}
