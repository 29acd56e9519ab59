/** The JSON messages of the `control` channel. docs/protocol.md says what they mean. */

import { flag, integer, type Json, list, object, optional, ProtocolError, text } from "./json";
import { MAX_ENTITY, MAX_U32, type Pose, parsePose, type Vec3 } from "./poses";
import {
  type OfSfu,
  parseAcoustics,
  parseCounts,
  parseSfu,
  parseSlots,
  parseSpeaking,
  parseTime,
  type VoiceNews,
  type VoiceWishes,
} from "./voice";

export const PROTOCOL_VERSION = 1;
const MAX_MESSAGE_BYTES = 128 * 1024;
const MAX_STANDBYS = 2;
const MAX_SEAT_M = 100;

/** One visit of one account, and the device whose inbox reaches it. */
export interface Peer {
  userId: string;
  deviceId: string;
  visit: string;
}

export function isSamePeer(one: Peer, other: Peer | null): boolean {
  return (
    one.userId === other?.userId && one.deviceId === other.deviceId && one.visit === other.visit
  );
}

export interface Card {
  id: string;
  spec: Json;
  owner: string;
  holder: string | null;
  lease: number;
  temporary: boolean;
  /** People cannot pass through it. */
  solid: boolean;
  /** In the world, for a card with a parent. Otherwise the spec has it. */
  scale: Vec3 | null;
  /** The card that it is fixed to, and its pose in that card's frame, in unscaled metres. */
  carrier: { card: string; pose: Pose } | null;
  /** The node of the scene that it is, if the scene owns it. */
  node: number | null;
  /** Equal for cards and groups that look the same. */
  look: string;
}

export const STANCES = ["stand", "crouch", "sit", "fly"] as const;
export type Stance = (typeof STANCES)[number];

/** Where on a card someone sits. */
export interface Seating {
  card: string;
  /** The point under the hips, in unscaled metres along the card's axes. */
  at: Vec3;
}

interface Update {
  entity: number;
  pose: Pose;
  card: Card | null;
  stance: Stance | null;
  /** It counts wherever `stance` is given. */
  seat?: Seating | null;
}

export interface Answer {
  id: number;
  error: string | null;
  lease: number | null;
  /** What `describe` asked for. Unchecked. */
  value?: unknown;
}

/** From a card, to this viewer. */
export interface Notice {
  /** `said`, `used`, `travel` or `fault`. Any other is to be passed over. */
  kind: string;
  card: string;
  name: string;
  text: string;
  /** A visit. */
  person: string | null;
  line: number;
  /** The user ID of the owner of a card that speaks. */
  owner?: string;
}

export interface Welcome {
  type: "welcome";
  epoch: number;
  tick: number;
  entity: number | null;
  saving: boolean;
  /** By the world's clock. */
  timeMs: number | null;
}

export interface Place {
  type: "place";
  warp: number;
  pose: Pose;
  scene: string;
}

export interface View {
  type: "view";
  tick: number;
  departed: string[];
  arrived: { visit: string; userId: string }[];
  delete: number[];
  create: (Update & { person: string | null })[];
  update: Update[];
  answers: Answer[];
  complete: boolean;
  /** Whether one may fly, if that is news. */
  fly: boolean | null;
  notices?: Notice[];
}

export interface Bye {
  type: "bye";
  code: string;
  message: string;
  successor: Peer | null;
}

export type HostMessage =
  | Welcome
  | Place
  | View
  | Bye
  | VoiceNews
  | { type: "seated"; seat: Seating | null }
  | { type: "standbys"; standbys: Peer[] }
  | { type: "beat"; tick: number | null };

type Definable = "behavior" | "prefab";

export type Command =
  | { type: "edit"; card: string; changes: Json }
  | { type: "rebuild"; card: string; spec: Json }
  | { type: "use"; card: string; action?: "hover" | "unhover"; position?: Vec3; text?: string }
  | { type: "define"; kind: Definable; name: string; value?: string | Json }
  | { type: "describe"; kind: Definable; name?: string }
  | { type: "spawn"; card: string; spec: Json; velocity?: Vec3 }
  | { type: "delete" | "grab"; card: string }
  | { type: "release"; card: string; lease: number; velocity?: Vec3 };

