/** One's own seat on a card: the body is fixed to the card as it is drawn, and the keys steer. */

import type { FollowerMessage, Seating } from "../wire/messages";
import type { Intent, Player } from "./player";
import { type Replica, seatOn, type Thing } from "./replica";
import { STEP_S } from "./walker";

/** How long one stays on a card under a new host, for its behaviour to seat one again. */
const DOUBT_S = 3;
const AT_REST = { forward: 0, right: 0 };

export class Ride {
  seat: Seating | null = null;
  /** The card sat on, as of the last `follow`. */
  thing: Thing | null = null;
  /** What is left of `DOUBT_S`, while the seat is one that an earlier host gave. */
  private doubtS: number | null = null;
  private controls = AT_REST;
  /** The latest that were not at rest since the last message, so that a tap counts. */
  private tapped = AT_REST;
  private sent = "";

  constructor(private readonly player: Player) {}

  /** The host does not move us, and would take the card's moves for our own. */
  get inDoubt(): boolean {
    return this.doubtS !== null;
  }

  /** Whether the card is of a kind that can move by itself. */
  get steers(): boolean {
    const body = this.thing?.carrier ? null : this.thing?.card.spec.body;
    return body === "kinematic" || body === "dynamic";
  }

  /** Of those that the card lists in `sitters`, only the first drives. */
  isDrivenBy(visit: string | null): boolean {
    const sitters = this.thing?.card.spec.sitters;
    return this.steers && !(Array.isArray(sitters) && sitters[0] !== visit);
  }

  hear(seat: Seating | null): void {
    const { walker } = this.player;
    if (seat?.card !== this.seat?.card) {
      this.thing = null;
      this.player.driving = false;
      this.letGo();
      if (seat) walker.sitOnCard();
      else walker.place(walker.feet);
    }
    this.seat = seat;
    this.doubtS = null;
    this.sent = "";
  }

  loseHost(): void {
    if (this.seat) this.doubtS = DOUBT_S;
  }

  letGo(): void {
    this.controls = this.tapped = AT_REST;
  }

  /** Call after each `interpolate`. Until the card is in view, the body stays where it is. */
  follow(replica: Replica): void {
    const thing = this.seat && replica.thing(this.seat.card);
    if (!this.seat || !thing) return;
    const { position, heading } = seatOn(thing, this.seat);
    const hasJustSat = this.thing === null;
    this.thing = thing;
    this.player.driving = this.steers;
    this.player.carry(position, heading, hasJustSat);
  }

  step({ forward, right, jump }: Intent, hasHost: boolean): void {
    const { sitting } = this.player.walker;
    if (!this.seat || !sitting) return;
    sitting.leaving ||= sitting.settled && jump;
    sitting.settled ||= !jump;
    this.controls = { forward, right };
    if (forward || right) this.tapped = this.controls;
    if (this.doubtS === null) return;
    if (hasHost) this.doubtS -= STEP_S;
    if (sitting.leaving || this.doubtS <= 0) this.hear(null);
  }

  /** What the host has yet to be told. */
  takeMessage(): FollowerMessage | null {
    const { forward, right } = this.controls;
    const isTap = !forward && !right && this.sent === JSON.stringify(steerOf(AT_REST));
    const message: FollowerMessage = this.player.walker.sitting?.leaving
      ? { type: "unseat" }
      : steerOf(isTap ? this.tapped : this.controls);
    this.tapped = AT_REST;
    if (!this.seat || this.inDoubt || JSON.stringify(message) === this.sent) return null;
    this.sent = JSON.stringify(message);
    return message;
  }
}

function steerOf({ forward, right }: typeof AT_REST): FollowerMessage {
  return { type: "steer", forward, right };
}
