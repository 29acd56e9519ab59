/** The chat log and its input. */

import { reasonOf } from "../errors";
import { tintOf } from "../tint";
import { byId, element } from "./dom";
import { sentence } from "./status";

/** Older lines are dropped. */
const MAX_LINES = 100;
/** Of those, from cards, which so cannot push out what people said. */
const MAX_CARD_LINES = 30;
const MAX_TEXT_LENGTH = 2000;
const MAX_CARD_NAME = 60;

export class Chat {
  private readonly log = byId("chat-log");
  private readonly input = byId<HTMLInputElement>("chat-input");

  constructor(private readonly say: (text: string) => Promise<void>) {
    this.input.maxLength = MAX_TEXT_LENGTH;
    this.input.addEventListener("keydown", (event) => {
      // These keys also close an input method's list of candidates.
      if (event.isComposing) return;
      if (event.key === "Enter") this.submit();
      if (event.key === "Enter" || event.key === "Escape") this.input.blur();
    });
  }

  open(): void {
    this.input.focus();
  }

  add(userId: string, name: string, text: string): void {
    const shown = text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text;
    const line = element("p", "line");
    const sender = element("bdi", "sender", name);
    sender.title = userId;
    sender.style.setProperty("--tint", tintOf(userId));
    line.dataset.sender = userId;
    line.append(sender, " ", element("bdi", "text", shown));
    this.append(line);
  }

  /** It starts with a badge, which no person's name can draw. `owner` is a user ID. */
  addFromCard(badge: "card" | "fault", owner: string | null, name: string, text: string): void {
    const line = element("p", `line from-card ${badge}`);
    const source = element("bdi", "source", name.slice(0, MAX_CARD_NAME));
    source.title = owner === null ? "A card" : `A card of ${owner}`;
    if (owner !== null) line.dataset.sender = owner;
    line.append(element("span", "badge", badge), " ", source, " ", element("bdi", "text", text));
    const earlier = this.log.querySelectorAll(".from-card");
    if (earlier.length >= MAX_CARD_LINES) earlier[0]?.remove();
    this.append(line);
  }

  clear(): void {
    this.log.replaceChildren();
  }

  /** Hides what they have said, until they are unblocked. */
  hide(blocked: ReadonlySet<string>): void {
    for (const line of this.log.querySelectorAll("p")) {
      line.hidden = blocked.has(line.dataset.sender ?? "");
    }
  }

  private submit(): void {
    const text = this.input.value.trim();
    this.input.value = "";
    if (!text) return;
    this.say(text).catch((error) => {
      this.input.value ||= text;
      this.append(element("p", "line failed", `Not sent. ${sentence(reasonOf(error))}`));
    });
  }

  private append(line: HTMLElement): void {
    const { log } = this;
    const following = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
    log.append(line);
    if (log.childElementCount > MAX_LINES) log.firstElementChild?.remove();
    if (following) log.scrollTop = log.scrollHeight;
  }
}