export type FollowerMessage =
  | { type: "hello"; version: number; pose?: Pose; scene?: string }
  | { type: "beat" | "unseat" }
  | { type: "steer"; forward: number; right: number }
  | { type: "stance"; stance: Stance }
  | { type: "wait"; hears: boolean }
  | { type: "bye"; code: string; message: string }
  | VoiceWishes
  | OfSfu
  | (Command & { id: number });

/** A `welcome` of another protocol version, whose other keys may mean anything. */
export class VersionError extends ProtocolError {}

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true });

export function encodeMessage(message: FollowerMessage): Uint8Array<ArrayBuffer> {
  return encoder.encode(JSON.stringify(message));
}

/** Throws only `ProtocolError`, whatever the bytes. */
export function decodeMessage(bytes: Uint8Array): HostMessage {
  const message = parseJson(bytes);
  switch (message.type) {
    case "welcome":
      return parseWelcome(message);
    case "place":
      return {
        type: "place",
        warp: integer(message.warp, "warp", 0, 255),
        pose: parsePose(message.pose),
        scene: text(message.scene, "scene"),
      };
    case "seated":
      return { type: "seated", seat: optional(message.seat, parseSeating) };
    case "view":
      return parseView(message);
    case "standbys": {
      const standbys = list(message.standbys, "standbys", parsePeer);
      if (standbys.length > MAX_STANDBYS) throw new ProtocolError("there are too many standbys");
      return { type: "standbys", standbys };
    }
    case "beat":
      // A tick of 0 is the default, and says nothing of the host's clock.
      return { type: "beat", tick: optional(message.tick, parseTick) || null };
    case "acoustics":
      return parseAcoustics(message);
    case "slots":
      return parseSlots(message);
    case "speaking":
      return parseSpeaking(message);
    case "counts":
      return parseCounts(message);
    case "sfu_offer":
    case "sfu_answer":
    case "sfu_only":
    case "sfu_hangup":
      return parseSfu(message.type, message);
    case "bye":
      return {
        type: "bye",
        code: text(message.code, "code"),
        message: text(message.message ?? "", "message"),
        successor: optional(message.successor, parsePeer),
      };
    default:
      throw new ProtocolError("a message has an unknown type");
  }
}

function parseJson(bytes: Uint8Array): Json {
  if (bytes.length > MAX_MESSAGE_BYTES) throw new ProtocolError("a message is too large");
  let value: unknown;
  try {
    value = JSON.parse(decoder.decode(bytes));
  } catch {
    throw new ProtocolError("a message is not JSON");
  }
  return object(value, "a message");
}

const parseTick = (value: unknown) => integer(value, "tick", 0, MAX_U32);
const parseEntity = (value: unknown) => integer(value, "entity", 0, MAX_ENTITY);
const parseLease = (value: unknown) => integer(value, "lease", 0, Number.MAX_SAFE_INTEGER);
const parseVisit = (value: unknown) => text(value, "visit");

function parseWelcome(message: Json): Welcome {
  const version = integer(message.version, "version", 0, MAX_U32);
  if (version !== PROTOCOL_VERSION) {
    throw new VersionError(`protocol version ${version} is not ${PROTOCOL_VERSION}`);
  }
  return {
    type: "welcome",
    epoch: integer(message.epoch, "epoch", 0, MAX_U32),
    tick: parseTick(message.tick),
    entity: optional(message.entity, parseEntity),
    saving: flag(message.saving, "saving"),
    timeMs: parseTime(message.time),
  };
}

