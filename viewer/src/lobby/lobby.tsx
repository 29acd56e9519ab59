import type { Login } from "../login/login";
import type { Inbox } from "../matrix/direct/inbox";
import { showScreen } from "../ui/kit/screen";

/** One leaves it by going to a world's address. */
export function showLobby(login: Login, _inbox: Inbox): void {
  showScreen("lobby", <h1>{login.userId}</h1>);
}
