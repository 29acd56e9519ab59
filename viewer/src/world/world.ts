/** The world as this page lives in it: the host's view, and one's own body and hand. */

import type { Delivered, Link, LinkOwner } from "../link/link";
import {
  type FollowerMessage,
  type Notice,
  type Place,
  PROTOCOL_VERSION,
  type Stance,
} from "../wire/messages";
import type { Pose, PoseFrame } from "../wire/poses";
import { Commands } from "./commands";
import { Hand } from "./hand";
import { type Offer, offerAt } from "./offers";
import { type Intent, Player } from "./player";
import { Replica } from "./replica";
import { Ride } from "./ride";
import { Solids } from "./solids";
import { STEP_S } from "./walker";

const STEP_MS = STEP_S * 1000;
/** Of a longer stall, only this much is walked afterwards. */
const MAX_CATCH_UP_MS = 1000;
/** Solid cards are gathered around the feet, and again if catching up takes them this far. */
const REGATHER_M = 4;
const NOBODY_HOSTS = "nothing can change here until someone hosts this world";

export interface Surroundings {
  clock(): number;
  link(): Link | null;
  /** The URL of the scene that `solids` holds. */
  loadedScene(): string | null;
  /** Called once for each step. */
  takeIntent(): Intent;
  notify(refusal: string): void;
  /** Called for each one, after the view that it came in has reached the replica. */
  notice?(notice: Notice): void;
}

export class World implements LinkOwner {
  readonly solids = new Solids();
  readonly player = new Player(this.solids);
  readonly ride = new Ride(this.player);
  readonly hand: Hand;
  /** The last whole view. It outlasts its link, so that a change of host shows no gap. */
  replica = new Replica(0, 0);
  /** The scene that a host last put us in. It outlasts the link, and so does our place in it. */
  scene: string | null = null;
  readonly commands: Commands;
  /** This link's view, which becomes `replica` once it is whole. */
  private incoming: Replica | null = null;
  /** A view that the page made itself from a checkpoint. A host's whole view replaces it. */
  private saved: Replica | null = null;
  /** Where `hello` said that we stood, until the host has placed us. */
  private greetedAt: Pose | null = null;
  private entity: number | null = null;
  /** Null until this link's first `place`. */
  private warp: number | null = null;
  private steppedMs = 0;
  private framesSent = 0;
  private lastSent = "";
  private moving = false;
  /** As this link's host knows it. Null once it has set its own, which may have crossed ours. */
  private stanceSent: Stance | null = "stand";

  constructor(private readonly around: Surroundings) {
    this.commands = new Commands((message) => {
      if (this.entity !== null) around.link()?.send(message);
      else if (this.still && "id" in message) {
        this.commands.settle({ id: message.id, error: NOBODY_HOSTS, lease: null });
      }
    });
    this.hand = new Hand(this.player, this.solids, this.commands, around.notify);
  }

  /** Whether the ground underfoot is all known, so that one may move and act. */
  get live(): boolean {
    return this.replica.complete && this.scene === this.around.loadedScene();
  }

  /** Whether what is shown is a checkpoint. One can walk in it, and every command is refused. */
  get still(): boolean {
    return this.replica === this.saved;
  }

  /** What the key for using would act on. */
  get offer(): Offer | null {
    const { walker, eyes, yaw } = this.player;
    if (!this.live || walker.sitting) return null;
    return offerAt(walker.feet, eyes, yaw, this.solids, this.replica.people.values());
  }

  /** How much of the next step's time has passed. */
  stepShare(nowMs: number): number {
    return Math.min(1, (nowMs - this.steppedMs) / STEP_MS);
  }

  hello(): FollowerMessage {
    this.greetedAt = this.player.pose;
    const place = this.scene === null ? {} : { pose: this.greetedAt, scene: this.scene };
    return { type: "hello", version: PROTOCOL_VERSION, ...place };
  }

  message(message: Delivered): void {
    const nowMs = this.around.clock();
    switch (message.type) {
      case "welcome":
        this.ended();
        this.incoming = new Replica(message.tick, nowMs);
        this.entity = message.entity;
        this.commands.resend();
        break;
      case "place":
        this.place(message);
        break;
      case "seated":
        this.ride.hear(message.seat);
        this.stanceSent = null;
        break;
      case "view":
        this.incoming?.applyView(message, nowMs);
        if (this.incoming?.complete) [this.replica, this.saved] = [this.incoming, null];
        for (const answer of message.answers) this.commands.settle(answer);
        for (const notice of message.notices ?? []) this.around.notice?.(notice);
        break;
      case "beat":
        if (message.tick !== null) this.incoming?.applyBeat(message.tick, nowMs);
        break;
    }
  }

