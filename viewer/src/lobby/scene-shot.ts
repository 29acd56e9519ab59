/** Loads a scene as entering would, and takes its picture. This brings in three.js. */

import { Box3, DoubleSide, Ray, Sphere, Vector3 } from "three";
import { QualityGovernor } from "../drawing/quality";
import { Scenery } from "../drawing/scenery";
import { Stage } from "../drawing/stage";
import type { ModelFile } from "../files/model";
import { randomId } from "../ids";
import { pause } from "../matrix/direct/pause";
import { Pacer } from "../still/pacer";
import { readSceneFile } from "../still/scene-file";
import { findStart, type Start } from "../still/start";
import type { Meaning } from "../world/meaning/meaning";
import { Solids } from "../world/solids";
import { above, UP } from "../world/walking/figures";

const [WIDTH, HEIGHT] = [960, 540];
const JPEG_QUALITY = 0.85;
const BOUND_M = 8000;
const EYES_M = 1.6;
/** The camera stands back and up from the start, as far as the scene has room. */
const BOOM = new Vector3(0, 4.5, 9);
const CLEARANCE_M = 0.5;
const AHEAD_M = 8;
/** A small, open scene is shown whole, from this many of its radii away. */
const ASKANCE = new Vector3(0.9, 0.9, 1.4);

/** One for the page, since a browser allows few contexts. Each scene frees the one before. */
let studio: { stage: Stage; scenery: Scenery; solids: Solids } | null = null;
let current = new ArrayBuffer(0);

/** Rejects, with the reason, unless the file can be a scene. */
export async function shootScene(file: ModelFile, abort: AbortSignal): Promise<Blob | null> {
  abort.throwIfAborted();
  studio ??= openStudio();
  const { stage, scenery, solids } = studio;
  current = file.bytes;
  scenery.want(randomId());
  while (scenery.progress && !abort.aborted) await pause(20);
  abort.throwIfAborted();
  const refuse = (reason: string) => new Error(`“${file.name}” cannot be a scene: ${reason}`);
  if (scenery.failure !== null || !solids.scene) throw refuse(scenery.failure ?? "it is empty");
  const { tree } = solids.scene;
  const world = new Box3().setFromCenterAndSize(
    new Vector3(),
    new Vector3().setScalar(2 * BOUND_M),
  );
  if (!world.containsBox(scenery.bounds)) {
    throw refuse(`it reaches past ${BOUND_M} m from the origin. Export it in metres.`);
  }
  const { markers, flying } = readSceneFile(file.bytes);
  const start = await findStart(markers, tree, flying, new Pacer(abort));
  aim(stage, start, solids.scene);
  stage.draw(start.feet, null);
  const camera = Object.assign(stage.camera.clone(), { aspect: WIDTH / HEIGHT });
  camera.updateProjectionMatrix();
  const canvas = Object.assign(document.createElement("canvas"), { width: WIDTH, height: HEIGHT });
  if (!stage.capture(camera, canvas)) return null;
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
}

function openStudio() {
  let stage: Stage;
  try {
    stage = new Stage(document.createElement("canvas"), new QualityGovernor(null));
  } catch {
    throw new Error("this browser cannot draw 3D. Turn on hardware acceleration, and reload.");
  }
  const solids = new Solids();
  // The loader may change what it is given.
  const media = { download: async () => current.slice(0) };
  return { stage, solids, scenery: new Scenery(media, stage, solids) };
}

function aim({ camera }: Stage, { feet, yaw }: Start, { tree }: Meaning): void {
  const boom = new Ray(above(feet, EYES_M), BOOM.clone().applyAxisAngle(UP, yaw).normalize());
  const wall = tree.raycastFirst(boom, DoubleSide, 0, BOOM.length());
  const { center, radius } = tree.getBoundingBox(new Box3()).getBoundingSphere(new Sphere());
  if (!wall && radius < AHEAD_M) {
    camera.position.copy(ASKANCE).multiplyScalar(radius).add(center);
    camera.lookAt(center);
  } else {
    boom.at(Math.max(0, (wall?.distance ?? BOOM.length()) - CLEARANCE_M), camera.position);
    camera.lookAt(new Vector3(0, 0, -AHEAD_M).applyAxisAngle(UP, yaw).add(boom.origin));
  }
  camera.updateMatrixWorld();
}
