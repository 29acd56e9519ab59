/** What only one tab of a device may do: sync, and keep its keys. The others ask that tab. */

import type { Json } from "../../wire/json";
import type { Signal, StateEvent } from "../connection";

/** A room that the account has joined, or is invited to. */
export interface RoomSummary {
  roomId: string;
  /** As other clients would show it. */
  name: string;
  /** Null once joined. */
  inviter: string | null;
  isWorld: boolean;
  /** For a joined world, what `Room` needs to find its scene, preview and hosts. */
  state: StateEvent[];
}

export type News =
  | { kind: "state"; roomId: string; events: StateEvent[] }
  /** `guest` is the content's `dev.worldroom.guest`, unchecked. */
  | { kind: "chat"; roomId: string; sender: string; text: string; guest?: unknown }
  /** From an encrypted room, only if it came by Olm from the device that it names. */
  | { kind: "signal"; roomId: string; signal: Signal }
  | { kind: "ignored"; userIds: string[] }
  /** `rooms` would answer differently now. */
  | { kind: "rooms" }
  | { kind: "invited"; roomId: string }
  /** News may have been missed, so the state of that room, or of all, must be read again. */
  | { kind: "gap"; roomId?: string }
  /** Why sync is failing, or null once it works. */
  | { kind: "problem"; problem: string | null };

export interface Inbox {
  /** Returns what stops the listening. */
  listen(listener: (news: News) => void): () => void;
  /** Resolves once listeners miss nothing. Rejects while sync is failing. */
  live(): Promise<void>;
  rooms(): Promise<RoomSummary[]>;
  /** Whether this device has been in an encrypted room, so that the crypto is loaded anyway. */
  hasKeys(): Promise<boolean>;
  /** Once true, it stays so for this device. */
  isEncrypted(roomId: string): Promise<boolean>;
  /**
   * Lets this tab hear that room's chat and signals, as the calls beside it do. If the
   * room is encrypted, this gives the device keys, or rejects with why it can have none.
   */
  attend(roomId: string): Promise<void>;
  /** `deviceId` may be `*`. Encrypted if the room is. */
  signal(
    roomId: string,
    userId: string,
    deviceId: string,
    type: string,
    content: Json,
  ): Promise<void>;
  /** Sends an `m.room.message`, encrypted if the room is. */
  post(roomId: string, content: Json): Promise<void>;
}
