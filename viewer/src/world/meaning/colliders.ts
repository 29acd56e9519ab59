/** Reads colliders, bodies and triggers: OMI's in each of their revisions, and Hubs'. */

import { Euler, Matrix4, Quaternion, Vector3 } from "three";
import { isObject, type Json, objectOrEmpty } from "../../wire/json";
import { forgiving, list, Malformed, number, positionIn, vector } from "./fields";
import type { Part, Shape } from "./shapes";
import { type FileJson, localMatrix, type Placed, under } from "./tree";

const MOVING: unknown[] = ["dynamic", "rigid", "vehicle", "kinematic", "character"];

type Extension = "OMI_collider" | "OMI_physics_shape";

export class Colliders {
  readonly fixed: Part[] = [];
  readonly nav: Part[] = [];
  /** The colliders of each node that may move. */
  readonly motions = new Map<Placed, Part[]>();
  /** The nodes that have a trigger's shape. */
  readonly sensors = new Set<Placed>();
  heightfield = false;
  private readonly owners = new Map<Placed | null, Part[]>();

  constructor(
    private readonly json: FileJson,
    nodes: Placed[],
    drawn: Part[],
  ) {
    for (const placed of nodes) {
      if (moves(placed)) this.motions.set(placed, []);
      const owner = this.motions.get(placed) ?? this.owners.get(placed.parent);
      if (owner) this.owners.set(placed, owner);
      this.readOmi(placed);
      this.readHubs(placed);
    }
    const trimeshes = under(nodes, ({ hubs }) => "trimesh" in hubs);
    const navMeshes = under(nodes, ({ hubs }) => "nav-mesh" in hubs);
    for (const part of drawn) {
      if (trimeshes.has(part.placed)) this.addSolid(part);
      else if (navMeshes.has(part.placed)) this.nav.push(part);
    }
  }

  get moving(): Part[] {
    return [...this.motions.values()].flat();
  }

  private readOmi(placed: Placed): void {
    const { collider, trigger } = bodyOf(placed);
    // With no shape, or -1, it only groups the colliders below it.
    const read = ({ shape = -1 }: Json, take: (part: Part) => void) => {
      const name = "OMI_physics_shape";
      if (shape !== -1) forgiving(() => take(this.part(placed, name, this.entry(name, shape))));
    };
    read(objectOrEmpty(collider), (part) => this.addSolid(part));
    read(objectOrEmpty(trigger), () => this.sensors.add(placed));
    this.readEarlyOmi(placed, "OMI_collider", "collider");
    this.readEarlyOmi(placed, "OMI_physics_shape", "shape");
  }

  /** The node names its shape itself, and the body is on it or on its parent. */
  private readEarlyOmi(placed: Placed, name: Extension, key: string): void {
    if (!(name in placed.extensions)) return;
    forgiving(() => {
      const fields = objectOrEmpty(placed.extensions[name]);
      const entry = "type" in fields ? fields : this.entry(name, fields[key]);
      const part = this.part(placed, name, entry);
      const holder = Object.keys(bodyOf(placed)).length ? placed : (placed.parent ?? placed);
      const inTrigger = bodyOf(holder).type === "trigger" && entry.isTrigger !== false;
      if (inTrigger || entry.isTrigger === true) this.sensors.add(placed);
      else this.addSolid(part);
    });
  }

  private readHubs(placed: Placed): void {
    const { hubs, matrix } = placed;
    this.heightfield ||= "heightfield" in hubs;
    forgiving(() => {
      if (!("box-collider" in hubs)) return;
      const matrices = [boxInNode(placed, objectOrEmpty(hubs["box-collider"])).premultiply(matrix)];
      this.addSolid({ shape: { kind: "box" }, placed, matrices });
    });
    forgiving(() => {
      if (!("trigger-volume" in hubs)) return;
      vector(objectOrEmpty(hubs["trigger-volume"]), "size", 1);
      this.sensors.add(placed);
    });
  }

  private addSolid(part: Part): void {
    (this.owners.get(part.placed) ?? this.fixed).push(part);
  }

