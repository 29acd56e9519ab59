import type { Login } from "../../login/login";
import type { MatrixConnection } from "../connection";
import { roomIn } from "./address";
import { DirectConnection } from "./connection";
import { Homeserver } from "./homeserver";
import { SharedInbox } from "./shared-inbox";

/** Null if the page's address names no world, and the lobby is shown. */
export async function arrive(login: Login): Promise<MatrixConnection | null> {
  const homeserver = new Homeserver(login);
  const inbox = new SharedInbox(homeserver);
  const room = roomIn(location.hash);
  if (room !== null) return new DirectConnection(homeserver, inbox, room);
  (await import("../../lobby/lobby")).showLobby(login, inbox);
  return null;
}
