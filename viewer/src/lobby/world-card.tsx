/** One world in the lobby. Its picture is fetched, and its host asked, only once it is on screen. */

import { Globe, Lock, UserPlus } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { worldAddress } from "../matrix/direct/address";
import { shareable } from "../matrix/references";
import type { Room } from "../matrix/room";
import { MAX_PEOPLE_LISTED, type Presence } from "./census";
import { Face } from "./face";
import type { Home, World } from "./home";
import { Preview } from "./preview";
import { openShare } from "./share";

const [FACES_SHOWN, NAMES_SHOWN] = [4, 2];
const WORDS = {
  asking: "Looking inside…",
  "no-host": "Nobody is hosting",
  unknown: "Its host could not be asked",
  sealed: "Enter to see who is inside",
  bare: "It has no scene yet",
  empty: "Open, and nobody is inside",
};

export function WorldCard({ home, world }: { home: Home; world: World }) {
  const { roomId, name, room, isEncrypted, isPublic } = world;
  const { census, homeserver } = home;
  const { element, isOnScreen, wasOnScreen } = useSighting();
  const mayAsk = !isEncrypted || home.hasKeys;
  // A new room's events arrive one by one. Its scene comes after its encryption.
  const isMade = room.sceneUrl !== null;
  useEffect(() => {
    if (isOnScreen && mayAsk && isMade) census.watch(roomId, room);
    return () => census.unwatch(roomId);
  }, [census, roomId, room, isOnScreen, mayAsk, isMade]);
  const presence = mayAsk ? census.presence(roomId) : "sealed";
  const address = worldAddress(shareable(roomId, homeserver.userId));
  return (
    <li ref={element}>
      <a class="world" href={address}>
        <Preview
          login={homeserver.login}
          roomId={roomId}
          url={wasOnScreen ? room.previewUrl : null}
        />
        <h3 class="clipped" title={name}>
          <bdi>{name}</bdi>
        </h3>
        <Inside room={room} presence={isMade ? presence : "bare"} />
        <span class="marks">
          {isPublic && (
            <span>
              <Globe /> Public
            </span>
          )}
          {isEncrypted && (
            <span>
              <Lock /> Encrypted
            </span>
          )}
        </span>
      </a>
      <button
        type="button"
        class="icon"
        title="Share or invite"
        aria-label={`Share ${name}`}
        onClick={() => openShare(homeserver, world, address)}
      >
        <UserPlus />
      </button>
    </li>
  );
}

function Inside({ room, presence }: { room: Room; presence: Presence | "sealed" | "bare" }) {
  if (typeof presence === "string") return <p class="inside">{WORDS[presence]}</p>;
  if (presence.length === 0) return <p class="inside open">{WORDS.empty}</p>;
  const names = presence.map((userId) => room.displayName(userId));
  const more = names.length - NAMES_SHOWN;
  const others = `${more}${names.length === MAX_PEOPLE_LISTED ? " or" : ""} more`;
  const listed =
    more > 1
      ? `${names.slice(0, NAMES_SHOWN).join(", ")} and ${others}`
      : new Intl.ListFormat("en-GB").format(names);
  return (
    <p class="inside peopled" title={names.join(", ")}>
      <span class="faces">
        {presence.slice(0, FACES_SHOWN).map((userId) => (
          <Face key={userId} userId={userId} name={room.displayName(userId)} />
        ))}
      </span>
      <span class="clipped">
        {listed} {names.length === 1 ? "is" : "are"} inside
      </span>
    </p>
  );
}

function useSighting() {
  const element = useRef<HTMLLIElement>(null);
  const [sighting, setSighting] = useState({ isOnScreen: false, wasOnScreen: false });
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      const isOnScreen = entries.at(-1)?.isIntersecting ?? false;
      setSighting(({ wasOnScreen }) => ({ isOnScreen, wasOnScreen: wasOnScreen || isOnScreen }));
    });
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return { element, ...sighting };
}
