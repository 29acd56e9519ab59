/** Pointer events: telling cards that they are aimed at, and using them. */

import type { Commands } from "./commands";
import { openable } from "./offers";
import { ancestryOf, type Touch } from "./pointing";
import type { Replica, Thing } from "./replica";

/** The crosshair must rest this long, so that a sweep across a room sends nothing. */
const DWELL_MS = 150;
/** In code points. The host closes a link that sends more. */
export const MAX_USE_TEXT = 1000;

/** What using the card under the crosshair would do. */
export type Usage = Touch & {
  /** The card that says so: the one that is touched, or one above it. */
  source: Thing;
  prompt: string | null;
} & ({ kind: "plain" | "text" | "photo" } | { kind: "link"; url: URL });

/** A part with a prompt of its own is a control of its own, and inherits nothing from above. */
export function usageOf(touch: Touch, replica: Replica): Usage {
  const line = ancestryOf(touch.thing, replica);
  const prompt = line.find(({ form }) => form.prompt)?.form.prompt ?? null;
  const source =
    line.find(({ form }) => form.camera || form.link || form.editable || form.prompt) ??
    touch.thing;
  const { camera, link, editable } = source.form;
  const url = link === null ? null : openable(link);
  if (camera) return { ...touch, source, prompt, kind: "photo" };
  if (url) return { ...touch, source, prompt, kind: "link", url };
  return { ...touch, source, prompt, kind: editable ? "text" : "plain" };
}

export class Pointer {
  /** The card that was last sent `hover`, until it is sent `unhover`. */
  hovered: string | null = null;
  private resting: { card: string | null; sinceMs: number } = { card: null, sinceMs: 0 };
  /** What was last sent to an editable card, and the text that the card had then. */
  private draft: { card: string; before: string; text: string } | null = null;

  constructor(private readonly commands: Commands) {}

  /** Only behaviours hear of hovering, so other cards are not told. */
  hover(touch: Touch | null, replica: Replica, nowMs: number): void {
    const listens = touch && ancestryOf(touch.thing, replica).some(({ form }) => form.hasBehaviors);
    const card = listens ? touch.thing.card.id : null;
    if (card !== this.resting.card) this.resting = { card, sinceMs: nowMs };
    if (card === this.hovered || nowMs - this.resting.sinceMs < DWELL_MS) return;
    // Nobody asked for these, so nobody is told of a refusal.
    const silent = () => {};
    if (this.hovered) {
      this.commands.send({ type: "use", card: this.hovered, action: "unhover" }, silent);
    }
    if (card && touch) {
      const position = touch.point.toArray();
      this.commands.send({ type: "use", card, action: "hover", position }, silent);
    }
    this.hovered = card;
  }

  /** Another world's card may have the same ID, and is not to be offered what was typed here. */
  forget(): void {
    this.hovered = this.draft = null;
  }

  /** Resolves to the reason if it was refused. */
  async use({ thing, point }: Touch, text?: string): Promise<string | null> {
    const length = [...(text ?? "")].length;
    if (length > MAX_USE_TEXT) {
      return `that is ${length} characters, and a card takes ${MAX_USE_TEXT}. Shorten it`;
    }
    const words = text === undefined ? {} : { text: wellFormed(text) };
    const use = { type: "use", card: thing.card.id, position: point.toArray(), ...words } as const;
    return (await this.commands.ask(use)).error;
  }

  /** A behaviour may decline text without any refusal. What it did not take is offered again. */
  textFor({ source: { card, form } }: Usage): string {
    const { draft } = this;
    return draft?.card === card.id && draft.before === form.text ? draft.text : form.text;
  }

  async write(usage: Usage, text: string): Promise<string | null> {
    const { source } = usage;
    const draft = { card: source.card.id, before: source.form.text, text };
    this.draft = draft;
    const refusal = await this.use(usage, text);
    if (this.draft === draft && source.form.text === text) this.draft = null;
    return refusal;
  }
}

/** Half a surrogate pair is not JSON to the host. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, "\uFFFD");
}
