/** The dialog in which moderators make and revoke guest links. */

import { useEffect, useRef, useState } from "preact/hooks";
import type { GuestLink } from "../matrix/room";
import { openDialog } from "../ui/kit/dialog";
import { Field, Problem, useErrand } from "../ui/kit/form";
import { LinkToCopy } from "../ui/kit/link";
import type { Viewer } from "../viewer";
import { readGuest } from "./ids";
import { drawbackOf, MAX_LABEL_LENGTH, makeLink, revokeLink } from "./links";
import "./guests.css";

const HOUR_MS = 3_600_000;
const LIVES = { "1 hour": 1, "1 day": 24, "1 week": 7 * 24, "30 days": 30 * 24 };
const REFRESH_MS = 250;
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

type Made = { id: string; url: string };

export function openLinks(viewer: Viewer): void {
  openDialog("Guest links", () => <Links viewer={viewer} />);
}

function Links({ viewer }: { viewer: Viewer }) {
  const [nowMs, setNowMs] = useState(Date.now);
  const [made, setMade] = useState<Made | null>(null);
  const { problem, run } = useErrand();
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    const timer = setInterval(() => setNowMs(Date.now()), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const links = viewer.room.guestLinks
    .filter((link) => link.expires > nowMs)
    .sort((a, b) => a.expires - b.expires);
  const revoke = async (link: GuestLink) => {
    await revokeLink(viewer.matrix, link);
    if (link.id === made?.id) setMade(null);
    heading.current?.focus();
  };
  return (
    <div class="stack guest-links">
      <p class="quiet">
        Whoever has a link can enter with no account, hear those inside and read the chat.
      </p>
      {made ? (
        <Fresh url={made.url} done={() => setMade(null)} />
      ) : (
        <NewLink viewer={viewer} made={setMade} />
      )}
      <h3 class="heading" tabIndex={-1} ref={heading}>
        {links.length ? "Open links" : "No link is open"}
      </h3>
      {links.length > 0 && (
        <ul class="stack">
          {links.map((link) => (
            <Row key={link.id} {...{ viewer, link }} revoke={() => run(() => revoke(link))} />
          ))}
        </ul>
      )}
      <Problem words={problem} />
    </div>
  );
}

function NewLink({ viewer, made }: { viewer: Viewer; made(link: Made): void }) {
  const { busy, problem, run } = useErrand();
  const { room, me } = viewer;
  const addresses = room.botAddresses;
  const address = addresses.find(({ bot }) => bot === viewer.host?.userId) ?? addresses[0];
  if (!address || !me) {
    return (
      <>
        <p>Guests need a host bot with power 50, and this world has none. To start one, run:</p>
        <code class="command">worldroom host ROOM --public-url URL</code>
      </>
    );
  }
  const submit = (event: Event) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const expires = Date.now() + Number(form.get("hours")) * HOUR_MS;
    const plan = { expires, build: form.has("build"), label: `${form.get("label")}`.trim() };
    run(async () =>
      made(await makeLink(viewer.matrix, { roomId: me.roomId, ...address, ...plan })),
    );
  };
  return (
    <form class="stack" onSubmit={submit}>
      <div class="guest-plan">
        <Field label="Label (optional)">
          <input name="label" maxLength={MAX_LABEL_LENGTH} autocomplete="off" />
        </Field>
        <Field label="Lasts">
          <select name="hours">
            {Object.entries(LIVES).map(([words, hours]) => (
              <option key={words} value={hours} selected={hours === 24 || undefined}>
                {words}
              </option>
            ))}
          </select>
        </Field>
      </div>
      {room.may(me.userId, "spawn") && (
        <label class="switch">
          <input type="checkbox" name="build" />
          Guests may build
        </label>
      )}
      <Problem words={problem} />
      <button type="submit" class="primary" aria-disabled={busy}>
        Make a link
      </button>
    </form>
  );
}

function Fresh({ url, done }: { url: string; done(): void }) {
  const help = `It is shown only this once. ${drawbackOf(url)}`;
  return (
    <LinkToCopy label="Your new link" help={help} url={url}>
      <button type="button" onClick={done}>
        Make another
      </button>
    </LinkToCopy>
  );
}

function Row({ viewer, link, revoke }: { viewer: Viewer; link: GuestLink; revoke(): void }) {
  const userIds = new Set([...viewer.world.replica.people.values()].map((each) => each.userId));
  const inside = [...userIds].filter((userId) => readGuest(userId)?.link === link.id).length;
  const name = link.label || `Link ${link.id}`;
  const facts = [
    `Until ${WHEN.format(link.expires)}`,
    link.mayBuild && "may build",
    inside > 0 && `${inside} inside`,
    `by ${viewer.room.displayName(link.maker)}`,
  ];
  return (
    <li>
      <div>
        <bdi>{name}</bdi>
        <small class="quiet">{facts.filter(Boolean).join(" · ")}</small>
      </div>
      <button type="button" class="danger" aria-label={`Revoke ${name}`} onClick={revoke}>
        Revoke
      </button>
    </li>
  );
}
