/** The chat log and its input. */

import { reasonOf } from "../errors";
import { tintOf } from "../tint";
import { byId, element } from "./dom";
import { accountOf, nameNodes } from "./names";
import { schemeNow } from "./scheme";
import { sentence } from "./status";

/** Older lines are dropped. */
const MAX_LINES = 100;
/** Of those, from cards, which so cannot push out what people said. */
const MAX_CARD_LINES = 30;
const MAX_TEXT_LENGTH = 2000;
const MAX_CARD_NAME = 60;
/** While the chat is folded away, a new line shows for this long. */
const FRESH_MS = 12_000;

export class Chat {
  private readonly log = byId("chat-log");
  private readonly input = byId<HTMLInputElement>("chat-input");

  /** `done` is called when the user goes back to the world. */
  constructor(
    private readonly say: (text: string) => Promise<void>,
    done: () => void,
  ) {
    this.input.maxLength = MAX_TEXT_LENGTH;
    byId("chat-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
      // An on-screen keyboard is slow to bring back.
      if (schemeNow() === "touch") this.input.focus();
      else done();
    });
    this.input.addEventListener("keydown", (event) => {
      // It also closes an input method's list of candidates.
      if (event.key === "Escape" && !event.isComposing) done();
    });
  }

  open(): void {
    this.input.placeholder = schemeNow() === "touch" ? "Message" : "Press Enter to chat";
    this.input.focus();
    this.log.scrollTop = this.log.scrollHeight;
  }

  close(): void {
    this.input.blur();
  }

  add(userId: string, name: string, text: string): void {
    const shown = text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text;
    const line = element("p", "line");
    line.style.setProperty("--tint", tintOf(userId));
    line.dataset.sender = userId;
    line.append(...nameNodes(userId, name, "sender"), " ", element("bdi", "text", shown));
    line.querySelector(".sender")?.setAttribute("title", accountOf(userId));
    this.append(line);
  }

  /** It starts with a badge, which no person's name can draw. `owner` is a user ID. */
  addFromCard(badge: "card" | "fault", owner: string | null, name: string, text: string): void {
    const line = element("p", `line from-card ${badge}`);
    const source = element("bdi", "source", name.slice(0, MAX_CARD_NAME));
    source.title = owner === null ? "A card" : `A card of ${accountOf(owner)}`;
    if (owner !== null) line.dataset.sender = owner;
    line.append(element("span", "badge", badge), " ", source, " ", element("bdi", "text", text));
    const earlier = this.log.querySelectorAll(".from-card");
    if (earlier.length >= MAX_CARD_LINES) earlier[0]?.remove();
    this.append(line);
  }

  clear(): void {
    this.log.replaceChildren();
    this.log.removeAttribute("tabindex");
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
      // It goes back into the box, or into the log if the next message is being typed there.
      const quoted = this.input.value ? `: “${text}”` : "";
      this.input.value ||= text;
      this.append(element("p", "line failed", `Not sent${quoted}. ${sentence(reasonOf(error))}`));
    });
  }

  private append(line: HTMLElement): void {
    const { log } = this;
    const following = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
    line.classList.add("fresh");
    setTimeout(() => line.classList.remove("fresh"), FRESH_MS);
    log.append(line);
    // To scroll it by. An empty one would be a stop for Tab that cannot be seen.
    log.tabIndex = 0;
    if (log.childElementCount > MAX_LINES) log.firstElementChild?.remove();
    if (following) log.scrollTop = log.scrollHeight;
  }
}
