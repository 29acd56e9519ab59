/** Voice in words and shares: why one cannot hear or be heard, and how the link fares. */

import type { VoiceStatus } from "../audio/health";
import type { Microphone } from "../audio/microphone";
import type { Audience } from "./audience";

/** A meter or a mouth runs between these, in dB from full scale. */
const [QUIET_DB, LOUD_DB] = [-50, -18];
const SPEECH_LOUDNESS = 0.45;
/** A cough or a key is shorter. */
const SPEECH_MS = 500;
const REMINDER_MS = 3000;
/** A hidden tab's ticks are far apart, and one loud sample there is not a second of speech. */
const MAX_STEP_MS = 100;

export interface Advice {
  /** Stable, for scripts. */
  code: string;
  tone: "bad" | "waiting" | "good";
  words: string;
}

export interface VoiceSituation {
  linked: boolean;
  problem: VoiceStatus["problem"];
  /** With a microphone or speakers, of late. */
  trouble: string | null;
  microphone: Microphone["state"];
  /** The device is open, and the system gives it no sound. */
  silenced: boolean;
  speaksMuted: boolean;
  byTouch?: boolean;
  /** Asked only while one is heard. */
  audience(): Audience;
}

/** The first thing that stands between the user and a conversation. */
export function advise(now: VoiceSituation): Advice | null {
  const { problem, microphone } = now;
  const note = (code: string, words: string): Advice => ({ code, tone: "waiting", words });
  if (now.linked && problem) {
    const tone = problem.code === "suspended" ? "waiting" : "bad";
    return { code: problem.code, tone, words: problem.message };
  }
  if (now.trouble) return { code: "device", tone: "bad", words: now.trouble };
  if (microphone === "opening") {
    return note("opening", "Waiting for the microphone. Allow it if the browser asks.");
  }
  if (microphone === "muted") {
    const how = now.byTouch ? "Tap the microphone" : "Press M, or hold T,";
    return now.speaksMuted ? note("muted", `You are muted. ${how} to be heard.`) : null;
  }
  if (now.silenced) {
    return note("silenced", "The system has muted your microphone. Check its switch and settings.");
  }
  if (!now.linked) return note("unlinked", "Nobody hears you until the page is connected.");
  const audience = now.audience();
  if (audience === "everyone")
    return { code: "stage", tone: "good", words: "On stage: everyone hears you." };
  return audience === "some" ? null : note("alone", "Nobody is within earshot.");
}

export function describeLink({ route, relayProtocol, roundTripMs, loss, arriving }: VoiceStatus) {
  if (!route) return "";
  const over = relayProtocol ? ` over ${relayProtocol.toUpperCase()}` : "";
  const way = route === "direct" ? "Direct" : `Relayed${over}`;
  const trip = roundTripMs === null ? "" : ` · ${Math.max(1, Math.round(roundTripMs))} ms`;
  const lost = loss === null ? "" : ` · ${Math.round(100 * loss)}% lost`;
  return `${way}${trip}\n${arriving ? "Voices arrive" : "No voices"}${lost}`;
}

/** From a root mean square to a share from 0 to 1 that grows as the ear hears it. */
export function loudnessOf(level: number): number {
  const share = (20 * Math.log10(level) - QUIET_DB) / (LOUD_DB - QUIET_DB);
  return share > 0 ? Math.min(share, 1) : 0;
}

/** Notices someone who talks to a muted microphone. */
export class Reminder {
  private spokenMs = 0;
  private lastMs = 0;
  private untilMs = -Infinity;

  /** Whether to remind them. */
  hear(loudness: number, muted: boolean, nowMs: number): boolean {
    const stepMs = Math.min(nowMs - this.lastMs, MAX_STEP_MS);
    const speaks = loudness > SPEECH_LOUDNESS;
    this.lastMs = nowMs;
    const spokenMs = this.spokenMs + (speaks ? stepMs : -stepMs / 2);
    this.spokenMs = muted ? Math.max(0, Math.min(spokenMs, SPEECH_MS)) : 0;
    if (!muted) this.untilMs = -Infinity;
    else if (this.spokenMs === SPEECH_MS) this.untilMs = nowMs + REMINDER_MS;
    return nowMs < this.untilMs;
  }
}
