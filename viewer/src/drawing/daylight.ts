/** A sun whose shadows follow the player. */

import { type Color, DirectionalLight, Matrix4, type Scene, Vector3 } from "three";

const SHADOW_RADIUS_M = 28;
const SUN_DISTANCE_M = 100;

export interface Sun {
  /** Of length 1. */
  towards: Vector3;
  color: Color;
  intensity: number;
  shadows: boolean;
}

export class Daylight {
  private readonly sun = new DirectionalLight();
  private towardsSun = new Vector3(0, 1, 0);

  constructor(scene: Scene) {
    const { camera } = this.sun.shadow;
    camera.left = camera.bottom = -SHADOW_RADIUS_M;
    camera.right = camera.top = SHADOW_RADIUS_M;
    camera.far = 2 * SUN_DISTANCE_M;
    this.sun.shadow.bias = -0.0002;
    scene.add(this.sun, this.sun.target);
  }

  setSun(sun: Sun | null): void {
    this.sun.visible = sun !== null;
    if (!sun) return;
    this.towardsSun = sun.towards;
    this.sun.color.copy(sun.color);
    this.sun.intensity = sun.intensity;
    this.sun.castShadow = sun.shadows;
  }

  setShadowSize(texels: number): void {
    const { shadow } = this.sun;
    shadow.mapSize.setScalar(texels);
    shadow.normalBias = (3 * SHADOW_RADIUS_M) / texels;
    shadow.dispose();
    shadow.map = null;
  }

  /** Moves by whole texels, or the edges of shadows would crawl. */
  follow(centre: Vector3): void {
    const { sun, towardsSun } = this;
    const texel = (2 * SHADOW_RADIUS_M) / sun.shadow.mapSize.x;
    const basis = new Matrix4().lookAt(towardsSun, new Vector3(), sun.up);
    const spot = sun.target.position.copy(centre).applyMatrix4(basis.clone().transpose());
    spot.divideScalar(texel).round().multiplyScalar(texel).applyMatrix4(basis);
    sun.position.copy(spot).addScaledVector(towardsSun, SUN_DISTANCE_M);
  }
}
