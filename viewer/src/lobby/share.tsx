/** The dialog that brings others into a world: its link, and invitations. */

import { useState } from "preact/hooks";
import type { Homeserver } from "../matrix/direct/homeserver";
import { openDialog } from "../ui/kit/dialog";
import { Field, Problem, useErrand } from "../ui/kit/form";
import { LinkToCopy } from "../ui/kit/link";
import type { World } from "./home";
import { checkUser, invite } from "./inviting";

/** `address` is the world's within this site. */
export function openShare(homeserver: Homeserver, world: World, address: string): void {
  const url = location.origin + location.pathname + address;
  const help = world.isPublic
    ? "Anyone with a Matrix account can enter by it."
    : "It lets in only those who are invited.";
  const mayInvite = world.room.power(homeserver.userId) >= world.invitePower;
  openDialog(`Share ${world.name}`, () => (
    <div class="stack share">
      <LinkToCopy label="Link" help={help} url={url} />
      {mayInvite && <Inviting homeserver={homeserver} roomId={world.roomId} />}
    </div>
  ));
}

function Inviting({ homeserver, roomId }: { homeserver: Homeserver; roomId: string }) {
  const { busy, problem, run } = useErrand();
  const [typed, setTyped] = useState("");
  const [news, setNews] = useState("");
  const submit = (event: Event) => {
    event.preventDefault();
    const userId = typed.trim();
    run(async () => {
      setNews("");
      await checkUser(homeserver, userId);
      await invite(homeserver, roomId, userId);
      setNews(`${userId} is invited.`);
      // The next may have been typed meanwhile.
      setTyped((now) => (now === typed ? "" : now));
    });
  };
  return (
    <form class="stack" onSubmit={submit}>
      <Field label="Invite someone">
        <input
          required
          placeholder="@name:example.org"
          autocomplete="off"
          autocapitalize="none"
          spellcheck={false}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </Field>
      <Problem words={problem} />
      <div class="row">
        <button type="submit" aria-disabled={busy}>
          Invite
        </button>
        <p class="quiet" role="status">
          {news}
        </p>
      </div>
    </form>
  );
}
