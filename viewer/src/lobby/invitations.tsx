import { useState } from "preact/hooks";
import type { Homeserver } from "../matrix/direct/homeserver";
import type { RoomSummary } from "../matrix/direct/inbox";
import { leave } from "../matrix/direct/worlds";
import { serverOf } from "../matrix/references";
import { Problem, useErrand } from "../ui/kit/form";
import { Landscape } from "./preview";

const JOIN_TIMEOUT_MS = 120_000;

/** It shows nothing that the inviter chose but the name. It stays until sync takes it away. */
export function Invitation({ homeserver, room }: { homeserver: Homeserver; room: RoomSummary }) {
  const { roomId, name, inviter, isWorld } = room;
  const { busy, problem, run } = useErrand();
  const [isAnswered, setAnswered] = useState(false);
  const answer = (send: () => Promise<unknown>) =>
    run(async () => {
      if (isAnswered) return;
      await send();
      setAnswered(true);
      // The button is about to go, and would take the focus with it.
      document.getElementById("worlds")?.focus({ preventScroll: true });
    });
  const accept = () => {
    const via = [serverOf(inviter ?? "")].filter(Boolean);
    const options = { query: { via, server_name: via }, timeoutMs: JOIN_TIMEOUT_MS };
    return homeserver.request("POST", ["join", roomId], {}, options);
  };
  const waits = busy || isAnswered;
  return (
    <li class="invitation">
      {isWorld && (
        <div class="preview">
          <Landscape seed={roomId} />
        </div>
      )}
      <div class="words">
        <strong>
          <bdi>{name}</bdi>
        </strong>
        <p class="quiet">Invited by {inviter}</p>
        <Problem words={problem} />
      </div>
      <div class="row">
        <button
          type="button"
          aria-label={`Decline ${name}`}
          aria-disabled={waits}
          onClick={() => answer(() => leave(homeserver, roomId))}
        >
          Decline
        </button>
        <button
          type="button"
          class={isWorld ? "primary" : ""}
          aria-label={`Accept ${name}`}
          aria-disabled={waits}
          onClick={() => answer(accept)}
        >
          Accept
        </button>
      </div>
    </li>
  );
}
