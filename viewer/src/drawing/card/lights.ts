/**
 * The `lighting` cards that matter most where the camera is. A change in the number of lights
 * recompiles every shader, so a fixed set of them comes with the first such card and then stays.
 */

import { Color, Group, PointLight, SpotLight } from "three";
import type { Stage } from "../stage";
import { paintOf } from "./colors";
import type { Sighted } from "./sight";

const [MAX_POINTS, MAX_SPOTS] = [6, 2];
const WHITE = new Color("white");

export class Lights {
  /** In the last frame. */
  lit = 0;
  private readonly root = new Group();
  private readonly standIns = {
    point: Array.from({ length: MAX_POINTS }, () => new PointLight()),
    spot: Array.from({ length: MAX_SPOTS }, makeSpot),
  };
  private invited = false;

  constructor(private readonly stage: Stage) {
    this.root.add(...this.standIns.point, ...this.standIns.spot);
  }

  update(cards: Sighted[]): void {
    if (cards.length > 0 && !this.invited) this.invite();
    const free = { point: [...this.standIns.point], spot: [...this.standIns.spot] };
    this.lit = 0;
    for (const { thing, position } of cards.sort((a, b) => strength(b) - strength(a))) {
      const { light } = thing.form;
      const standIn = light?.intensity ? free[light.kind].pop() : null;
      if (!light || !standIn) continue;
      standIn.position.copy(position);
      standIn.quaternion.copy(thing.track.rotation);
      standIn.color.copy(paintOf(thing.form)?.color ?? WHITE);
      Object.assign(standIn, { intensity: light.intensity, distance: light.rangeM });
      if (standIn instanceof SpotLight) standIn.angle = light.angle;
      if (this.root.parent) this.lit++;
    }
    for (const standIn of [...free.point, ...free.spot]) standIn.intensity = 0;
  }

  /** Frames go on without the lights until the shaders for them are ready. */
  private invite(): void {
    const { root, stage } = this;
    const enter = () => stage.scene.add(root);
    this.invited = true;
    enter();
    stage.compile(stage.scene).then(enter, enter);
    root.removeFromParent();
  }
}

function strength({ thing, distance }: Sighted): number {
  return (thing.form.light?.intensity ?? 0) / (1 + distance ** 2);
}

/** It shines along its own -Y. */
function makeSpot(): SpotLight {
  const spot = Object.assign(new SpotLight(), { penumbra: 0.4 });
  spot.target.position.set(0, -1, 0);
  return spot.add(spot.target);
}
