/** The page's ears and mouth. It outlasts every link, and so does the microphone's track. */

import type { Vector3 } from "three";
import type { Follower } from "../link/follower";
import type { Delivered } from "../link/link";
import type { Stance } from "../wire/messages";
import { MAX_BLOCKED, SLOTS, type Speaker } from "../wire/voice";
import type { World } from "../world/world";
import { DEFAULT_ACOUSTICS, gainAt, HEAD_HEIGHT_M } from "./acoustics";
import { type Death, Health, PROBLEMS, type VoiceStatus } from "./health";
import { Hearing } from "./hearing";
import { Meter } from "./nodes";
import { Output } from "./output";
import { Repairs } from "./pulse";
import { type Placing, Slot } from "./slot";

export const MAX_VOLUME = 2;
/** While a slot changes hands, its packets are watched this closely. */
const SWITCH_POLL_MS = 5;
/** A dead stream is told of for this long, unless the next call's is seen to work. */
const DEATH_TOLD_MS = 15_000;
const RELAY_ONLY_KEY = "worldroom.relay-only";

export interface Setting {
  clock(): number;
  follower(): Follower | null;
  visit(): string | null;
  /** User IDs. */
  blocked(): ReadonlySet<string>;
  isMember(userId: string): boolean;
  isTrusted(userId: string): boolean;
}

export class Voice {
  private readonly output = new Output();
  /** Its listener is kept at one's head. Suspended until a gesture, as `status` says. */
  readonly context: AudioContext = this.output.context;
  /** Whatever is connected to this is heard. */
  readonly master: AudioNode = this.output.master;
  /** The world's, as a host last told them. */
  acoustics = DEFAULT_ACOUSTICS;
  /** Whether one asks to be heard by everyone. It counts only with `mayStage`. */
  stage = false;
  mayStage = false;
  /** Set when the serving process demands it. */
  relayForced = false;
  /** The user IDs of those whom one sees and does not hear. */
  readonly muted = new Set<string>();
  private relayChosen = recallRelayOnly();
  private hearing: Hearing | null = null;
  /** Made once sound is allowed, since the first panner loads the HRTF tables. */
  private slots: Slot[] = [];
  private track: MediaStreamTrack | null = null;
  private microphone: MediaStreamAudioSourceNode | null = null;
  private readonly ownMeter = new Meter(this.context);
  private readonly volumes = new Map<string, number>();
  private readonly repairs = new Repairs();
  private death: { code: Death; seenMs: number } | null = null;
  private switchTimer: number | undefined;

  constructor(
    private readonly world: World,
    private readonly setting: Setting,
  ) {
    this.context.addEventListener("statechange", () => this.tick());
  }

  /** The visits that are speaking within earshot, one's own included. */
  get speaking(): ReadonlySet<string> {
    return this.hearing?.speaking ?? new Set();
  }

  get status(): VoiceStatus {
    const health = this.hearing?.health ?? new Health();
    const code = this.death?.code ?? (this.output.running ? null : "suspended");
    return { ...health.figures, problem: code && { code, message: PROBLEMS[code] } };
  }

  /** By slot: who is heard on it, and at what gain. */
  get placings(): (Placing | null)[] {
    return Array.from({ length: SLOTS }, (_, slot) => this.slots[slot]?.placing ?? null);
  }

  /** Whether calls go through a TURN server only. It is remembered, and a change calls afresh. */
  get relayOnly(): boolean {
    return this.relayForced || this.relayChosen;
  }

  set relayOnly(chosen: boolean) {
    const before = this.relayOnly;
    this.relayChosen = chosen;
    rememberRelayOnly(chosen);
    if (this.relayOnly !== before) this.setting.follower()?.redial();
  }

  /** The microphone, or null for none. It is never stopped here. */
  setTrack(track: MediaStreamTrack | null): void {
    if (track === this.track) return;
    this.track = track;
    this.hearing?.send(track);
    this.microphone?.disconnect();
    this.microphone = track && this.context.createMediaStreamSource(new MediaStream([track]));
    this.microphone?.connect(this.ownMeter.input);
  }

  /** "" is the system's choice. Rejects with a message that is fit to show. */
  setOutput(deviceId: string): Promise<void> {
    return this.output.route(deviceId);
  }

  /** Of amplitude, from 0 to `MAX_VOLUME`. */
  setVolume(userId: string, gain: number): void {
    if (Number.isFinite(gain)) this.volumes.set(userId, Math.min(Math.max(gain, 0), MAX_VOLUME));
  }

  volumeOf(userId: string): number {
    return this.volumes.get(userId) ?? 1;
  }

  /** The RMS at their mouth, whatever the distance; speech is near 0.1. 0 if they have no slot. */
  levelOf(visit: string): number {
    if (visit === this.setting.visit()) return this.track ? this.ownMeter.level : 0;
    return this.slots.find(({ placing }) => placing?.visit === visit)?.meter.level ?? 0;
  }

