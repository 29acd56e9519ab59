/** Marks the card that the hand could take, or holds. */

import {
  BackSide,
  Box3,
  EdgesGeometry,
  LineBasicMaterial,
  LineSegments,
  Matrix4,
  Mesh,
  MeshBasicMaterial,
  type Scene,
  Vector3,
} from "three";
import { SHAPES } from "../world/form";
import type { Hand } from "../world/hand";
import type { Thing } from "../world/replica";
import type { Solids } from "../world/solids";

const OUTLINE_M = 0.05;
const ONE = new Vector3(1, 1, 1);

export class Outline {
  /** Around a lone shape. */
  private readonly hull: Mesh = new Mesh(
    SHAPES.box,
    new MeshBasicMaterial({ side: BackSide, toneMapped: false }),
  );
  /** Around anything else. */
  private readonly frame = new LineSegments(
    new EdgesGeometry(SHAPES.box),
    new LineBasicMaterial({ toneMapped: false }),
  );

  constructor(
    scene: Scene,
    private readonly solids: Solids,
  ) {
    this.hull.frustumCulled = this.frame.frustumCulled = false;
    scene.add(this.hull, this.frame);
  }

  /** `members` are the cards in sight that move with the aimed one. */
  update(hand: Hand, members: Thing[]): void {
    const { hull, frame } = this;
    const thing = hand.aimed;
    hull.visible = frame.visible = false;
    if (!thing?.form.dynamic || (thing !== hand.held && thing.card.holder !== null)) return;
    const { shape, model, flat, scale } = thing.form;
    const lone = shape && !model && !flat && members.every((member) => member === thing);
    const mark = lone ? hull : frame;
    mark.visible = true;
    mark.position.copy(hand.drawnPosition(thing));
    mark.quaternion.copy(thing.track.rotation);
    if (lone) {
      hull.geometry = SHAPES[shape];
      hull.scale.copy(scale);
    } else {
      const box = this.boundsIn(thing, members);
      frame.position.add(box.getCenter(new Vector3()).applyQuaternion(frame.quaternion));
      box.getSize(frame.scale);
    }
    mark.scale.addScalar(OUTLINE_M);
  }

  private boundsIn({ track }: Thing, members: Thing[]): Box3 {
    const inward = new Matrix4().compose(track.position, track.rotation, ONE).invert();
    const box = new Box3();
    for (const member of members) {
      const surface = this.solids.surfaceOf(member);
      if (!surface) continue;
      box.union(surface.bounds.clone().applyMatrix4(inward.clone().multiply(surface.matrix)));
    }
    return box;
  }
}
