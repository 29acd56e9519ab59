/** One's own changes to cards, and taking them back. Its promises reject with words fit to show. */

import { randomId } from "../ids";
import type { Json } from "../wire/json";
import { inBatches, type Outlet } from "./outlet";
import {
  behaviorsOf,
  type Copy,
  changesFrom,
  familyOf,
  isSame,
  labelOf,
  pick,
  relinked,
  without,
} from "./specs";

/** Older steps are forgotten. */
const MAX_STEPS = 200;
/** Behaviours change their cards all the time, so of such a group only these tell of a person. */
const SELDOM_SCRIPTED = [
  ...["name", "parent", "scale", "shape", "body", "behaviorModules"],
  ...["dataLocation", "textureLocation", "sound"],
];

/** What would take a change back. `cards` are as that change left them, or as it found them. */
type Step =
  | { kind: "edit"; cards: [Copy]; restore: Json }
  | { kind: "delete"; cards: Copy[] }
  | { kind: "make"; cards: Copy[] };

export interface Outcome {
  words: string;
  /** The card concerned, if it is there. */
  id: string | null;
}

/** The step is given up, since another try would fare no better. */
class Overtaken extends Error {}

export class History {
  private readonly done: Step[] = [];
  private readonly undone: Step[] = [];
  private settled: Promise<unknown> = Promise.resolve();

  constructor(readonly outlet: Outlet) {}

  get depth(): { undo: number; redo: number } {
    return { undo: this.done.length, redo: this.undone.length };
  }

  /** The cards that a step expects to find unchanged. */
  get watched(): Set<string> {
    return new Set([...this.done, ...this.undone].flatMap(({ cards }) => cards[0]?.id ?? []));
  }

  /** Sends only the keys that differ. */
  edit(id: string, wanted: Json): Promise<void> {
    const spec = this.outlet.specOf(id) ?? {};
    const changes = changesFrom(pick(spec, Object.keys(wanted)), wanted);
    if (isEmpty(changes)) return Promise.resolve();
    return this.record(
      id,
      spec,
      this.outlet.edit(id, changes).then(() => changes),
    );
  }

  /** For changes that are already on their way. `applied` gives those that the host took. */
  record(id: string, before: Json, applied: Promise<Json>): Promise<void> {
    // Its refusal is reported in its turn, which may be later than it comes.
    applied.catch(() => {});
    return this.inTurn(async () => {
      const spec = await applied;
      const restore = pick(before, Object.keys(spec));
      if (!isSame(spec, restore)) this.push({ kind: "edit", cards: [{ id, spec }], restore });
    });
  }

  /** Gives the new card's ID. */
  add(spec: Json): Promise<string> {
    return this.inTurn(async () => {
      const id = randomId();
      await this.outlet.send({ type: "spawn", card: id, spec });
      const family = this.family(id);
      this.push({ kind: "delete", cards: family.length > 0 ? family : [{ id, spec }] });
      return id;
    });
  }

  /** With its parts. `changes` are for the top card of the copy, whose ID it gives. */
  duplicate(id: string, changes: Json): Promise<string> {
    return this.inTurn(async () => {
      const [top, ...parts] = this.family(id);
      if (!top) throw new Error("that card is gone");
      const cards = await this.make([{ id, spec: { ...top.spec, ...changes } }, ...parts]);
      this.push({ kind: "delete", cards });
      return cards[0]?.id ?? id;
    });
  }

  /** A card of the scene cannot be made again, so deleting one is no step. */
  delete(id: string): Promise<void> {
    return this.inTurn(async () => {
      const cards = this.family(id);
      const isScenes = this.outlet.site.card(id)?.node !== null;
      await this.outlet.send({ type: "delete", card: id });
      if (!isScenes) this.push({ kind: "make", cards });
    });
  }

  undo(): Promise<Outcome> {
    return this.inTurn(() => this.take(this.done, this.undone, "undo"));
  }

  redo(): Promise<Outcome> {
    return this.inTurn(() => this.take(this.undone, this.done, "redo"));
  }

  /** A body came to rest. That is nobody's edit, so it stands in the way of no step. */
  noteRest(id: string, from: Json, to: Json): void {
    for (const { kind, cards } of [...this.done, ...this.undone]) {
      const [top] = cards;
      if (top?.id !== id || kind === "make") continue;
      const keys = Object.keys(to).filter(
        (key) => (kind === "delete" || key in top.spec) && isSame(top.spec[key], from[key]),
      );
      cards[0] = { id, spec: { ...top.spec, ...pick(to, keys) } };
    }
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.settled.then(work);
    this.settled = result.catch(() => {});
    return result;
  }

  private push(step: Step): void {
    this.done.push(step);
    this.done.splice(0, this.done.length - MAX_STEPS);
    this.undone.length = 0;
  }

