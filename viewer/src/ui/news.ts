/** What a screen reader is told of comings and goings, and of prompts: seldom, and in few words. */

/** Between two reports on people. */
const PAUSE_MS = 5000;
/** A prompt that the crosshair only sweeps over is not read out. */
const DWELL_MS = 700;
const MAX_NAMED = 2;

export class News {
  /** Names by user ID, as last reported. */
  private known: ReadonlyMap<string, string> | null = null;
  private quietUntilMs = 0;
  private prompt = { words: "", dueMs: Infinity };

  /** `present` has everyone else's name by user ID, and is null outside a world. */
  ofPeople(present: ReadonlyMap<string, string> | null, nowMs: number): string {
    const { known } = this;
    if (known && present && nowMs < this.quietUntilMs) return "";
    this.known = present;
    if (!known || !present) return "";
    const only = (one: typeof known, other: typeof known) =>
      [...one].filter(([userId]) => !other.has(userId)).map(([, name]) => name);
    const words = [tell(only(present, known), "arrived"), tell(only(known, present), "left")];
    if (words.some(Boolean)) this.quietUntilMs = nowMs + PAUSE_MS;
    return words.join(" ").trim();
  }

  ofPrompt(words: string, nowMs: number): string {
    if (words !== this.prompt.words) this.prompt = { words, dueMs: nowMs + DWELL_MS };
    if (nowMs < this.prompt.dueMs) return "";
    this.prompt.dueMs = Infinity;
    return words;
  }
}

function tell(names: string[], what: string): string {
  if (names.length === 0) return "";
  return `${names.length > MAX_NAMED ? `${names.length} people` : names.join(" and ")} ${what}.`;
}
