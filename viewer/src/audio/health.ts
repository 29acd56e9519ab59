/** How voice fares on one link, in figures and in words. */

import type { Measures } from "../link/streams";
import type { Counts } from "../wire/voice";
import { Pulse } from "./pulse";

/** Loss is told over this many of the host's reports, which come once a second. */
const LOSS_REPORTS = 5;

export type Death = "dead-down" | "dead-up";

export const PROBLEMS = {
  suspended: "The browser has not allowed sound yet. Tap or click the page, or press a key.",
  "dead-down": "Voices are not getting through from the host. Calling it again.",
  "dead-up": "Your voice is not getting through to the host. Calling it again.",
};

export interface VoiceStatus extends Pick<Measures, "route" | "relayProtocol" | "roundTripMs"> {
  /** From 0 to 1, in the worse direction of late. Null while no voice passes. */
  loss: number | null;
  /** Whether voice came from the host in the last second or so. */
  arriving: boolean;
  /** Whether there is a call to the host's SFU. `loss` and `arriving` then cover that too. */
  sfu: boolean;
  /** Packets on this link. */
  sent: number;
  received: number;
  /** Why one cannot hear or be heard. */
  problem: { code: keyof typeof PROBLEMS; message: string } | null;
}

export class Health {
  private readonly down = new Pulse();
  private readonly up = new Pulse();
  /** Oldest first. */
  private history: Measures[] = [];
  private ofSfu: Measures[] = [];

  get dead(): Death | null {
    return this.down.dead ? "dead-down" : this.up.dead ? "dead-up" : null;
  }

  disproves(death: Death): boolean {
    return (death === "dead-down" ? this.down : this.up).flowing;
  }

  get figures(): Omit<VoiceStatus, "problem"> {
    const latest = this.history.at(-1);
    const losses = [this.history, this.ofSfu].map(lossIn).filter((loss) => loss !== null);
    const [before, after] = this.ofSfu.slice(-2);
    return {
      route: latest?.route ?? null,
      relayProtocol: latest?.relayProtocol ?? null,
      roundTripMs: latest?.roundTripMs ?? null,
      loss: losses.length ? Math.max(...losses) : null,
      arriving: this.down.flowing || (after?.received ?? 0) > (before?.received ?? 0),
      sfu: this.ofSfu.length > 0,
      sent: latest?.sent ?? 0,
      received: latest?.received ?? 0,
    };
  }

  /** Without the host's counts, nothing can be told of a stream's life. */
  report(hosts: Counts | null, ours: Measures, ofSfu: Measures | null = null): void {
    if (hosts) {
      this.down.report(hosts.sent, ours.received);
      this.up.report(ours.sent, hosts.received);
    } else this.down.flowing = false;
    this.history = [...this.history.slice(-LOSS_REPORTS), ours];
    this.ofSfu = ofSfu ? [...this.ofSfu.slice(-LOSS_REPORTS), ofSfu] : [];
  }
}

function lossIn(history: Measures[]): number | null {
  const [first, last] = [history[0], history.at(-1)];
  if (!first || !last) return null;
  const lost = Math.max(last.lost - first.lost, 0);
  const due = lost + last.received - first.received;
  const down = due > 0 ? lost / due : null;
  const up = last.sent > first.sent ? last.lossUp : null;
  return down === null ? up : Math.max(down, up ?? 0);
}
