/** What a host reads from a scene's file, and a page that follows one is told. */

import { Vector3 } from "three";
import { unwrap } from "../files/container";
import { sha256 } from "../matrix/sha256";
import { isObject, objectOrEmpty } from "../wire/json";
import type { Meaning } from "../world/meaning/meaning";
import { type FileJson, type Placed, placeNodes } from "../world/meaning/tree";
import type { SceneCards } from "./layout";
import type { Start } from "./start";

const MAX_MARKERS = 1000;

export interface SceneFile {
  nodes: Placed[];
  /** The spawn points, where the author left them. */
  markers: Start[];
  flying: boolean;
}

/** For a file that the loader has accepted. */
export function readSceneFile(bytes: ArrayBuffer): SceneFile {
  const json: FileJson = unwrap(new Uint8Array(bytes)).json;
  const nodes = placeNodes(json);
  const { extensions } = objectOrEmpty(json.scenes?.[json.scene ?? 0]);
  const flying = objectOrEmpty(objectOrEmpty(extensions).MX_character_controller).type === "fly";
  return { nodes, markers: nodes.flatMap(markerOn).slice(0, MAX_MARKERS), flying };
}

/** As worldroom/worlds/scene_cards.py names and fills them. */
export async function sceneCards(
  bytes: ArrayBuffer,
  { nodes }: SceneFile,
  bodies: Meaning["bodies"],
): Promise<SceneCards> {
  const cards: SceneCards = new Map();
  const prefix = bodies.size ? `scene-${(await sha256(bytes)).slice(0, 12)}` : "";
  for (const { index: node, name, extensions } of nodes) {
    const body = bodies.get(node);
    if (!body) continue;
    const fields = objectOrEmpty(extensions.OMI_physics_body);
    const { type, mass = 1 } = isObject(fields.motion) ? fields.motion : fields;
    const kind = type === "kinematic" || type === "character" ? "kinematic" : "dynamic";
    const pose = { translation: body.position.toArray(), rotation: body.rotation.toArray() };
    cards.set(`${prefix}-${node}`, { node, spec: { name, body: kind, mass, ...pose } });
  }
  return cards;
}

function markerOn({ extensions, hubs, matrix }: Placed): Start[] {
  const facesZ =
    "MX_spawn_point" in extensions ||
    "spawn-point" in hubs ||
    Boolean(objectOrEmpty(hubs.waypoint).canBeSpawnPoint);
  if (!facesZ && !("OMI_spawn_point" in extensions)) return [];
  const { x, y, z } = new Vector3().setFromMatrixColumn(matrix, 2).multiplyScalar(facesZ ? 1 : -1);
  const yaw = Math.hypot(x, z) > 1e-6 * Math.abs(y) ? Math.atan2(0 - x, -z) : 0;
  return [{ feet: new Vector3().setFromMatrixPosition(matrix), yaw }];
}