  frame(frame: PoseFrame): void {
    this.incoming?.applyFrame(frame, this.around.clock());
  }

  ended(): void {
    this.incoming = this.entity = this.warp = null;
    this.stanceSent = "stand";
    this.hand.forget();
    this.ride.loseHost();
  }

  /** Stops showing the view of a host that has gone. */
  dropOldView(): void {
    if (this.still) return;
    if (this.replica.complete && this.replica !== this.incoming) this.replica = new Replica(0, 0);
  }

  /** For a world with no host. Null takes it away again. */
  showSaved(replica: Replica | null): void {
    if (replica || this.still) {
      this.hand.forget();
      this.replica = replica ?? new Replica(0, 0);
    }
    this.saved = replica;
  }

  /** What was asked of one room's host is not asked of another's. Our place carries over. */
  changeRoom(): void {
    this.commands.abandon();
    this.ride.hear(null);
    this.showSaved(null);
    this.dropOldView();
  }

  /** Runs the steps that are due. May be called at any rate. */
  advance(nowMs: number): void {
    this.replica.interpolate(nowMs);
    if (!this.live) {
      this.around.takeIntent();
      this.ride.letGo();
      this.steppedMs = nowMs;
      return;
    }
    const { walker } = this.player;
    walker.flying &&= this.replica.mayFly;
    this.ride.follow(this.replica);
    const centre = walker.feet.clone();
    this.solids.gather(this.replica.things.values(), centre);
    this.steppedMs = Math.max(this.steppedMs, nowMs - MAX_CATCH_UP_MS);
    for (; this.steppedMs + STEP_MS <= nowMs; this.steppedMs += STEP_MS) {
      if (walker.feet.distanceTo(centre) > REGATHER_M) {
        this.solids.gather(this.replica.things.values(), centre.copy(walker.feet));
      }
      const intent = this.around.takeIntent();
      this.ride.step(intent, this.replica === this.incoming);
      this.player.step(intent, this.hand.held !== null);
      this.hand.step();
    }
    // An old view's entity numbers mean nothing to the next host.
    if (this.replica === (this.incoming ?? this.saved)) {
      this.hand.aim(this.replica, this.ride.thing);
    }
  }

  toggleFlying(): void {
    const { walker } = this.player;
    if (!this.replica.mayFly) {
      this.around.notify("this world does not let you fly");
      return;
    }
    walker.getUp();
    walker.flying = !walker.flying;
  }

  /** Sends a new stance, a frame if anything moved, and one more once still. Call at 20 Hz. */
  sendPoses(): void {
    const ofTheRide = this.ride.takeMessage();
    if (ofTheRide) this.around.link()?.send(ofTheRide);
    if (!this.live || this.entity === null || this.warp === null) return;
    const { stance } = this.player;
    if (stance !== this.stanceSent) this.around.link()?.send({ type: "stance", stance });
    this.stanceSent = stance;
    if (this.ride.inDoubt) return;
    const carried = this.hand.record;
    const records = [
      { entity: this.entity, pose: this.player.pose },
      ...(carried ? [carried] : []),
    ];
    const summary = JSON.stringify(records);
    const moved = summary !== this.lastSent;
    if (moved || this.moving) {
      this.around.link()?.sendFrame({ warp: this.warp, tick: ++this.framesSent, records }, !moved);
    }
    this.lastSent = summary;
    this.moving = moved;
  }

  private place({ warp, pose, scene }: Place): void {
    // We may have walked on since `hello`, and a host that agrees with it must not pull us back.
    const agreed =
      scene === this.scene && this.greetedAt?.slice(0, 3).every((mm, axis) => mm === pose[axis]);
    if (!agreed) {
      this.ride.hear(null);
      this.player.place(pose, scene !== this.scene);
    }
    this.greetedAt = null;
    this.scene = scene;
    this.warp = warp;
    this.lastSent = "";
  }
}