function parseView(message: Json): View {
  return {
    type: "view",
    tick: parseTick(message.tick),
    departed: list(message.departed, "departed", parseVisit),
    arrived: list(message.arrived, "arrived", (item) => {
      const person = object(item, "an arrival");
      return { visit: parseVisit(person.visit), userId: text(person.user_id, "user_id") };
    }),
    delete: list(message.delete, "delete", parseEntity),
    create: list(message.create, "create", parseCreate),
    update: list(message.update, "update", parseUpdate),
    answers: list(message.answers, "answers", parseAnswer),
    complete: flag(message.complete, "complete"),
    fly: optional(message.fly, (fly) => flag(fly, "fly")),
    notices: list(message.notices, "notices", parseNotice),
  };
}

function parseUpdate(value: unknown): Update {
  const update = object(value, "an entity");
  return {
    entity: parseEntity(update.entity),
    pose: parsePose(update.pose),
    card: optional(update.card, parseCard),
    stance: optional(update.stance, parseStance),
    seat: optional(update.seat, parseSeating),
  };
}

function parseSeating(value: unknown): Seating {
  const { card, at } = object(value, "seat");
  const isNear = (metres: unknown) => typeof metres === "number" && Math.abs(metres) <= MAX_SEAT_M;
  if (!Array.isArray(at) || at.length !== 3 || !at.every(isNear)) {
    throw new ProtocolError("a seat must be at three numbers near its card");
  }
  return { card: text(card, "a seat's card"), at: at as Vec3 };
}

function parseNotice(value: unknown): Notice {
  const notice = object(value, "a notice");
  return {
    kind: text(notice.kind, "kind"),
    card: text(notice.card, "a notice's card"),
    name: text(notice.name ?? "", "name"),
    text: text(notice.text ?? "", "text"),
    person: optional(notice.person, parseVisit),
    line: integer(notice.line ?? 0, "line", 0, Number.MAX_SAFE_INTEGER),
    ...(notice.owner ? { owner: text(notice.owner, "owner") } : {}),
  };
}

function parseCreate(value: unknown): View["create"][number] {
  const update = parseUpdate(value);
  const person = optional(object(value, "an entity").person, parseVisit);
  if ((person === null) === (update.card === null)) {
    throw new ProtocolError("a new entity must be either a person or a card");
  }
  return { ...update, person };
}

function parseCard(value: unknown): Card {
  const card = object(value, "card");
  return {
    id: text(card.id, "a card's id"),
    spec: object(card.spec, "spec"),
    owner: text(card.owner, "owner"),
    holder: optional(card.holder, (holder) => text(holder, "holder")),
    lease: parseLease(card.lease ?? 0),
    temporary: flag(card.temporary, "temporary"),
    solid: flag(card.solid, "solid"),
    scale: optional(card.scale, parseScale),
    carrier: optional(card.carrier, (value) => {
      const carrier = object(value, "carrier");
      return { card: text(carrier.card, "a carrier's card"), pose: parsePose(carrier.pose) };
    }),
    node: optional(card.node, (node) => integer(node, "node", 0, MAX_U32)),
    look: text(card.look ?? "", "look"),
  };
}

function parseScale(value: unknown): Vec3 {
  const isSize = (size: unknown) => typeof size === "number" && size > 0;
  if (Array.isArray(value) && value.length === 3 && value.every(isSize)) return value as Vec3;
  throw new ProtocolError("scale must be three positive numbers");
}

/** One from a later release reads as standing. */
function parseStance(value: unknown): Stance {
  return STANCES.find((stance) => stance === text(value, "stance")) ?? "stand";
}

function parseAnswer(value: unknown): Answer {
  const answer = object(value, "an answer");
  return {
    id: integer(answer.id, "id", Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER),
    error: optional(answer.error, (error) => text(error, "error")),
    lease: optional(answer.lease, parseLease),
    value: answer.value,
  };
}

function parsePeer(value: unknown): Peer {
  const peer = object(value, "a peer");
  return {
    userId: text(peer.user_id, "user_id"),
    deviceId: text(peer.device_id, "device_id"),
    visit: parseVisit(peer.visit),
  };
}
