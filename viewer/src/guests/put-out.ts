import type { MatrixConnection } from "../matrix/connection";
import { GUEST_BAN, readGuest } from "./ids";

/** For good, from that browser and by that link. Only revoking the link stops a fresh start. */
export async function putGuestOut(connection: MatrixConnection, userId: string): Promise<void> {
  const guest = readGuest(userId);
  if (!guest) throw new Error("that is no guest");
  await connection.writeState(GUEST_BAN, guest.key, { version: 1, banned: true });
}
