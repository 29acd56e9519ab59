/**
 * The motions of every avatar, as formulas. They say where the feet go, not how the knees bend,
 * so a planted foot stays put on legs of any length.
 *
 * The body faces +Z with +X to its left. Lengths are in legs, from standing; angles in radians.
 */

import { MathUtils } from "three";

const { clamp, lerp, smoothstep } = MathUtils;
const TAU = 2 * Math.PI;
export const USUAL_LEG_M = 0.85;
/** How far a planted foot travels under the body at most, and the share of that in front. */
const REACH = 1.05;
const CROUCHED_REACH = 0.75;
const AHEAD = 0.4;
/** The share of a cycle that a foot is planted for, in a slow walk. */
const MAX_PLANTED = 0.6;

/** What a person is doing, smoothed over time. */
export interface Motion {
  /** Over the ground, in metres a second. */
  speed: number;
  /** The way they go, to the left of the way they face. */
  course: number;
  /** How far the legs are turned towards the course. */
  legTurn: number;
  /** In metres a second. */
  rise: number;
  /** From 0 to 1 over two steps. The left foot lands at 0. */
  phase: number;
  timeS: number;
  /** Each from 0 to 1. */
  air: number;
  crouch: number;
  sit: number;
  fly: number;
  /** Upwards, and to the left. */
  gazePitch: number;
  gazeTurn: number;
}

export const STILL: Readonly<Motion> = {
  ...{ speed: 0, course: 0, legTurn: 0, rise: 0, phase: 0, timeS: 0 },
  ...{ air: 0, crouch: 0, sit: 0, fly: 0, gazePitch: 0, gazeTurn: 0 },
};

/** The heights of a standing body's hip joints above its ankles, and of those above the ground. */
export interface Legs {
  legM: number;
  ankleM: number;
}

/** `tilt` and `lean` pitch the hips and the chest forwards; `swivel` and `twist` turn them left. */
type Trunk = Record<"y" | "z" | "tilt" | "swivel" | "lean" | "twist", number>;
/** A foot's place and its toes' pitch downwards; an arm's swing forwards, spread and bend. */
export type Limbs = Record<"x" | "y" | "z" | "toes" | "swing" | "spread" | "elbow", number>;

export interface Pose {
  trunk: Trunk;
  left: Limbs;
  right: Limbs;
}

const UPRIGHT: Trunk = { y: 0, z: 0, tilt: 0, swivel: 0, lean: 0, twist: 0 };
const HANGING: Limbs = { x: 0, y: 0, z: 0, toes: 0, swing: -0.04, spread: 0.16, elbow: 0.22 };

/** Cycles a second. Short legs step faster, as a pendulum does. */
export function cadence(speed: number, { legM }: Legs): number {
  return (0.55 + 0.49 * Math.sqrt(speed)) * Math.sqrt(USUAL_LEG_M / legM);
}

/** How much of a walk has become a run. */
export function runShare(speed: number): number {
  return smoothstep(speed, 2.4, 5.4);
}

export function poseOf(motion: Motion, legs: Legs): Pose {
  const pose = onFoot(motion, legs);
  if (motion.air > 0) blend(pose, jumping(motion), motion.air);
  if (motion.fly > 0) blend(pose, flying(motion), motion.fly);
  if (motion.sit > 0) blend(pose, sitting(motion, legs), motion.sit);
  return pose;
}

/** Idling, walking and running, upright or crouched, are one motion that grows with speed. */
function onFoot(motion: Motion, legs: Legs): Pose {
  const { speed, phase, crouch, course } = motion;
  const [going, run] = [smoothstep(speed, 0, 0.6), runShare(speed)];
  const cycle = speed / cadence(speed, legs) / legs.legM;
  const planted = Math.min(MAX_PLANTED, lerp(REACH, CROUCHED_REACH, crouch) / cycle);
  const stride = cycle * planted;
  const effort = Math.min(1, stride / REACH);
  const forwards = Math.cos(course);
  const breath = breathOf(motion) * (1 - going);

  // The hips sink until the front foot reaches the ground. A walk then vaults over that foot,
  // and a run sinks onto it.
  const sink = 0.85 * (1 - Math.sqrt(1 - (AHEAD * stride) ** 2));
  const bounce = lerp(-0.035, 0.46 * sink, smoothstep(planted, 0.22, 0.42));
  const wave = (at: number) => Math.cos(2 * TAU * (at - planted / 2));
  const sway = Math.cos(TAU * (phase + 0.25 - planted / 2)) * effort * forwards;
  const upright = -0.004 - sink + bounce * (wave(phase) - wave(0));
  const trunk: Trunk = {
    y: lerp(upright, -0.5, crouch) + 0.002 * breath,
    z: -0.2 * crouch,
    tilt: 0.1 * run * forwards + 0.55 * crouch,
    swivel: -0.1 * sway,
    lean: (0.05 * effort + 0.2 * run) * forwards + 0.85 * crouch - 0.012 * breath,
    twist: (0.08 + 0.12 * run) * sway,
  };
  const limbs = (side: number): Limbs => {
    const at = (phase + (side > 0 ? 0 : 0.5)) % 1;
    const { along, up, toes } = footfall(at, planted, run);
    const arm = -side * sway * (1 - crouch / 2);
    return {
      x: along * stride * Math.sin(course) + side * 0.04 * crouch,
      y: up * going * (0.4 + 0.6 * effort) * (1 - 0.6 * crouch),
      z: along * stride * forwards,
      toes: toes * effort * Math.max(0.3, forwards),
      swing: HANGING.swing + arm * lerp(0.5, 0.8, run) - 0.1 * run + 0.85 * crouch,
      spread: HANGING.spread + 0.08 * run + 0.1 * crouch + 0.01 * breath,
      elbow: lerp(HANGING.elbow + 0.3 * effort, 1.45, run) + 0.25 * arm + 0.6 * crouch,
    };
  };
  return { trunk, left: limbs(1), right: limbs(-1) };
}

