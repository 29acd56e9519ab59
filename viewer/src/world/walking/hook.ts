/**
 * `window.worldroom.me`: steps of the user's own, as in Python. Each works on a plain copy, so
 * one that fails leaves the move as it was.
 */

import { reasonOf } from "../../errors";
import type { Stance } from "../../wire/messages";
import type { Vec3 } from "../../wire/poses";
import type { Walker } from "../walker";
import { STEP_S, wrapped } from "./figures";
import type { Intent, Move, Step } from "./move";
import { BUILT_IN_STEPS } from "./steps";

const MAX_OWN_STEPS = 32;
/** The world's edge, and a step beyond, which the host corrects. */
const MAX_METRES = 8100;

export interface Draft {
  position: Vec3;
  yaw: number;
  end(): void;
  readonly start: Vec3;
  readonly stance: Stance;
  readonly grounded: boolean;
  readonly keys: Intent;
  readonly seconds: number;
}

export type OwnStep = (move: Draft) => unknown;

/** `report` is told why a step was removed. */
export function walkingHook(walker: Walker, report: (problem: string) => void) {
  const names = () => walker.steps.map((step) => step.name);
  const drop = (step: Step) => {
    walker.steps = walker.steps.filter((other) => other !== step);
  };

  function add(name: string, own: OwnStep, options: { before?: string | null } = {}): void {
    const { before = "collide" } = options;
    checkNewStep(name, own, before, names());
    const step: Step = {
      name,
      run(move) {
        try {
          const ended = runOwn(own, move);
          walker.pace.limit(walker.feet, move.position);
          return ended ? "done" : undefined;
        } catch (error) {
          drop(step);
          report(`the walking step "${name}" was removed: ${reasonOf(error)}`);
        }
      },
    };
    const index = before === null ? walker.steps.length : names().indexOf(before);
    walker.steps = walker.steps.toSpliced(index, 0, step);
  }

  function remove(name: string): void {
    const own = walker.steps.filter((step) => !BUILT_IN_STEPS.includes(step));
    const step = own.find((step) => step.name === name);
    const yours = own.map((step) => step.name).join(", ") || "none";
    if (!step) throw new Error(`"${name}" is not a step that you added. Yours are: ${yours}.`);
    drop(step);
  }

  return Object.freeze({
    get steps() {
      return names();
    },
    add_step: add,
    remove_step: remove,
  });
}

function checkNewStep(name: unknown, own: unknown, before: string | null, names: string[]): void {
  if (typeof name !== "string" || !name || typeof own !== "function") {
    throw new TypeError('A step needs a name and a function, as in add_step("wind", blow).');
  }
  if (own.constructor.name === "AsyncFunction") {
    throw new TypeError("A step must be a plain function of one move, and not async.");
  }
  if (names.includes(name)) {
    throw new Error(`There is already a step "${name}". Choose another name.`);
  }
  if (before !== null && !names.includes(before)) {
    throw new Error(`There is no step "${before}". There are: ${names.join(", ")}.`);
  }
  if (names.length - BUILT_IN_STEPS.length >= MAX_OWN_STEPS) {
    throw new Error(`You have added ${MAX_OWN_STEPS} steps, the most. Remove one first.`);
  }
}

/** Changes nothing unless the step leaves a whole pose. Returns whether it ended the pipeline. */
function runOwn(own: OwnStep, move: Move): boolean {
  const { forward, right, sprint, jump, crouch } = move.wish;
  let ended = false;
  const draft: Draft = {
    position: move.position.toArray(),
    yaw: move.heading,
    end: () => {
      ended = true;
    },
    start: move.start.toArray(),
    stance: move.stance,
    grounded: move.grounded,
    keys: { forward, right, sprint, jump, crouch },
    seconds: STEP_S,
  };
  own(draft);
  const { position, yaw } = draft;
  const point = Array.isArray(position) ? [...position] : [];
  const isInWorld = (metres: number) => Number.isFinite(metres) && Math.abs(metres) <= MAX_METRES;
  if (point.length !== 3 || !point.every(isInWorld)) {
    throw new Error("its position is not three numbers within the world");
  }
  if (!Number.isFinite(yaw)) throw new Error("its yaw is not a finite number");
  move.position.fromArray(point);
  move.heading = wrapped(yaw);
  return ended;
}
