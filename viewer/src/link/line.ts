/** A call to one peer, and the link that it opens. */

import type { Peer } from "../wire/messages";
import type { Dialled, Exchange } from "./exchange";
import { type IdleOwner, Link, type LinkOwner } from "./link";

export interface Line {
  peer: Peer;
  /** To be closed when the link has ended. */
  call: Dialled;
  link: Link;
}

/** Throws as `Exchange.dial` does. */
export function openLine(
  exchange: Exchange,
  peer: Peer,
  owner: LinkOwner | IdleOwner,
  clock: () => number,
): Line {
  const call = exchange.dial(peer, (code, message) => link.end({ code, message, successor: null }));
  const link: Link = new Link(call.control, call.poses, owner, clock);
  return { peer, call, link };
}
