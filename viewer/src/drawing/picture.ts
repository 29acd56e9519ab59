/** Turns the world as it stands into one frame. */

import type { Object3D, Vector3 } from "three";
import { AssetCache } from "../matrix/cache";
import type { MatrixConnection } from "../matrix/connection";
import type { Room } from "../matrix/room";
import { BrowserStore } from "../matrix/store";
import { movesWith, type Person, type Replica, type Thing } from "../world/replica";
import type { World } from "../world/world";
import { CameraRig } from "./camera";
import { CardMeshes } from "./cards";
import { type Appearance, Crowd } from "./crowd";
import { Footings } from "./footings";
import { Lenses } from "./lenses";
import { Scenery } from "./scenery";
import type { Stage } from "./stage";

const TEND_EVERY_MS = 1000;
/** For what no revision tells of: files that have loaded, and how large each card now looks. */
const SURVEY_EVERY_MS = 200;

interface Survey {
  replica: Replica;
  revision: number;
  live: boolean;
  atMs: number;
  things: Thing[];
  cameras: Thing[];
}

export interface Cast {
  myVisit: string | null;
  /** Those who are to be drawn. */
  people: Person[];
  /** From 0 to 1. */
  loudnessOf(visit: string): number;
}

export class Picture {
  readonly media: AssetCache;
  readonly scenery: Scenery;
  readonly crowd: Crowd;
  private readonly rig: CameraRig;
  readonly cards: CardMeshes;
  readonly lenses: Lenses;
  private readonly footings: Footings;
  private survey: Survey | null = null;
  private drawnMs = 0;
  /** As of the last frame of a live world. */
  private room: Room | null = null;

  constructor(
    readonly stage: Stage,
    private readonly world: World,
    matrix: MatrixConnection,
    defaultAvatar: Object3D,
  ) {
    const media = new AssetCache(matrix, new BrowserStore());
    this.media = media;
    this.scenery = new Scenery(media, stage, world.solids);
    this.crowd = new Crowd(media, stage, defaultAvatar);
    this.rig = new CameraRig(stage.camera);
    this.cards = new CardMeshes(media, stage, world.solids);
    this.lenses = new Lenses(stage);
    this.footings = new Footings(world.solids, stage.camera);
    stage.rehearse(defaultAvatar);
  }

  /**
   * Outside a live world nothing moves, so the last frame is left standing. In a hidden tab nothing
   * is rendered, but what has come is loaded and what has gone is freed.
   */
  draw(nowMs: number, room: Room, cast: Cast): void {
    const { world, stage } = this;
    const elapsedS = (nowMs - this.drawnMs) / 1000;
    this.drawnMs = nowMs;
    if (!world.live && !stage.stale) return;

    const beganMs = performance.now();
    const feet = world.player.drawnFeet(world.stepShare(nowMs));
    const placed = world.scene !== null && world.scene === this.scenery.url;
    if (placed) this.rig.follow(world.player, feet, world.solids, elapsedS);
    const centre = placed ? feet : this.rig.overlook(this.scenery.bounds);
    const people = world.live ? this.appearances(room, cast, feet) : [];
    const inTheWay = people.filter((person) => this.isInTheWay(person, cast));
    // A card's camera sees those too who would block one's own view.
    const lensLooks = this.lenses.isDue(nowMs);
    if (!lensLooks) for (const person of inTheWay) person.pose = null;
    this.crowd.update(people, elapsedS, lensLooks);
    if (world.live && room !== this.room) {
      this.room = room;
      this.cards.dropUnused();
    }
    const { things, cameras } = this.placeCards(nowMs);
    const seenFrom = placed && world.live && world.replica.complete ? feet : null;
    this.scenery.update(placed ? things : [], world.hand, seenFrom);
    if (document.hidden) return;
    this.lenses.update(world.live ? cameras : [], world.hand, nowMs);
    for (const { visit } of inTheWay) {
      const figure = this.crowd.figures.get(visit);
      if (figure) figure.root.visible = false;
    }
    stage.draw(centre, world.live ? nowMs : null);
    if (this.crowd.isDense) this.crowd.headroom.count(performance.now() - beganMs);
  }

  /** Whether to call `draw` though the tab is hidden, and so gets no frames. */
  wantsTending(nowMs: number): boolean {
    return document.hidden && nowMs - this.drawnMs >= TEND_EVERY_MS;
  }

  /** Most cards keep still, so most frames touch only those that have moved. */
  private placeCards(nowMs: number): Survey {
    const { replica, live, hand } = this.world;
    const { revision } = replica;
    const [last, moved] = [this.survey, replica.takeMoved()];
    const isSame = last?.replica === replica && last.revision === revision && last.live;
    if (isSame && live && nowMs - last.atMs < SURVEY_EVERY_MS) {
      // What is carried goes with the hand, before the host says so.
      const { held } = hand;
      const carried = held ? last.things.filter((thing) => movesWith(thing, held)) : [];
      this.cards.follow([...moved, ...carried], hand);
      return last;
    }
    const things = [...replica.things.values()];
    this.cards.survey(live ? things : [], hand);
    const cameras = things.filter(({ form }) => form.camera);
    this.survey = { replica, revision, live, atMs: nowMs, things, cameras };
    return this.survey;
  }

  /** People pass through each other, and all start on the same spot. */
  private isInTheWay({ visit, pose }: Appearance, { myVisit }: Cast): boolean {
    // The hand rests while one builds, and one's own body would hide the work.
    if (visit === myVisit) return !this.rig.showsSelf || this.world.hand.resting;
    return pose !== null && this.rig.isInside(pose.position);
  }

  private appearances(
    room: Room,
    { myVisit, people, loudnessOf }: Cast,
    feet: Vector3,
  ): Appearance[] {
    const { player, ride, replica } = this.world;
    const mine = { position: feet, rotation: player.rotation };
    return people.map(({ visit, userId, track, stance, seat }) => {
      const pose = visit === myVisit ? mine : track;
      const ground = pose && this.footings.under(pose, this.drawnMs);
      return {
        visit,
        userId,
        avatarUrl: room.avatarUrl(userId),
        pose,
        stance: visit === myVisit ? player.stance : stance,
        airborne: visit === myVisit ? !player.walker.grounded : !ground,
        platform: ground?.thing?.track,
        seat: (visit === myVisit ? ride.thing : seat && replica.thing(seat.card))?.track,
        loudness: pose ? loudnessOf(visit) : 0,
      };
    });
  }
}
