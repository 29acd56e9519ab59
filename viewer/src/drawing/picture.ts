/** Turns the world as it stands into one frame. */

import { type Object3D, Vector3 } from "three";
import { AssetCache } from "../matrix/cache";
import type { MatrixConnection } from "../matrix/connection";
import type { Room } from "../matrix/room";
import { BrowserStore } from "../matrix/store";
import type { Person } from "../world/replica";
import type { Track } from "../world/track";
import type { World } from "../world/world";
import { CameraRig } from "./camera";
import { CardMeshes } from "./cards";
import { type Appearance, Crowd } from "./crowd";
import { Scenery } from "./scenery";
import type { Stage } from "./stage";

const KNEE_M = 0.4;
const DOWN = new Vector3(0, -1, 0);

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
  private drawnMs = 0;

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
    stage.rehearse(defaultAvatar);
  }

  /** Outside a live world nothing moves, so the last frame is left standing. */
  draw(nowMs: number, room: Room, cast: Cast): void {
    const { world, stage } = this;
    const elapsedS = (nowMs - this.drawnMs) / 1000;
    this.drawnMs = nowMs;
    if (!world.live && !stage.stale) return;

    const feet = world.player.drawnFeet(world.stepShare(nowMs));
    const placed = world.scene !== null && world.scene === this.scenery.url;
    if (placed) this.rig.follow(world.player, feet, world.solids, elapsedS);
    const centre = placed ? feet : this.rig.overlook(this.scenery.bounds);
    this.crowd.update(world.live ? this.appearances(room, cast, feet) : [], elapsedS);
    this.cards.update(world.live ? world.replica.things.values() : [], world.hand);
    const seenFrom = placed && world.live && world.replica.complete ? feet : null;
    this.scenery.update(placed ? world.replica.things.values() : [], world.hand, seenFrom);
    stage.draw(centre, world.live ? nowMs : null);
  }

  private appearances(
    room: Room,
    { myVisit, people, loudnessOf }: Cast,
    feet: Vector3,
  ): Appearance[] {
    const { player } = this.world;
    const mine = this.rig.showsSelf ? { position: feet, rotation: player.rotation } : null;
    // People pass through each other, and all start on the same spot.
    const unlessInTheWay = (track: Track | null) =>
      track && this.rig.isInside(track.position) ? null : track;
    return people.map(({ visit, userId, track, stance }) => {
      const pose = visit === myVisit ? mine : unlessInTheWay(track);
      const ground = pose && this.groundUnder(pose.position);
      return {
        visit,
        userId,
        avatarUrl: room.avatarUrl(userId),
        pose,
        stance: visit === myVisit ? player.stance : stance,
        airborne: visit === myVisit ? !player.walker.grounded : !ground,
        platform: ground?.thing?.track,
        loudness: pose ? loudnessOf(visit) : 0,
      };
    });
  }

  private groundUnder(feet: Vector3) {
    return this.world.solids.cast(feet.clone().setY(feet.y + KNEE_M), DOWN, 2 * KNEE_M);
  }
}
