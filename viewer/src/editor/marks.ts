/** What the editor draws in the world: a box around the selection, and a marker for the unseen. */

import {
  Box3,
  EdgesGeometry,
  Group,
  InstancedMesh,
  LineBasicMaterial,
  LineSegments,
  Matrix4,
  MeshBasicMaterial,
  OctahedronGeometry,
  Vector3,
} from "three";
import { free } from "../drawing/models";
import { SHAPES } from "../world/form";
import type { Thing } from "../world/replica";
import type { Solids } from "../world/solids";
import { isUnseen } from "./picking";

const ACCENT = "#ffc46b";
/** The nearest. The others are in the tree. */
const MAX_MARKERS = 256;
const MARKER_M = 0.09;
const MARGIN_M = 0.04;
const ONE = new Vector3(1, 1, 1);

export class Marks {
  readonly root = new Group();
  marked: Thing[] = [];
  private readonly box = new LineSegments(
    new EdgesGeometry(SHAPES.box),
    new LineBasicMaterial({
      color: ACCENT,
      depthTest: false,
      transparent: true,
      toneMapped: false,
    }),
  );
  private readonly markers = new InstancedMesh(
    new OctahedronGeometry(MARKER_M),
    new MeshBasicMaterial({ color: ACCENT, toneMapped: false }),
    MAX_MARKERS,
  );

  constructor(private readonly solids: Solids) {
    this.markers.frustumCulled = false;
    this.root.add(this.box, this.markers);
  }

  /** A group is found by its parts, and needs no marker. */
  choose(things: Iterable<Thing>, isGroup: (thing: Thing) => boolean, eyes: Vector3): void {
    const away = ({ track }: Thing) => track.position.distanceToSquared(eyes);
    this.marked = [...things]
      .filter((thing) => isUnseen(thing) && !isGroup(thing))
      .sort((one, other) => away(one) - away(other))
      .slice(0, MAX_MARKERS);
  }

  /** `family` is the selection and all under it. */
  update(family: Thing[]): void {
    const { box, markers } = this;
    const matrix = new Matrix4();
    this.marked.forEach(({ track }, at) => {
      markers.setMatrixAt(at, matrix.makeTranslation(track.position));
    });
    markers.count = this.marked.length;
    markers.instanceMatrix.needsUpdate = true;
    const [top] = family;
    box.visible = top !== undefined;
    if (!top) return;
    const bounds = this.boundsOf(family);
    box.quaternion.copy(top.track.rotation);
    bounds.getCenter(box.position).applyQuaternion(box.quaternion).add(top.track.position);
    bounds.getSize(box.scale).addScalar(MARGIN_M);
  }

  /** Along the axes of the first, in metres. */
  boundsOf(family: Thing[]): Box3 {
    const bounds = new Box3();
    const [top] = family;
    if (!top) return bounds;
    const inward = new Matrix4().compose(top.track.position, top.track.rotation, ONE).invert();
    for (const thing of family) {
      const surface = this.solids.surfaceOf(thing);
      if (!surface) continue;
      bounds.union(surface.bounds.clone().applyMatrix4(inward.clone().multiply(surface.matrix)));
    }
    if (!bounds.isEmpty()) return bounds;
    const isZone = top.card.spec.body === "trigger";
    const size = isZone ? top.form.scale : ONE.clone().setScalar(3 * MARKER_M);
    return bounds.setFromCenterAndSize(new Vector3(), size);
  }

  free(): void {
    free(this.root);
  }
}
