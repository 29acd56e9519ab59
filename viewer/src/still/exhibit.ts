/** One scene and one set of checkpoints, made ready to walk in. */

import { Quaternion } from "three";
import type { Identity, Media, StateEvent } from "../matrix/connection";
import { type Pose, packPose } from "../wire/poses";
import type { Meaning } from "../world/meaning/meaning";
import { UP } from "../world/walking/figures";
import { layOut } from "./layout";
import { Outlook } from "./outlook";
import { Pacer } from "./pacer";
import { readSaves, type Saves } from "./saves";
import { readSceneFile, sceneCards } from "./scene-file";
import { findStart } from "./start";

const MAX_SCENE_BYTES = 256 * 2 ** 20;

export interface Sources {
  me: Identity;
  checkpoints: StateEvent[];
  sceneUrl: string;
  meaning: Meaning;
  /** The scene is kept in the cache. A checkpoint, which is soon replaced, goes past it. */
  cache: Media;
  matrix: Media;
}

export interface Exhibit extends Omit<Saves, "ledger"> {
  outlook: Outlook;
  cardCount: number;
  start: Pose;
  /** Whether the scene lets everyone fly. */
  flying: boolean;
}

export async function prepareExhibit(sources: Sources, abort: AbortSignal): Promise<Exhibit> {
  const { me, checkpoints, sceneUrl, meaning, cache, matrix } = sources;
  const pacer = new Pacer(abort);
  const { ledger, ...saves } = await readSaves(checkpoints, matrix, pacer);
  const bytes = await cache.download(sceneUrl, { maxBytes: MAX_SCENE_BYTES, abort });
  const file = readSceneFile(bytes);
  const ofScene = await sceneCards(bytes, file, meaning.bodies);
  const groups = await layOut(ledger, ofScene, pacer);
  const hasPlatforms = [...ofScene.values()].some(({ spec }) => spec.body === "kinematic");
  const floating = file.flying || hasPlatforms;
  const { feet, yaw } = await findStart(file.markers, meaning.tree, floating, pacer);
  return {
    ...saves,
    outlook: new Outlook(groups, me),
    cardCount: groups.reduce((count, { members }) => count + members.length, 0),
    start: packPose(feet.toArray(), new Quaternion().setFromAxisAngle(UP, yaw).toArray()),
    flying: file.flying,
  };
}
