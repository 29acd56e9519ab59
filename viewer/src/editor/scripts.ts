/** The world's scripts, and the one that is being written. */

import { reasonOf } from "../errors";
import type { Drafts } from "./drafts";
import type { Faults } from "./faults";
import { inBatches, type Outlet } from "./outlet";

/** The host tells nobody of a new version, so it is asked. */
const POLL_MS = 3000;
const NAME = /^[A-Za-z][A-Za-z0-9_-]{0,47}$/;
const STARTER = `function setup(card) {
  card.prompt ??= "Press";
}

function on(card, event) {
  if (event.type === "use") {
    card.presses = (card.presses ?? 0) + 1;
    card.text = \`Pressed \${card.presses} times\`;
  }
}
`;

export interface Mistake {
  /** From 1, or 0 if the host names none. */
  line: number;
  words: string;
  /** The source that `line` is a line of. */
  source: string | null;
  /** The card on which it was stopped. Null if it was refused. */
  card: string | null;
}

/** Throws unless it may name a script or a prefab. */
export function checkName(name: string): void {
  if (NAME.test(name)) return;
  throw new Error("use up to 48 letters from A to Z, digits, _ and -, and start with a letter");
}

export class Scripts {
  current: string | null = null;
  /** Whether `names` is whole. */
  isListed = false;
  private behaviors: string[] = [];
  /** As the host last gave them. Null for a behaviour that is no script. */
  private readonly sources = new Map<string, string | null>();
  private readonly refusals = new Map<string, Mistake>();
  private polledMs = -Infinity;
  private polling = false;
  /** Counts one's own changes, since an answer from before one may arrive after it. */
  private changes = 0;

  constructor(
    private readonly outlet: Outlet,
    private readonly drafts: Drafts,
    private readonly faults: Faults,
  ) {}

  get names(): string[] {
    const saved = this.behaviors.filter((name) => this.isSaved(name));
    return [...new Set([...saved, ...this.drafts.names])].sort();
  }

  isSaved(name: string): boolean {
    return this.saved(name) !== null;
  }

  isUnsaved(name: string): boolean {
    return this.drafts.get(name) !== null;
  }

  /** Whether the world's version is no longer the one that the draft started from. */
  isOvertaken(name: string): boolean {
    const draft = this.drafts.get(name);
    return draft !== null && this.sources.has(name) && draft.base !== this.saved(name);
  }

  text(name: string): string {
    return this.drafts.get(name)?.text ?? this.saved(name) ?? "";
  }

  mistakes(name: string): Mistake[] {
    const source = this.saved(name);
    const stopped = this.faults.all
      .filter((fault) => fault.name === name)
      .map(({ line, text, card }) => ({ line, words: text, source, card }));
    return [this.refusals.get(name) ?? [], stopped].flat();
  }

  type(name: string, text: string): void {
    const base = (this.drafts.get(name) ?? { base: this.saved(name) }).base;
    this.drafts.set(name, text === this.saved(name) ? null : { text, base });
  }

  async create(name: string): Promise<void> {
    checkName(name);
    if ((await this.list()).includes(name) || this.isUnsaved(name)) {
      throw new Error(`there is already a behaviour called ${name}. Choose another name`);
    }
    this.drafts.set(name, { text: STARTER, base: null });
    this.current = name;
  }

  discard(name: string): void {
    this.drafts.set(name, null);
    this.refusals.delete(name);
  }

  /** Gives false if it was refused, or if someone else's version stands in the way. */
  async save(name: string, overwrite = false): Promise<boolean> {
    await this.fetch(name);
    if (this.isOvertaken(name) && !overwrite) return false;
    const source = this.text(name);
    try {
      await this.define(name, source);
    } catch (error) {
      const [, line, words] = /^[\w-]+, line (\d+): (.*)$/s.exec(reasonOf(error)) ?? [];
      const mistake = { line: Number(line ?? 0), words: words ?? reasonOf(error) };
      this.refusals.set(name, { ...mistake, source, card: null });
      return false;
    }
    // More may have been typed meanwhile.
    this.drafts.set(name, { text: this.drafts.get(name)?.text ?? source, base: source });
    return true;
  }

  async remove(name: string): Promise<void> {
    if (this.isSaved(name)) await this.define(name, null);
    this.discard(name);
    this.current = null;
  }

  /** The names of all the host's behaviours, scripts or not. */
  async list(): Promise<string[]> {
    const changes = this.changes;
    const names = await this.outlet.send({ type: "describe", kind: "behavior" });
    if (changes === this.changes && Array.isArray(names)) this.behaviors = names.map(String);
    return this.behaviors;
  }

  /** Call it while the scripts are shown. */
  async poll(nowMs: number): Promise<void> {
    if (this.polling || nowMs - this.polledMs < POLL_MS) return;
    this.polling = true;
    try {
      const all = [...(await this.list()), ...this.drafts.names];
      // Only its source tells a script from a behaviour that is built in.
      const wanted = all.filter((name) => name === this.current || !this.sources.has(name));
      await inBatches(wanted, (name) => this.fetch(name));
      this.isListed = true;
    } catch {
      // The next poll asks again.
    }
    this.polling = false;
    this.polledMs = nowMs;
  }

  /** Makes the next `poll` ask. */
  hurry(): void {
    this.polledMs = -Infinity;
  }

  private saved(name: string): string | null {
    return this.sources.get(name) ?? null;
  }

  private async fetch(name: string): Promise<void> {
    const changes = this.changes;
    const source = await this.outlet.send({ type: "describe", kind: "behavior", name });
    if (changes === this.changes)
      this.sources.set(name, typeof source === "string" ? source : null);
  }

  private async define(name: string, source: string | null): Promise<void> {
    const value = source === null ? {} : { value: source };
    const defining = this.outlet.send({ type: "define", kind: "behavior", name, ...value });
    await this.faults.clearedBy(defining, (fault) => fault.name === name);
    this.changes++;
    this.sources.set(name, source);
    this.refusals.delete(name);
    const others = this.behaviors.filter((each) => each !== name);
    this.behaviors = source === null ? others : [...others, name].sort();
  }
}
