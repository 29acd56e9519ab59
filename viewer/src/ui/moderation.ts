/** Blocking, kicking and banning. */

import { reasonOf } from "../errors";
import { putGuestOut } from "../guests/put-out";
import type { Viewer } from "../viewer";
import { confirmExpulsion } from "./expel";

export type How = "kick" | "ban";

export class Moderation {
  constructor(
    private readonly viewer: Pick<Viewer, "matrix" | "blocking" | "room" | "me" | "prompts">,
  ) {}

  block(userId: string, blocked: boolean): void {
    const { blocking, room, prompts } = this.viewer;
    blocking.set(userId, blocked).catch((error) => {
      const what = `${room.displayName(userId)} could not be ${blocked ? "" : "un"}blocked`;
      prompts.notify(`${what}: ${reasonOf(error)}`);
    });
  }

  mayExpel(userId: string, how: How): boolean {
    const { me, room } = this.viewer;
    return me !== null && room.mayExpel(me.userId, userId, how);
  }

  /** Asks first. */
  expel(userId: string, how: How): void {
    const { matrix, room, prompts, me } = this.viewer;
    const [name, isGuest] = [room.displayName(userId), room.isGuest(userId)];
    const carryOut = async (reason: string) => {
      if (this.viewer.me?.roomId !== me?.roomId) throw new Error("you have left that world");
      await (isGuest ? putGuestOut(matrix, userId) : matrix.expel(userId, how, reason));
      prompts.notify(`you have ${how === "ban" ? "banned" : "kicked"} ${name}`, "good");
    };
    confirmExpulsion({ how, name, userId: isGuest ? null : userId, carryOut });
  }
}