/** One foot's cycle. `along` is in strides, and falls evenly while the foot is planted. */
function footfall(at: number, planted: number, run: number) {
  const [landing, leaving] = [lerp(-0.3, -0.15, run), 0.8];
  if (at < planted) {
    const share = at / planted;
    const toes = landing * (1 - smoothstep(share, 0, 0.25)) + leaving * smoothstep(share, 0.45, 1);
    return { along: AHEAD - share, up: 0, toes };
  }
  const share = (at - planted) / (1 - planted);
  // The foot trails a little after it leaves, and is drawn back before it lands.
  const overshoot = lerp(0.03, 0.16, run) * Math.sin(TAU * share);
  const heelKick = Math.sin(Math.PI * share ** lerp(0.9, 0.7, run));
  return {
    along: AHEAD - 1 + smoothstep(share, 0, 1) - overshoot,
    up: lerp(0.09, 0.42, run) * heelKick,
    toes: lerp(leaving, landing, smoothstep(share, 0.25, 0.95)) + 0.5 * run * heelKick,
  };
}

/** One knee leads on the way up. On the way down the legs reach and the arms go out. */
function jumping({ rise, speed }: Motion): Pose {
  const [falling, leap] = [smoothstep(-rise, -1, 5), smoothstep(speed, 0, 5)];
  const limbs = (y: number, z: number, toes: number, swing: number): Limbs => ({
    ...{ x: 0, y: y * (1 - 0.7 * falling), z: z * (0.6 + 0.6 * leap - 0.3 * falling), toes },
    ...{ swing: swing * (1 - falling / 2), spread: 0.35 + 0.55 * falling, elbow: 1 - falling / 2 },
  });
  return {
    trunk: { ...UPRIGHT, lean: 0.1 + 0.1 * leap },
    left: limbs(0.4, 0.25, 0.3, -0.5),
    right: limbs(0.2, -0.4, 0.8, 0.7),
  };
}

/** Hovers upright, and lies into the wind with speed. */
function flying({ speed, course, timeS }: Motion): Pose {
  const pace = smoothstep(speed, 0, 9);
  const tilt = 0.08 + pace * clamp(Math.cos(course), -0.3, 1);
  const y = 0.02 * Math.sin(1.9 * timeS);
  const limbs = (length: number, trail: number): Limbs => ({
    ...{ x: 0, y: y + 1 - length * Math.cos(tilt + trail), z: -length * Math.sin(tilt + trail) },
    ...{ toes: tilt + 0.7, swing: -0.25 * pace, spread: 0.5 - 0.15 * pace + 2 * y, elbow: 0.3 },
  });
  return {
    trunk: { ...UPRIGHT, y, tilt, lean: 0.85 * tilt },
    left: limbs(0.97, 0.04),
    right: limbs(0.84, 0.16),
  };
}

/** The origin is on the seat, under the hips, so the feet hang below it. */
function sitting(motion: Motion, { legM, ankleM }: Legs): Pose {
  const y = (0.08 - ankleM) / legM - 1;
  const limbs = { ...HANGING, y: y + 0.5, z: 0.55, swing: 0.25, spread: 0.06, elbow: 0.75 };
  const trunk = { ...UPRIGHT, y, tilt: -0.1, lean: 0.03 - 0.012 * breathOf(motion) };
  return { trunk, left: limbs, right: limbs };
}

function breathOf({ timeS }: Motion): number {
  return Math.sin(1.6 * timeS);
}

function blend(pose: Pose, other: Pose, share: number): void {
  for (const part of ["trunk", "left", "right"] as const) {
    const [values, goals]: Record<string, number>[] = [pose[part], other[part]];
    for (const key in values) values[key] = lerp(values[key] ?? 0, goals?.[key] ?? 0, share);
  }
}