  private async take(from: Step[], to: Step[], verb: "undo" | "redo"): Promise<Outcome> {
    const step = from.at(-1);
    const top = step?.cards[0];
    if (!step || !top) return { words: `there is nothing to ${verb}`, id: null };
    const label = labelOf(this.outlet.specOf(top.id) ?? top.spec);
    let back: Step;
    try {
      back = await this.run(step);
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error;
      from.pop();
      throw new Error(`“${label}” ${error.message}, so that step was not ${verb}ne`);
    }
    from.pop();
    to.push(back);
    const what = { edit: "changed", delete: "removed", make: "brought back" }[step.kind];
    const id = back.kind === "make" ? null : (back.cards[0]?.id ?? null);
    return { words: `${verb}: ${what} “${label}”`, id };
  }

  /** Gives the step that takes this one back. */
  private async run(step: Step): Promise<Step> {
    if (step.kind === "make") {
      const cards = await this.make(step.cards).catch((error) => {
        const parent = step.cards[0]?.spec.parent;
        const isOrphan = typeof parent === "string" && !this.outlet.site.card(parent);
        throw isOrphan ? new Overtaken("has lost its parent") : error;
      });
      this.relink(new Map(step.cards.map(({ id }, at) => [id, cards[at]?.id ?? id])));
      return { kind: "delete", cards };
    }
    const { id, spec } = step.cards[0] as Copy;
    const now = this.outlet.specOf(id);
    if (!now) throw new Overtaken("is deleted or out of view");
    if (step.kind === "edit") {
      const [key] = Object.keys(changesFrom(pick(now, Object.keys(spec)), spec));
      if (key) throw new Overtaken(`has had its ${key} changed by someone else since`);
      await this.outlet.edit(id, step.restore);
      return { kind: "edit", cards: [{ id, spec: step.restore }], restore: spec };
    }
    const cards = this.family(id);
    if (!isUntouched(step.cards, cards)) throw new Overtaken("was changed by someone else since");
    await this.outlet.send({ type: "delete", card: id });
    return { kind: "make", cards };
  }

  /** All of a family or none, under new IDs: the host gives no ID out twice. */
  private async make(family: Copy[]): Promise<Copy[]> {
    const { outlet } = this;
    const ids = new Map(family.map(({ id }) => [id, randomId()]));
    const cards = family.map(({ id, spec }) => ({
      id: ids.get(id) as string,
      spec: without(relinked(spec, ids), ["sitters"]),
    }));
    const parents = new Set(cards.map(({ spec }) => spec.parent));
    const later = ({ id, spec }: Copy) => heldBack(spec, parents.has(id));
    const spawn = (card: Copy) =>
      outlet.send({ type: "spawn", card: card.id, spec: without(card.spec, later(card)) });
    const complete = (card: Copy) => outlet.edit(card.id, pick(card.spec, later(card)));
    const [top, ...parts] = cards as [Copy, ...Copy[]];
    await spawn(top);
    try {
      await inBatches(parts, spawn);
      await inBatches(cards.filter((card) => later(card).length > 0).reverse(), complete);
    } catch (error) {
      await outlet.send({ type: "delete", card: top.id }).catch(() => {});
      throw error;
    }
    return cards;
  }

  /** Other steps now concern the cards that have come back. */
  private relink(ids: Map<string, string>): void {
    for (const step of [...this.done, ...this.undone]) {
      step.cards.forEach(({ id, spec }, at) => {
        step.cards[at] = { id: ids.get(id) ?? id, spec: relinked(spec, ids) };
      });
      if (step.kind === "edit") step.restore = relinked(step.restore, ids);
    }
  }

  private family(id: string): Copy[] {
    return familyOf(id, this.outlet.site.cards()).map(({ id, spec }) => ({ id, spec }));
  }
}

/**
 * The keys that a copy gets only once its parts are there. With `prefab` the host would add parts
 * of its own, a behaviour would miss them, and a body would fall without them.
 */
function heldBack(spec: Json, hasParts: boolean): string[] {
  const early = hasParts ? ["behaviorModules", ...(spec.body === "dynamic" ? ["body"] : [])] : [];
  return ["prefab", ...early].filter((key) => spec[key]);
}

function isUntouched(then: Copy[], now: Copy[]): boolean {
  const specs = new Map(then.map(({ id, spec }) => [id, spec]));
  const scripted = then.some(({ spec }) => behaviorsOf(spec).length > 0);
  return now.every(({ id, spec }, at) => {
    const old = specs.get(id);
    if (!old || !scripted) return isSame(old, spec);
    const keys = at > 0 ? SELDOM_SCRIPTED : [...SELDOM_SCRIPTED, "translation"];
    return isSame(pick(old, keys), pick(spec, keys));
  });
}

function isEmpty(changes: Json): boolean {
  return Object.keys(changes).length === 0;
}
