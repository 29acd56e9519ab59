/** The home page: one's worlds, and the ways to others. */

import { ArrowRight, LogOut, PersonStanding, Plus, Upload } from "lucide-preact";
import { useLayoutEffect, useReducer, useState } from "preact/hooks";
import type { Login } from "../login/login";
import { worldAddress } from "../matrix/direct/address";
import { Homeserver } from "../matrix/direct/homeserver";
import type { Inbox, RoomSummary } from "../matrix/direct/inbox";
import { lookUp } from "../matrix/direct/worlds";
import { Problem, useErrand } from "../ui/kit/form";
import { showScreen } from "../ui/kit/screen";
import { sentence } from "../ui/status";
import { openAvatar } from "./avatar";
import { Face } from "./face";
import { useDrop } from "./files";
import { Home } from "./home";
import { Invitation } from "./invitations";
import { openNewWorld } from "./new-world";
import { Landscape } from "./preview";
import { WorldCard } from "./world-card";
import "./lobby.css";

/** More are shown on request, or as these are answered. */
const INVITATIONS_SHOWN = 5;

/** One leaves it by going to a world's address. */
export function showLobby(login: Login, inbox: Inbox): void {
  const home = new Home(new Homeserver(login), inbox);
  document.title = "Your worlds · worldroom";
  showScreen("lobby", <Lobby home={home} />);
  home.start();
}

function Lobby({ home }: { home: Home }) {
  const { homeserver, rooms, problem } = home;
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  useLayoutEffect(() => void Object.assign(home, { changed: redraw }), []);
  const isOver = useDrop((files) => home.hasEnded || openNewWorld(homeserver, files));
  if (home.hasEnded) return <Ended login={homeserver.login} />;
  return (
    <div class="lobby">
      <Header home={home} />
      <p class="trouble" role="alert">
        {problem && `${sentence(problem)} Trying again.`}
      </p>
      {rooms && rooms.invitations.length > 0 && (
        <Invitations homeserver={homeserver} rooms={rooms.invitations} />
      )}
      <section aria-labelledby="worlds">
        <div class="top">
          <h2 id="worlds" tabIndex={-1}>
            Your worlds
          </h2>
          <GoTo homeserver={homeserver} />
          <button type="button" class="primary" onClick={() => openNewWorld(homeserver, null)}>
            <Plus /> New world
          </button>
        </div>
        <Worlds home={home} />
      </section>
      {rooms && rooms.others.length > 0 && (
        <OtherRooms homeserver={homeserver} rooms={rooms.others} />
      )}
      <div class="landing" hidden={!isOver}>
        <Upload /> Drop a scene to make a world of it
      </div>
    </div>
  );
}

function Header({ home }: { home: Home }) {
  const { userId, login } = home.homeserver;
  const { busy, problem, run } = useErrand();
  const [news, setNews] = useState("");
  return (
    <header>
      <h1>
        <img src="icon.svg" alt="" /> worldroom
      </h1>
      <p class="news" role="status">
        {news}
      </p>
      <div class="me">
        <Face userId={userId} name={home.displayName || userId} />
        <p>
          <bdi class="clipped">{home.displayName}</bdi>{" "}
          <small class="quiet clipped">{userId}</small>
        </p>
      </div>
      <button
        type="button"
        title="Avatar"
        onClick={() => {
          setNews("");
          openAvatar(home, setNews);
        }}
      >
        <PersonStanding /> <span>Avatar</span>
      </button>
      <button
        type="button"
        title="Log out"
        aria-disabled={busy}
        onClick={() => run(() => login.logOut())}
      >
        <LogOut /> <span>Log out</span>
      </button>
      <Problem words={problem} />
    </header>
  );
}

/** A mistake is said here, where it can be put right. */
function GoTo({ homeserver }: { homeserver: Homeserver }) {
  const { busy, problem, run } = useErrand();
  const [text, setText] = useState("");
  const go = (event: Event) => {
    event.preventDefault();
    run(async () => {
      location.hash = worldAddress((await lookUp(homeserver, text)).reference);
    });
  };
  return (
    <form class="go" onSubmit={go}>
      <input
        required
        aria-label="A world's link or alias"
        placeholder="Paste a link, or #alias:example.org"
        autocomplete="off"
        autocapitalize="none"
        spellcheck={false}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <button type="submit" aria-disabled={busy}>
        Go <ArrowRight />
      </button>
      <Problem words={problem} />
    </form>
  );
}

function Worlds({ home }: { home: Home }) {
  const { rooms, problem } = home;
  if (!rooms) {
    return (
      <div class="worlds" role="status">
        <p class={problem ? "quiet" : "unseen"}>
          {problem
            ? "Your worlds will be here once the homeserver answers."
            : "Loading your worlds…"}
        </p>
        {!problem && [1, 2, 3].map((key) => <div key={key} class="world ghost" />)}
      </div>
    );
  }
  if (rooms.worlds.length === 0) {
    return (
      <div class="welcome">
        <div class="preview">
          <Landscape seed="dawn" />
        </div>
        <div class="stack">
          <h3>No worlds yet</h3>
          <p>
            A world is a Matrix room that you can walk in. Start with the built-in plaza, drop a 3D
            scene on this page, or paste a link that someone sent you.
          </p>
          <div class="row">
            <button type="button" onClick={() => openNewWorld(home.homeserver, null)}>
              Make your first world
            </button>
          </div>
        </div>
      </div>
    );
  }
  return (
    <ul class="worlds">
      {rooms.worlds.map((world) => (
        <WorldCard key={world.roomId} home={home} world={world} />
      ))}
    </ul>
  );
}

function Invitations({ homeserver, rooms }: { homeserver: Homeserver; rooms: RoomSummary[] }) {
  const [count, setCount] = useState(INVITATIONS_SHOWN);
  return (
    <section class="stack" aria-labelledby="invitations">
      <h2 id="invitations" class="heading">
        Invitations
      </h2>
      <ul class="stack">
        {rooms.slice(0, count).map((room) => (
          <Invitation key={room.roomId} homeserver={homeserver} room={room} />
        ))}
      </ul>
      <button type="button" hidden={rooms.length <= count} onClick={() => setCount(Infinity)}>
        Show all {rooms.length}
      </button>
    </section>
  );
}

function OtherRooms({ homeserver, rooms }: { homeserver: Homeserver; rooms: RoomSummary[] }) {
  const [isOpen, setOpen] = useState(false);
  const shown = isOpen ? rooms : [];
  return (
    <details class="others" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Other rooms ({rooms.length})</summary>
      <p class="quiet">
        These are not worlds. Open them in your chat app. An invitation here may still lead to one.
      </p>
      <ul>
        {shown.map((room) =>
          room.inviter === null ? (
            <li key={room.roomId} class="clipped">
              <bdi>{room.name}</bdi>
            </li>
          ) : (
            <Invitation key={room.roomId} homeserver={homeserver} room={room} />
          ),
        )}
      </ul>
    </details>
  );
}

function Ended({ login }: { login: Login }) {
  return (
    <div class="lobby ended stack">
      <h1>Your login has ended</h1>
      <p role="alert">
        You logged out, or the homeserver ended this session. Your worlds are safe.
      </p>
      <button type="button" class="primary" onClick={() => login.logInAgain()}>
        Log in again
      </button>
    </div>
  );
}
