/** The front door. */

import { DoorOpen } from "lucide-preact";
import { roomIn } from "../matrix/direct/address";
import { showScreen } from "../ui/kit/screen";
import { serverIn } from "./discovery";
import { takeFarewell } from "./farewell";
import { LoginForm } from "./form";
import { Picture } from "./picture";
import { browserStore, type Found, living, type StoredLogin } from "./stored";
import { siteSuggestion } from "./suggestion";
import "./login.css";

const NOTES = {
  none: "",
  damaged: "The login that this browser kept is damaged. Log in again.",
  newer: "This browser's login is from a newer worldroom. Reload the page, or log in again.",
  expired: "Your login has expired. Log in again to go on where you were.",
  revoked: "Your homeserver has ended this login. Log in again.",
};

/** Settles with what `keep` has stored, or with a login that another tab has made meanwhile. */
export async function askToLogIn(
  found: Found,
  failed: { problem: string; homeserver?: string },
  keep: (login: StoredLogin) => Promise<StoredLogin>,
): Promise<StoredLogin> {
  const last = typeof found === "object" ? found : null;
  const suggestion = last
    ? { homeserver: last.homeserver, serverName: serverIn(last.user_id) ?? undefined }
    : await siteSuggestion();
  if (failed.homeserver && failed.homeserver !== suggestion.homeserver) {
    Object.assign(suggestion, { homeserver: failed.homeserver, serverName: undefined });
  }
  const why = typeof found === "object" ? (found.ended ?? "none") : found;
  const note = takeFarewell() || NOTES[why];
  return new Promise((resolve) => {
    const check = () => {
      const login = living(browserStore.read());
      if (!login) return;
      stopWatching();
      close();
      resolve(login);
    };
    const stopWatching = browserStore.watch(check);
    const close = showScreen(
      "login",
      <div class="login">
        <Welcome />
        <section class="login-card stack" aria-labelledby="login-title">
          <h1 id="login-title">Log in</h1>
          <Waiting room={roomIn(location.hash)} />
          <p class="login-note">{note}</p>
          <LoginForm
            suggestion={suggestion}
            last={last}
            problem={failed.problem}
            done={(login) => keep(login).then(check)}
          />
          <p class="quiet">Any Matrix account will do, such as the one that you use in Element.</p>
        </section>
      </div>,
    );
    check();
  });
}

function Welcome() {
  return (
    <header class="login-welcome">
      <p class="login-name">
        <img src="icon.svg" alt="" width="32" height="32" />
        worldroom
      </p>
      <Picture />
      <p class="login-motto">
        <strong>Step into the room.</strong> Meet, talk and build together, in worlds that live on
        Matrix.
      </p>
    </header>
  );
}

/** Only an alias means anything to a reader. The link's server is asked nothing before a login. */
function Waiting({ room }: { room: string | null }) {
  if (room === null) return null;
  const alias = /^#[^\s:]{1,60}:[\w.[\]:-]{1,80}$/.test(room) ? room : null;
  return (
    <p class="login-waiting">
      <DoorOpen aria-hidden="true" />
      <span>
        {alias ? <bdi>{alias}</bdi> : "A world"} is waiting. You will go there once you are logged
        in.
      </span>
    </p>
  );
}
