/** The sounds of the scene and of cards, as the player hears them. See docs/sound.md. */

import type { Vector3 } from "three";
import { gainAt, HEAD_HEIGHT_M } from "../audio/acoustics";
import type { Voice } from "../audio/voice";
import type { Delivered } from "../link/link";
import type { Media } from "../matrix/connection";
import type { World } from "../world/world";
import { Clips } from "./clips";
import { WorldClock } from "./clock";
import { MAX_SOUND_S } from "./files";
import { type Emitter, gainOf, type Playback } from "./playback";
import { Playing } from "./playing";

const MAX_PLAYING = 16;
/** A gain of -60 dB. */
const INAUDIBLE = 0.001;
const LOAD_AHEAD_S = 10;
/** A sound that has been further than this from its place for so many ticks jumps there. */
const MAX_SLIP_S = 0.03;
const SLIPPED_TICKS = 10;
/** Lets a scene's one-shot be heard from its very beginning. */
const BEGIN_IN_S = 0.2;

export interface Setting {
  clock(): number;
  emitters(): readonly Emitter[];
  /** User IDs. */
  blocked(): ReadonlySet<string>;
  /** False once the page is out of the room. */
  isPresent(): boolean;
}

interface Heard {
  /** Text is the ID of a card. */
  source: Emitter | string;
  playback: Playback;
  position: Vector3 | null;
  gain: number;
}

export class Soundscape {
  readonly worldClock = new WorldClock();
  private readonly clips: Clips;
  private readonly playing = new Map<Emitter | string, Playing>();
  /** The scene's one-shots, with the time at which this listener's began. */
  private readonly begun = new WeakMap<Emitter, Playback>();
  private emitters: readonly Emitter[] = [];
  /** The world's time less the context's: the latest readings, and the one that all sounds use. */
  private readings: number[] = [];
  private aheadS = 0;

  constructor(
    private readonly world: World,
    private readonly voice: Pick<Voice, "context" | "master" | "acoustics">,
    media: Media,
    private readonly setting: Setting,
  ) {
    this.clips = new Clips(voice.context, media, setting.clock);
  }

  /** For the snapshot. */
  get report() {
    return [...this.playing].map(([source, { gain }]) => ({
      card: typeof source === "string" ? source : null,
      gain,
    }));
  }

  message(message: Delivered): void {
    if (message.type === "welcome") {
      this.worldClock.startOver();
      // It may be another world's host.
      this.clips.forgetUnwanted();
    }
    if ((message.type === "welcome" || message.type === "counts") && message.timeMs !== null) {
      this.worldClock.hear(message.timeMs, this.setting.clock());
    }
  }

  /** Nothing is fetched or decoded until the browser lets the page be heard. */
  tick(): void {
    const { clips, playing, setting } = this;
    if (this.emitters !== setting.emitters()) clips.forgetEmbedded();
    this.emitters = setting.emitters();
    const timeS = setting.isPresent() ? this.keepTime() : null;
    const chosen = timeS === null ? [] : this.choose(timeS);
    clips.want(chosen.map(({ playback }) => playback.file));
    const ready = new Map(chosen.map((heard) => [heard.source, heard]));
    for (const [source, sound] of playing) {
      const { file, startS, loop } = ready.get(source)?.playback ?? {};
      const was = sound.playback;
      const isSame = file === was.file && startS === was.startS && loop === was.loop;
      if (isSame && sound.aheadS === this.aheadS && clips.get(was.file)) continue;
      sound.stop();
      playing.delete(source);
    }
    for (const heard of chosen) this.play(heard, timeS ?? 0);
  }

  private play({ source, playback, position, gain }: Heard, timeS: number): void {
    const [sound, clip] = [this.playing.get(source), this.clips.get(playback.file)];
    sound?.place(gain, position);
    if (sound || !clip) return;
    const waited = typeof source !== "string" && playback.startS === null && !playback.loop;
    const timed = waited ? { ...playback, startS: timeS + BEGIN_IN_S } : playback;
    if (waited) this.begun.set(source, timed);
    const { master } = this.voice;
    this.playing.set(source, new Playing(master, clip, timed, this.aheadS, gain, position));
  }

  /** The world's time, or null while nothing can be played. */
  private keepTime(): number | null {
    const { context } = this.voice;
    // What is leaving the speakers, so that a slow headset is in step too.
    const { contextTime, performanceTime } = context.getOutputTimestamp();
    const timeS = this.worldClock.read(performanceTime ?? 0);
    if (context.state !== "running" || !contextTime || timeS === null) return null;
    const latest = timeS - contextTime;
    this.readings = [...this.readings, latest].slice(-SLIPPED_TICKS);
    const slipped = this.readings.every((each) => Math.abs(each - this.aheadS) > MAX_SLIP_S);
    if (slipped || this.playing.size === 0) this.aheadS = latest;
    return timeS;
  }

  private choose(timeS: number): Heard[] {
    const { player, replica, hand } = this.world;
    const { feet } = player.walker;
    const ears = feet.clone().setY(feet.y + HEAD_HEIGHT_M[player.stance]);
    const all = this.emitters.map((source): Heard => {
      const { spread } = source;
      const playback = this.begun.get(source) ?? source.playback;
      const gain = playback.gain * (spread ? gainOf(spread, ears) : 1);
      return { source, playback, position: spread?.position ?? null, gain };
    });
    for (const thing of replica.things.values()) {
      const playback = thing.form.sound;
      if (!playback || this.setting.blocked().has(thing.card.owner)) continue;
      const position = hand.drawnPosition(thing).clone();
      const gain = playback.gain * gainAt(this.voice.acoustics, position.distanceTo(ears));
      all.push({ source: thing.card.id, playback, position, gain });
    }
    return all
      .filter(({ gain, playback }) => gain >= INAUDIBLE && this.isDue(playback, timeS))
      .sort((a, b) => b.gain - a.gain)
      .slice(0, MAX_PLAYING);
  }

  /** Whether it plays now or soon, as far as is known. */
  private isDue({ file, loop, startS }: Playback, timeS: number): boolean {
    if (this.clips.hasFailed(file)) return false;
    const lengthS = loop ? Infinity : (this.clips.lengthS(file) ?? MAX_SOUND_S);
    return startS === null || (timeS >= startS - LOAD_AHEAD_S && timeS < startS + lengthS);
  }
}
