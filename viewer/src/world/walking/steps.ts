/** The built-in steps, in their order. Python's have the same names. */

import { Euler, MathUtils, Vector3 } from "three";
import type { Stance } from "../../wire/messages";
import type { Walker } from "../walker";
import { Capsule } from "./capsule";
import {
  CROUCH_M_S,
  FLY_M_S,
  GRAVITY_M_S2,
  HEIGHT_M,
  heightOf,
  JUMP_M_S,
  MAX_FALL_M_S,
  SPRINT_M_S,
  STEP_S,
  UP,
  WALK_M_S,
  wrapped,
} from "./figures";
import type { Move, Step } from "./move";
import { Platform } from "./platform";
import { exitOf } from "./seats";

const TURN_RAD_S = 12;

type Outcome = ReturnType<Step["run"]>;

export const BUILT_IN_STEPS: readonly Step[] = [
  { name: "wait", run: wait },
  { name: "sit", run: sit },
  { name: "ride", run: ride },
  { name: "fly", run: fly },
  { name: "steer", run: steer },
  { name: "jump", run: jump },
  { name: "fall", run: fall },
  { name: "collide", run: collide },
];

/** What is still loading may be the floor. */
function wait(_: Move, { solids }: Walker): Outcome {
  return solids.scene && solids.ready ? undefined : "done";
}

function sit(move: Move, walker: Walker): Outcome {
  const { sitting, solids } = walker;
  if (!sitting?.seat) return;
  const { forward, right, jump } = move.wish;
  const stirring = forward !== 0 || right !== 0 || jump;
  move.riseSpeed = 0;
  if (sitting.leaving || (sitting.settled && stirring)) {
    move.position.copy(exitOf(sitting.seat, sitting.from, solids));
    move.stance = new Capsule(solids, HEIGHT_M, move.position).fits ? "stand" : "crouch";
    walker.sitting = null;
  } else {
    sitting.settled ||= !stirring;
    move.position.copy(sitting.seat.position);
    move.heading = sitting.seat.yaw;
    move.stance = "sit";
    move.grounded = true;
  }
  walker.platform = null;
  return "done";
}

function ride(move: Move, walker: Walker): Outcome {
  const { platform, solids } = walker;
  if (!platform) return;
  const { offset, turn } = platform.shift(move.start);
  platform.shorten(offset, move.start, heightOf(move.stance), solids);
  const end = move.start.clone().add(offset);
  walker.pace.limit(move.start, end);
  offset.subVectors(end, move.start);
  move.start.add(offset);
  move.position.add(offset);
  move.heading = wrapped(move.heading + turn);
  walker.carried = { offset, turn };
  walker.platform = new Platform(platform.thing);
}

/** Along the view, and straight up or down. */
function fly(move: Move, walker: Walker): Outcome {
  if (!walker.flying || !hasRoomToStand(move, walker)) {
    if (move.stance === "fly") move.stance = "stand";
    return;
  }
  const { forward, right, jump, crouch, yaw, pitch } = move.wish;
  const velocity = new Vector3(right, 0, -forward).applyEuler(new Euler(pitch, yaw, 0, "YXZ"));
  velocity.y += Number(jump) - Number(crouch);
  move.position.addScaledVector(velocity.clampLength(0, 1), FLY_M_S * STEP_S);
  move.stance = "fly";
  move.grounded = false;
  move.riseSpeed = 0;
  turnTowards(move, velocity);
}

function steer(move: Move, walker: Walker): Outcome {
  if (move.stance === "fly") return;
  const { forward, right, sprint, crouch, yaw } = move.wish;
  move.stance = crouch || !hasRoomToStand(move, walker) ? "crouch" : "stand";
  const velocity = new Vector3(right, 0, -forward).applyAxisAngle(UP, yaw);
  move.position.addScaledVector(velocity.setLength(speedOf(move.stance, sprint)), STEP_S);
  turnTowards(move, velocity);
}

/** Someone wedged between steep faces may jump too, but no higher than from their last footing. */
function jump(move: Move, { footingY, carried }: Walker): Outcome {
  if (!move.wish.jump || !move.grounded) return;
  move.riseSpeed = slowedByClimbing(JUMP_M_S, move.start.y - carried.offset.y - footingY);
  move.grounded = false;
}

function fall(move: Move): Outcome {
  if (move.stance === "fly") return;
  const before = move.riseSpeed;
  move.riseSpeed = Math.max(before - GRAVITY_M_S2 * STEP_S, -MAX_FALL_M_S);
  move.position.y += ((before + move.riseSpeed) / 2) * STEP_S;
}

/** Goes from `start` as far towards `position` as there is room. */
function collide(move: Move, walker: Walker): undefined {
  const { solids } = walker;
  const offset = move.position.clone().sub(move.start);
  const rise = offset.y;
  const clinging = move.grounded && rise <= 0;
  const body = new Capsule(solids, heightOf(move.stance), move.start.clone(), clinging);
  body.rising = rise > 0;
  body.walk(offset.setY(0));
  const stopped = !body.lift(rise);

  const flying = move.stance === "fly";
  move.grounded = !flying && (body.ground !== null || (stopped && rise < 0));
  // Ground that lifts a jump takes as much from it, or stairs and ramps would launch people.
  if (move.grounded || stopped) move.riseSpeed = 0;
  else if (move.riseSpeed > 0) {
    move.riseSpeed = slowedByClimbing(move.riseSpeed, body.feet.y - move.position.y);
  }
  move.position.copy(body.feet);

  const { y } = body.feet;
  if (body.ground || flying) walker.footingY = y;
  else walker.footingY = Math.min(walker.footingY + walker.carried.offset.y, y);
  if (flying) walker.platform = null;
  else if (body.ground) walker.platform = body.ground.thing && new Platform(body.ground.thing);
  else if (!walker.platform?.isBelow(body.feet, solids)) walker.platform = null;
}

function hasRoomToStand({ stance, start }: Move, { solids }: Walker): boolean {
  return stance !== "crouch" || new Capsule(solids, HEIGHT_M, start).fits;
}

function speedOf(stance: Stance, sprint: boolean): number {
  if (stance === "crouch") return CROUCH_M_S;
  return sprint ? SPRINT_M_S : WALK_M_S;
}

function slowedByClimbing(riseSpeed: number, metres: number): number {
  return Math.sqrt(Math.max(0, riseSpeed ** 2 - 2 * GRAVITY_M_S2 * Math.max(0, metres)));
}

function turnTowards(move: Move, { x, z }: Vector3): void {
  let goal = Math.hypot(x, z) > 1e-6 ? Math.atan2(-x, -z) : move.heading;
  if (move.wish.faceView) goal = move.wish.yaw;
  const most = TURN_RAD_S * STEP_S;
  move.heading = wrapped(move.heading + MathUtils.clamp(wrapped(goal - move.heading), -most, most));
}
