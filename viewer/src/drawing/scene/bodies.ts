/** The parts of a scene that the host moves as cards. */

import { Group, Matrix4, type Object3D, Vector3 } from "three";
import type { Hand } from "../../world/hand";
import type { SceneBody } from "../../world/meaning/meaning";
import type { Thing } from "../../world/replica";
import type { Model } from "../models";
import { isShown } from "./lights";

/** The host shows every card within 60 m. */
const SURELY_IN_VIEW_M = 50;
const UNSCALED = new Vector3(1, 1, 1);

export class Bodies {
  readonly nodes = new Set<Object3D>();
  /** By the index of the node. Each is a child of the scene's root, and has its card's pose. */
  private readonly frames = new Map<number, Object3D>();
  private missing = new Set<Object3D>();

  constructor({ root, marks }: Model, bodies: Map<number, SceneBody>) {
    root.updateMatrixWorld(true);
    for (const { index, object } of marks) {
      const body = index === null ? undefined : bodies.get(index);
      if (index === null || !body || !object.parent) continue;
      // A matrix, since what is left of the parent's transform may be sheared.
      const rest = new Group();
      rest.matrixAutoUpdate = false;
      const placed = new Matrix4().compose(body.position, body.rotation, UNSCALED);
      rest.matrix.copy(placed.invert()).multiply(object.parent.matrixWorld);
      rest.visible = isShown(object.parent);
      const frame = new Group().add(rest.add(object));
      frame.position.copy(body.position);
      frame.quaternion.copy(body.rotation);
      root.add(frame);
      this.frames.set(index, frame);
      this.nodes.add(object);
    }
  }

  get report() {
    return [...this.frames].map(([node, { position, visible }]) => ({
      node,
      position: position.toArray(),
      visible,
    }));
  }

  /** A body whose card is out of view stays where it was last known to be. */
  place(things: Iterable<Thing>, hand: Pick<Hand, "drawnPosition">): void {
    if (this.frames.size === 0) return;
    this.missing = new Set(this.frames.values());
    for (const thing of things) {
      const frame = this.frames.get(thing.card.node ?? -1);
      if (!frame) continue;
      frame.position.copy(hand.drawnPosition(thing));
      frame.quaternion.copy(thing.track.rotation);
      frame.visible = !thing.form.hidden;
      this.missing.delete(frame);
    }
  }

  /** In a complete view, a body with no card cannot be near. */
  hideMissingNear(centre: Vector3): void {
    for (const frame of this.missing) {
      if (frame.position.distanceTo(centre) < SURELY_IN_VIEW_M) frame.visible = false;
    }
  }
}