  private entry(name: Extension, index: unknown): Json {
    const entries = list(listedShapes(this.json, name));
    return objectOrEmpty(entries[positionIn(entries, index)]);
  }

  private part(placed: Placed, name: Extension, entry: Json): Part {
    const fields = fieldsOf(entry);
    const inner = new Matrix4();
    if (entry.type === "box") {
      const halved = (fields.extents ?? null) !== null;
      inner.scale(halved ? vector(fields, "extents").multiplyScalar(2) : vector(fields, "size", 1));
    }
    inner.setPosition(vector(fields, "center", 0));
    const shape = this.shape(name, entry.type, fields);
    return { shape, placed, matrices: [inner.premultiply(placed.matrix)] };
  }

  private shape(name: Extension, kind: unknown, fields: Json): Shape {
    if (kind === "box") return { kind };
    const convex = kind === "hull" || kind === "convex";
    if (convex || kind === "mesh" || kind === "trimesh") {
      return { kind: convex ? "hull" : "mesh", mesh: positionIn(this.json.meshes, fields.mesh) };
    }
    const radius = number(fields, "radius", 0.5);
    const bottom = number(fields, "radiusBottom", radius);
    const top = number(fields, "radiusTop", radius);
    if (kind === "sphere") return { kind: "capsule", bottom: radius, top: radius, length: 0 };
    if (kind === "cylinder") return { kind, bottom, top, length: number(fields, "height", 2) };
    if (kind !== "capsule") throw new Malformed();
    if (name === "OMI_collider" && fields.height === null) {
      // Third Room's files have such capsules, with the height in place of the radius.
      const width = Math.min(1, radius);
      return { kind, bottom: width / 2, top: width / 2, length: radius - width };
    }
    // The revision that split the radius in two also took the caps out of the height.
    if (name === "OMI_physics_shape" && !("radius" in fields)) {
      return { kind, bottom, top, length: number(fields, "height", 1) };
    }
    return { kind, bottom, top, length: Math.max(number(fields, "height", 2) - bottom - top, 0) };
  }
}

/** The meshes that the file's lists of shapes name. */
export function meshesOfShapes(json: FileJson): Set<number> {
  const meshes = new Set<number>();
  for (const name of ["OMI_collider", "OMI_physics_shape"] as const) {
    for (const entry of list(listedShapes(json, name))) {
      forgiving(() => meshes.add(positionIn(json.meshes, fieldsOf(objectOrEmpty(entry)).mesh)));
    }
  }
  return meshes;
}

function listedShapes(json: FileJson, name: Extension): unknown {
  return objectOrEmpty(objectOrEmpty(json.extensions)[name])[
    name === "OMI_collider" ? "colliders" : "shapes"
  ];
}

function fieldsOf(entry: Json): Json {
  return typeof entry.type === "string" ? { ...entry, ...objectOrEmpty(entry[entry.type]) } : entry;
}

function bodyOf(placed: Placed): Json {
  return objectOrEmpty(placed.extensions.OMI_physics_body);
}

function moves(placed: Placed): boolean {
  const { motion, type } = bodyOf(placed);
  if (!isObject(motion)) return MOVING.includes(type);
  return motion.type === undefined || MOVING.includes(motion.type);
}

/** Spoke writes the node's own transform into the component, and that counts only once. */
function boxInNode({ node }: Placed, fields: Json): Matrix4 {
  const [position, scale] = [vector(fields, "position", 0), vector(fields, "scale", 1)];
  const rotation = new Euler().setFromVector3(vector(fields, "rotation", 0));
  const local = localMatrix(node);
  const size = (!node.matrix && node.scale) || new Vector3().setFromMatrixScale(local).toArray();
  const own = [...new Vector3().setFromMatrixPosition(local), ...size.map(Math.abs)];
  const given = [...position, ...scale.toArray().map(Math.abs)];
  const repeats = own.every(
    (value, at) => Math.abs(value - (given[at] ?? 0)) <= 1e-3 * (1 + Math.abs(value)),
  );
  if (repeats) return new Matrix4();
  return new Matrix4().compose(position, new Quaternion().setFromEuler(rotation), scale);
}
