/**
 * `window.worldroom.walking`: steps of the user's own. They see and return plain copies, so one
 * that fails leaves the move as it was.
 */

import { reasonOf } from "../../errors";
import type { Stance } from "../../wire/messages";
import type { Vec3 } from "../../wire/poses";
import type { Walker } from "../walker";
import { MAX_FALL_M_S, STEP_S, wrapped } from "./figures";
import type { Intent, Move, Step } from "./move";
import { BUILT_IN_STEPS } from "./steps";

const MAX_OWN_STEPS = 32;
const MAX_METRES = 8000;

export interface Proposal {
  start: Vec3;
  position: Vec3;
  heading: number;
  rise_speed: number;
  stance: Stance;
  grounded: boolean;
  keys: Intent;
  seconds: number;
}

export type OwnStep = (proposal: Proposal) => unknown;

/** `report` is told why a step was removed. */
export function walkingHook(walker: Walker, report: (problem: string) => void) {
  const steps = () => walker.steps.map((step) => step.name);
  const drop = (step: Step) => {
    walker.steps = walker.steps.filter((other) => other !== step);
  };

  function add(name: string, own: OwnStep, { before = "collide" } = {}): void {
    const names = steps();
    if (typeof name !== "string" || !name || typeof own !== "function") {
      throw new TypeError("A step needs a name and a function: add(name, step).");
    }
    if (names.includes(name)) throw new Error(`There is a step "${name}" already. Rename yours.`);
    if (!names.includes(before)) {
      throw new Error(
        `There is no step "${before}" to go before. Name one of ${names.join(", ")}.`,
      );
    }
    if (names.length - BUILT_IN_STEPS.length >= MAX_OWN_STEPS) {
      throw new Error(`A page takes ${MAX_OWN_STEPS} steps of your own. Remove one first.`);
    }
    const step: Step = {
      name,
      run(move) {
        try {
          const done = apply(own(proposalOf(move)), move);
          walker.pace.limit(walker.feet, move.position);
          return done ? "done" : undefined;
        } catch (error) {
          drop(step);
          report(`the walking step "${name}" was removed: ${reasonOf(error)}`);
        }
      },
    };
    walker.steps = walker.steps.toSpliced(names.indexOf(before), 0, step);
  }

  function remove(name: string): void {
    const step = walker.steps.find((step) => step.name === name);
    if (step && BUILT_IN_STEPS.includes(step)) {
      throw new Error(`"${name}" is built in. To skip it, add a step before it that is done.`);
    }
    if (step) drop(step);
  }

  return Object.freeze({ steps, add, remove });
}

function proposalOf(move: Move): Proposal {
  const { forward, right, sprint, jump, crouch } = move.wish;
  return {
    start: move.start.toArray(),
    position: move.position.toArray(),
    heading: move.heading,
    rise_speed: move.riseSpeed,
    stance: move.stance,
    grounded: move.grounded,
    keys: { forward, right, sprint, jump, crouch },
    seconds: STEP_S,
  };
}

/** Changes nothing unless all of the answer is good. Returns whether it ends the pipeline. */
function apply(answer: unknown, move: Move): boolean {
  if (answer === undefined || answer === null) return false;
  if (typeof answer !== "object" || Array.isArray(answer) || answer instanceof Promise) {
    throw new Error("it must return nothing, or an object such as {position}, and not be async");
  }
  const {
    position = move.position.toArray(),
    heading = move.heading,
    rise_speed: riseSpeed = move.riseSpeed,
    done = false,
  } = answer as Record<string, unknown>;
  const point = Array.isArray(position) ? [...position] : [];
  if (point.length !== 3 || !point.every((metres) => isWithin(metres, 2 * MAX_METRES))) {
    throw new Error("its position is not three finite numbers within the world");
  }
  if (!isWithin(heading, Number.MAX_SAFE_INTEGER)) throw new Error("its heading is not finite");
  if (!isWithin(riseSpeed, MAX_FALL_M_S)) {
    throw new Error(`its rise_speed is not a number from -${MAX_FALL_M_S} to ${MAX_FALL_M_S}`);
  }
  move.position.fromArray(point);
  move.heading = wrapped(heading);
  move.riseSpeed = riseSpeed;
  return done === true;
}

function isWithin(value: unknown, most: number): value is number {
  return typeof value === "number" && Math.abs(value) <= most;
}
