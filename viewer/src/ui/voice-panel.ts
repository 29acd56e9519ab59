/** The mute button and its meter, the voice settings, and the words about voice. */

import { Microphone } from "../audio/microphone";
import { Meter } from "../audio/nodes";
import type { Voice } from "../audio/voice";
import type { World } from "../world/world";
import { audienceOf } from "./audience";
import { Devices } from "./devices";
import { byId, setText } from "./dom";
import { schemeNow } from "./scheme";
import { type Advice, advise, describeLink, loudnessOf, Reminder } from "./voice-words";

const TROUBLE_MS = 30_000;
/** Of the meter's reading, what is left one tick later. */
const METER_FALL = 0.8;
/** For the mouth of someone who speaks but is not played here. */
const SYLLABLE_MS = 240;

export class VoicePanel {
  readonly microphone: Microphone;
  /** As shown. */
  advice: Advice | null = null;
  private readonly devices: Devices;
  private readonly meter: Meter;
  private readonly reminder = new Reminder();
  private source: MediaStreamAudioSourceNode | null = null;
  private trouble: { words: string; untilMs: number } | null = null;
  private present = false;
  private readonly button = byId<HTMLButtonElement>("mute");
  private readonly level = byId<HTMLMeterElement>("level");
  private readonly stage = byId<HTMLInputElement>("stage");
  private readonly relayOnly = byId<HTMLInputElement>("relay-only");

  constructor(
    private readonly voice: Voice,
    private readonly world: World,
    private readonly clock: () => number,
  ) {
    const trouble = (words: string | null) => this.report(words);
    this.meter = new Meter(voice.context);
    this.microphone = new Microphone(navigator.mediaDevices, {
      opened: (track) => this.measure(track),
      send: (track) => voice.setTrack(track),
      trouble,
    });
    this.devices = new Devices(this.microphone, voice, trouble);
    this.button.addEventListener("click", () => this.toggleMute());
    byId("release").addEventListener("click", () => this.microphone.release());
    this.stage.addEventListener("change", () => {
      voice.stage = this.stage.checked;
    });
    this.relayOnly.addEventListener("change", () => {
      voice.relayOnly = this.relayOnly.checked;
    });
  }

  /** For when the settings are shown. */
  listDevices(): void {
    this.devices.refresh();
  }

  toggleMute(): void {
    if (this.present) this.microphone.toggle();
  }

  pushToTalk(held: boolean): void {
    this.microphone.push(held && this.present);
  }

  /** The visit is over. */
  leave(): void {
    if (this.microphone.state !== "muted") this.report("You left the world, so you are muted.");
    this.microphone.release();
    this.present = this.voice.stage = false;
  }

  /** How far to open someone's mouth, from 0 to 1. */
  loudnessOf(visit: string, nowMs: number): number {
    const { voice } = this;
    const level = voice.levelOf(visit);
    if (level > 0 || !voice.speaking.has(visit)) return loudnessOf(level);
    const played = voice.placings.some((placing) => placing?.visit === visit);
    return played ? 0 : 0.4 + 0.3 * Math.sin((2 * Math.PI * nowMs) / SYLLABLE_MS);
  }

  /** `present` is whether this visit still belongs in the room. */
  update(present: boolean, linked: boolean): void {
    const { voice, trouble } = this;
    const { state, track } = this.microphone;
    const { status } = voice;
    const nowMs = this.clock();
    const loudness = track ? loudnessOf(this.meter.level) : 0;
    this.present = present;
    // Power that comes back must not put anyone on stage unawares.
    voice.stage &&= voice.mayStage;
    this.advice = advise({
      linked,
      problem: status.problem,
      trouble: trouble && nowMs < trouble.untilMs ? trouble.words : null,
      microphone: state,
      silenced: track?.muted === true,
      speaksMuted: this.reminder.hear(loudness, state === "muted", nowMs),
      byTouch: schemeNow() === "touch",
      audience: () => (voice.stage ? "everyone" : audienceOf(this.world, voice.acoustics.earshotM)),
    });
    setText(byId("link"), linked ? describeLink(status) : "");
    this.showBar(loudness);
    this.showSettings();
  }

  private showBar(loudness: number): void {
    const { advice, level } = this;
    const { state } = this.microphone;
    Object.assign(byId("voice").dataset, { microphone: state, tone: advice?.tone ?? "" });
    setText(byId("voice-words"), advice?.words ?? "");
    setText(byId("mute-words"), state === "muted" ? "Unmute" : "Mute");
    setText(byId("mute-state"), state === "live" ? "Microphone on" : "Muted");
    this.button.disabled = !this.present;
    const reading = Math.floor(100 * Math.max(loudness, level.value * METER_FALL)) / 100;
    if (reading !== level.value) level.value = reading;
  }

  private showSettings(): void {
    const { voice, stage, relayOnly } = this;
    byId("stage-choice").hidden = !voice.mayStage;
    byId("release").hidden = this.microphone.track === null;
    stage.checked = voice.stage;
    relayOnly.checked = voice.relayOnly;
    relayOnly.disabled = voice.relayForced;
  }

  private report(words: string | null): void {
    this.trouble = words === null ? null : { words, untilMs: this.clock() + TROUBLE_MS };
  }

  /** The meter has the device itself, so that it can be tried while muted. */
  private measure(track: MediaStreamTrack | null): void {
    this.source?.disconnect();
    this.source = track && this.voice.context.createMediaStreamSource(new MediaStream([track]));
    this.source?.connect(this.meter.input);
    if (track) this.devices.refresh();
  }
}
