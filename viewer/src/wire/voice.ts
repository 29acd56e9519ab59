/** The `control` messages about voice. docs/protocol.md says what they mean. */

import { flag, integer, type Json, list, object, optional, ProtocolError, text } from "./json";
import { MAX_U32 } from "./poses";

export const SLOTS = 4;
export const MAX_BLOCKED = 400;

export interface Acoustics {
  referenceM: number;
  rolloff: number;
  earshotM: number;
}

export interface Speaker {
  visit: string;
  /** The CSRC of their packets. */
  source: number;
  stage: boolean;
  /** They come on the SFU's stream for the slot, and not on the host's. */
  sfu: boolean;
}

/** Voice packets since `welcome`, at one end of a link. */
export interface Counts {
  received: number;
  sent: number;
}

export type SfuNews =
  | { type: "sfu_offer" | "sfu_answer"; call: number; sdp: string }
  | { type: "sfu_only"; call: number; only: boolean }
  | { type: "sfu_hangup"; call: number };

export type OfSfu =
  | { type: "sfu_reply"; call: number; answer: string; offer: string }
  | { type: "sfu_hangup"; call: number }
  | { type: "level"; level: number };

export type VoiceNews =
  | SfuNews
  | { type: "acoustics"; acoustics: Acoustics; mayStage: boolean }
  | { type: "slots"; slots: (Speaker | null)[] }
  | { type: "speaking"; visits: string[] }
  | ({ type: "counts"; timeMs: number | null } & Counts);

export interface VoiceWishes {
  type: "voice";
  hearing: boolean;
  stage: boolean;
  blocked: string[];
  sfu: boolean;
}

export function parseAcoustics(message: Json): VoiceNews {
  const acoustics = {
    referenceM: amount(message.reference, "reference"),
    rolloff: amount(message.rolloff, "rolloff"),
    earshotM: amount(message.earshot, "earshot"),
  };
  if (!acoustics.referenceM || !acoustics.earshotM) {
    throw new ProtocolError("reference and earshot must be above 0");
  }
  return { type: "acoustics", acoustics, mayStage: flag(message.may_stage, "may_stage") };
}

export function parseSlots(message: Json): VoiceNews {
  const slots = list(message.slots, "slots", (item) => optional(item, parseSpeaker));
  if (slots.length !== SLOTS) throw new ProtocolError(`there must be ${SLOTS} slots`);
  return { type: "slots", slots };
}

export function parseSpeaking(message: Json): VoiceNews {
  return { type: "speaking", visits: list(message.visits, "visits", (id) => text(id, "visit")) };
}

export function parseCounts(message: Json): VoiceNews {
  const count = (key: string) => integer(message[key] ?? 0, key, 0, Number.MAX_SAFE_INTEGER);
  const timeMs = parseTime(message.time);
  return { type: "counts", received: count("received"), sent: count("sent"), timeMs };
}

export function parseSfu(type: SfuNews["type"], message: Json): SfuNews {
  const call = integer(message.call, "call", 0, Number.MAX_SAFE_INTEGER);
  if (type === "sfu_hangup") return { type, call };
  if (type === "sfu_only") return { type, call, only: flag(message.only, "only") };
  return { type, call, sdp: text(message.sdp, "sdp") };
}

export function parseTime(value: unknown): number | null {
  return integer(value ?? 0, "time", 0, Number.MAX_SAFE_INTEGER) || null;
}

function parseSpeaker(value: unknown): Speaker {
  const speaker = object(value, "a slot");
  return {
    visit: text(speaker.visit, "visit"),
    source: integer(speaker.source, "source", 0, MAX_U32),
    stage: flag(speaker.stage, "stage"),
    sfu: flag(speaker.sfu, "sfu"),
  };
}

function amount(value: unknown, name: string): number {
  if (typeof value === "number" && Number.isFinite(value) && value >= 0) return value;
  throw new ProtocolError(`${name} is not a number from 0 up`);
}
