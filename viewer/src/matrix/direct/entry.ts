import { obtainLogin } from "../../login/entry";
import type { MatrixConnection } from "../connection";
import { roomIn } from "./address";
import { DirectConnection } from "./connection";
import { Homeserver } from "./homeserver";
import { forgetKeys } from "./key-store";
import { SharedInbox } from "./shared-inbox";

/** The connection to the world in the page's address. Null if the page shows something else. */
export async function directly(): Promise<MatrixConnection | null> {
  const login = await obtainLogin();
  if (!login) return null;
  forgetKeys(login);
  const homeserver = new Homeserver(login);
  const inbox = new SharedInbox(homeserver);
  const room = roomIn(location.hash);
  if (room !== null) return new DirectConnection(homeserver, inbox, room);
  (await import("../../lobby/lobby")).showLobby(login, inbox);
  return null;
}
