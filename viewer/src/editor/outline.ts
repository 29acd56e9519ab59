/** The cards in view as a tree. It is sorted anew only when a name or a parent changes. */

import type { Card } from "../wire/messages";
import { behaviorsOf, kindOf, labelOf } from "./specs";

const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

export interface Branch {
  card: Card;
  label: string;
  parent: Branch | null;
  parts: Branch[];
}

export interface Line {
  branch: Branch;
  /** From 1. */
  level: number;
  /** Among those beside it, from 1. */
  place: number;
  among: number;
}

export class Outline {
  /** Another object after each change. */
  roots: Branch[] = [];
  private branches = new Map<string, Branch>();

  branch(id: string | null): Branch | null {
    return this.branches.get(id ?? "") ?? null;
  }

  refresh(cards: Card[]): void {
    if (cards.length === this.branches.size && cards.every((card) => this.keeps(card))) return;
    const all = cards
      .map((card): Branch => ({ card, label: labelOf(card.spec), parent: null, parts: [] }))
      .sort((a, b) => collator.compare(a.label, b.label) || (a.card.id < b.card.id ? -1 : 1));
    this.branches = new Map(all.map((branch) => [branch.card.id, branch]));
    this.roots = [];
    for (const branch of all) {
      const { parent: id } = branch.card.spec;
      const parent = typeof id === "string" ? this.branch(id) : null;
      // A merge can leave a ring, which is cut where it closes.
      branch.parent = parent && !lineOf(parent).includes(branch) ? parent : null;
      (branch.parent?.parts ?? this.roots).push(branch);
    }
  }

  /** Parents first. */
  family(id: string | null): Branch[] {
    const top = this.branch(id);
    const family = top ? [top] : [];
    for (const { parts } of family) family.push(...parts);
    return family;
  }

  /** What shows with those groups unfolded. */
  lines(unfolded: ReadonlySet<string>): Line[] {
    const lines: Line[] = [];
    const list = (branches: Branch[], level: number) => {
      branches.forEach((branch, at) => {
        lines.push({ branch, level, place: at + 1, among: branches.length });
        if (unfolded.has(branch.card.id)) list(branch.parts, level + 1);
      });
    };
    list(this.roots, 1);
    return lines;
  }

  /** Those with every word in their label, kind, ID, owner or behaviours, whatever the accents. */
  search(query: string): Line[] {
    const words = plain(query).split(/\s+/);
    const found = [...this.branches.values()].filter(({ card: { id, owner, spec }, label }) => {
      const about = plain([label, kindOf(spec), ...behaviorsOf(spec)].join(" "));
      const isNamed = (word: string) => word === id.toLowerCase() || word === owner;
      return words.every((word) => about.includes(word) || isNamed(word));
    });
    return found.map((branch, at) => ({ branch, level: 1, place: at + 1, among: found.length }));
  }

  private keeps(card: Card): boolean {
    const branch = this.branches.get(card.id);
    if (!branch || branch.card === card) return branch !== undefined;
    const isAlike = branch.card.spec.parent === card.spec.parent;
    branch.card = card;
    return isAlike && branch.label === labelOf(card.spec);
  }
}

/** It, its parent, and so on. */
export function lineOf(branch: Branch): Branch[] {
  const line = [];
  for (let at: Branch | null = branch; at; at = at.parent) line.push(at);
  return line;
}

function plain(text: string): string {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}
