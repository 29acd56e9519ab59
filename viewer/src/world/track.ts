/** Drawing the past: the host's clock as seen from here, and each entity's recent poses. */

import { Quaternion, Vector3 } from "three";
import { type Pose, positionOf, unpackRotation } from "../wire/poses";

const TICKS_PER_MS = 60 / 1000;
const DELAY_TICKS = 6;
const SEND_INTERVAL_TICKS = 3;
/** An error this large is a stall at one end, not jitter. */
const RESYNC_TICKS = 30;
/** Older samples are dropped. */
const MAX_SAMPLES = 16;
const MAX_LAG_TICKS = 48;
/** How much slower or faster a track may play while its lag changes. */
const LAG_RATE = 0.5;

export class HostClock {
  /** The host's tick at our time zero. */
  private offset: number;
  private shown = -Infinity;

  constructor(tick: number, nowMs: number) {
    this.offset = tick - nowMs * TICKS_PER_MS;
  }

  /** Messages are only ever late, so an early one counts for more. */
  observe(tick: number, nowMs: number): void {
    const error = tick - nowMs * TICKS_PER_MS - this.offset;
    if (Math.abs(error) > RESYNC_TICKS) this.offset += error;
    else this.offset += error * (error > 0 ? 0.2 : 0.05);
  }

  /** The fractional tick to draw, 100 ms behind the host. Never goes back. */
  shownTick(nowMs: number): number {
    this.shown = Math.max(this.shown, nowMs * TICKS_PER_MS + this.offset - DELAY_TICKS);
    return this.shown;
  }
}

interface Sample {
  tick: number;
  position: Vector3;
  rotation: Quaternion;
}

export class Track {
  /** As of the last `seek`. */
  readonly position = new Vector3();
  readonly rotation = new Quaternion();
  /** Oldest first, and never empty. */
  private readonly samples: Sample[];
  private newest: Sample;
  private resting = true;
  /**
   * In a crowd, far things come less often. Such a track is drawn this many ticks later still, or
   * it would stand and rush by turns.
   */
  private lag = 0;
  private wantedLag = 0;
  private lastGap = 0;
  private soughtTick: number;

  constructor(tick: number, pose: Pose) {
    this.newest = sampleOf(tick, pose);
    this.samples = [this.newest];
    this.soughtTick = tick;
    this.seek(tick);
  }

  /** The highest tick wins, and on a tie a pose from a view. */
  add(tick: number, pose: Pose, source: "frame" | "view", shownTick: number): void {
    const last = this.newest;
    if (tick < last.tick || (tick === last.tick && source === "frame")) return;
    if (tick === last.tick) this.samples.pop();
    else {
      this.noteGap(this.resting || source === "view" ? 0 : tick - last.tick);
      // The movement starts now, not at the last sample, which may be minutes old.
      const earliest = this.resting ? tick - SEND_INTERVAL_TICKS : -Infinity;
      const setOff = Math.max(shownTick - this.lag, earliest);
      if (last.tick < setOff && setOff < tick) this.samples.push({ ...last, tick: setOff });
    }
    this.newest = sampleOf(tick, pose);
    this.samples.push(this.newest);
    this.samples.splice(0, this.samples.length - MAX_SAMPLES);
    this.resting = source === "view";
  }

  /** Whether the last `seek` reached the newest pose. */
  get hasArrived(): boolean {
    return this.samples.length === 1;
  }

  /** Never guesses beyond the newest pose. */
  seek(shownTick: number): void {
    const most = LAG_RATE * Math.min(Math.max(shownTick - this.soughtTick, 0), DELAY_TICKS);
    this.lag += Math.max(-most, Math.min(this.wantedLag - this.lag, most));
    this.soughtTick = shownTick;
    const tick = shownTick - this.lag;
    while ((this.samples[1]?.tick ?? Infinity) <= tick) this.samples.shift();
    const [from = this.newest, to] = this.samples;
    this.position.copy(from.position);
    this.rotation.copy(from.rotation);
    if (!to || tick <= from.tick) return;
    const share = (tick - from.tick) / (to.tick - from.tick);
    this.position.lerp(to.position, share);
    this.rotation.slerp(to.rotation, share);
  }

  /** One long gap is a loss, and two are a pace. */
  private noteGap(ticks: number): void {
    const pace = Math.min(ticks, this.lastGap);
    this.wantedLag = pace > DELAY_TICKS ? Math.min(pace - SEND_INTERVAL_TICKS, MAX_LAG_TICKS) : 0;
    this.lastGap = ticks;
    if (this.resting && this.hasArrived) this.lag = 0;
  }
}

function sampleOf(tick: number, pose: Pose): Sample {
  return {
    tick,
    position: new Vector3(...positionOf(pose)),
    rotation: new Quaternion(...unpackRotation(pose[3])),
  };
}
