/** Turns messages into lines of chat: each once, and in the order in which they came. */

import { type Json, objectOrEmpty } from "../../wire/json";
import type { Message } from "./batch";
import type { Question } from "./holder";
import type { News } from "./inbox";

/** Of the latest messages. A tab that takes over the sync may repeat what the last one brought. */
const REMEMBERED_IDS = 1000;
/** Past that many that wait for their turn, messages are dropped. */
const MAX_WAITING = 150;
/** Past that many that wait for a late key, messages stay unreadable. */
const MAX_LATE = 32;
/** Of the latest encrypted messages. The library does not notice one that is sent again. */
const REMEMBERED_SIGNATURES = 10_000;
const SIGNATURE_BYTES = 64;
const NOTICE_AFTER_MS = 5000;
const LATE_KEY_MS = 55_000;
const UNREADABLE = "[a message that could not be decrypted]";

export class ChatReader {
  private readonly seen = new Set<string>();
  /** The event that each came in. */
  private readonly signatures = new Map<string, string>();
  private latest = Promise.resolve();
  private waiting = 0;
  private late = 0;

  constructor(
    private readonly ask: (question: Question) => Promise<unknown>,
    private readonly tell: (line: News) => void,
  ) {}

  read(roomId: string, message: Message, roomIsEncrypted: boolean): void {
    const { event_id: id, sender } = message;
    if (this.seen.has(id) || this.waiting >= MAX_WAITING) return;
    this.seen.add(id);
    if (this.seen.size > REMEMBERED_IDS) this.seen.delete(this.seen.values().next().value ?? "");
    this.waiting++;
    const reading = this.contentOf(roomId, message, roomIsEncrypted);
    this.latest = this.latest.then(async () => {
      this.say(roomId, sender, await reading);
      this.waiting--;
    });
  }

  private async contentOf(roomId: string, message: Message, isEncrypted: boolean): Promise<Json> {
    const { type, content } = message;
    if (!isEncrypted) return type === "m.room.message" ? content : {};
    if (type === "m.room.message") {
      // A homeserver could have written it, in anyone's name.
      return typeof content.body === "string" ? { body: `[not encrypted] ${content.body}` } : {};
    }
    if (Object.keys(content).length === 0) return {}; // redacted
    try {
      return await this.decrypt(roomId, message, NOTICE_AFTER_MS);
    } catch {
      if (this.late < MAX_LATE) this.readLate(roomId, message);
      return { body: UNREADABLE };
    }
  }

  private async readLate(roomId: string, message: Message): Promise<void> {
    this.late++;
    const content = await this.decrypt(roomId, message, LATE_KEY_MS).catch(() => ({}));
    this.late--;
    this.say(roomId, message.sender, content);
  }

  private async decrypt(roomId: string, message: Message, waitMs: number): Promise<Json> {
    const event = objectOrEmpty(await this.ask({ kind: "decrypt", roomId, message, waitMs }));
    if (event.type !== "m.room.message") return {};
    return this.isReplay(message) ? { body: UNREADABLE } : objectOrEmpty(event.content);
  }

  /** A Megolm message ends in its signature, which stays the same however it is encoded. */
  private isReplay({ event_id: id, content }: Message): boolean {
    const { signatures } = this;
    const bytes = atob(String(content.ciphertext).replace(/=+$/, ""));
    const signature = btoa(bytes.slice(-SIGNATURE_BYTES));
    if (signatures.has(signature)) return signatures.get(signature) !== id;
    signatures.set(signature, id);
    if (signatures.size > REMEMBERED_SIGNATURES) {
      signatures.delete(signatures.keys().next().value ?? "");
    }
    return false;
  }

  private say(roomId: string, sender: string, content: Json): void {
    const { body: text, "dev.worldroom.guest": guest } = content;
    if (typeof text === "string") this.tell({ kind: "chat", roomId, sender, text, guest });
  }
}