  isOnStage(visit: string): boolean {
    if (visit === this.setting.visit()) return this.stage && this.mayStage;
    return this.hearing?.named.some((named) => named?.visit === visit && named.stage) ?? false;
  }

  /** Every message from the host, after the world has had it. */
  message(message: Delivered): void {
    if (message.type === "welcome") this.begin();
    const { hearing } = this;
    if (!hearing) return;
    if (message.type === "acoustics") {
      this.acoustics = message.acoustics;
      this.mayStage = message.mayStage;
    }
    if (message.type === "slots") hearing.name(message.slots);
    if (message.type === "speaking") hearing.speaking = new Set(message.visits);
    if (message.type === "counts")
      hearing.count(message, this.output.running, this.setting.clock());
    if ("call" in message && this.hostIsTrusted()) hearing.followSfu(message);
    // A hidden tab's timers are slowed down, but its messages are not.
    if (message.type === "slots" || document.hidden) this.mix();
  }

  ended(): void {
    this.hearing?.end();
    this.hearing = null;
    this.playStreams();
  }

  tick(): void {
    const { hearing, setting } = this;
    // The host then gives their slots to others.
    const unheard = new Set([...setting.blocked(), ...this.muted]);
    hearing?.wish({
      type: "voice",
      hearing: this.output.running,
      stage: this.stage,
      blocked: [...unheard].filter(setting.isMember).slice(0, MAX_BLOCKED),
      sfu: this.hostIsTrusted(),
    });
    this.mix();
    this.watchHealth(setting.clock());
  }

  /** A caretaker may be anyone, and is not let open connections at will. */
  private hostIsTrusted(): boolean {
    const host = this.setting.follower()?.line?.peer;
    return host !== undefined && this.setting.isTrusted(host.userId);
  }

  private watchHealth(nowMs: number): void {
    const { hearing, death } = this;
    hearing?.poll(nowMs);
    const code = hearing?.health.dead;
    if (code) {
      this.death = { code, seenMs: nowMs };
      if (this.repairs.take(nowMs)) this.setting.follower()?.redial();
    } else if (death) {
      const over = hearing?.health.disproves(death.code) || nowMs - death.seenMs > DEATH_TOLD_MS;
      if (over) this.death = null;
    }
  }

  private begin(): void {
    const line = this.setting.follower()?.line;
    if (!line?.call.streams) return;
    this.hearing = new Hearing(line.link, line.call.streams, () => this.playStreams());
    this.hearing.send(this.track);
    this.playStreams();
    this.tick();
  }

  private playStreams(): void {
    for (const [index, slot] of this.slots.entries()) {
      slot.play(this.hearing?.tracks(index) ?? []);
    }
  }

  private mix(): void {
    clearTimeout(this.switchTimer);
    if (!this.output.running) return;
    if (this.slots.length === 0) {
      this.slots = Array.from({ length: SLOTS }, () => new Slot(this.context, this.master));
      this.playStreams();
    }
    const { player } = this.world;
    const ears = headOf(player.walker.feet, player.stance);
    this.output.placeEars(ears, player.lookRotation);
    const named = this.hearing?.named ?? [];
    const speakers = this.slots.map((slot, index) => {
      const speaker = this.hearing?.speakerOn(index) ?? null;
      slot.place(speaker && this.placingOf(speaker, ears));
      return speaker;
    });
    if (named.some((speaker, index) => speaker !== speakers[index])) {
      this.switchTimer = window.setTimeout(() => this.mix(), SWITCH_POLL_MS);
    }
  }

  /** Null for a voice that is not to be heard. */
  private placingOf({ visit, stage }: Speaker, ears: Vector3): Placing | null {
    const person = this.world.replica.people.get(visit);
    if (!person || this.setting.blocked().has(person.userId)) return null;
    if (this.muted.has(person.userId)) return null;
    const volume = this.volumeOf(person.userId);
    if (stage) return { visit, gain: volume, head: null };
    if (!person.track) return null;
    const head = headOf(person.track.position, person.stance);
    return { visit, gain: volume * gainAt(this.acoustics, head.distanceTo(ears)), head };
  }
}

function headOf(feet: Vector3, stance: Stance): Vector3 {
  return feet.clone().setY(feet.y + HEAD_HEIGHT_M[stance]);
}

function recallRelayOnly(): boolean {
  try {
    return localStorage.getItem(RELAY_ONLY_KEY) === "true";
  } catch {
    return false;
  }
}

function rememberRelayOnly(chosen: boolean): void {
  try {
    localStorage.setItem(RELAY_ONLY_KEY, String(chosen));
  } catch {
    // With storage forbidden, the choice lasts as long as the page.
  }
}
