/** An avatar as it would be worn, turning on the spot. This brings in three.js. */

import {
  CircleGeometry,
  DirectionalLight,
  Group,
  HemisphereLight,
  Mesh,
  MeshBasicMaterial,
  NeutralToneMapping,
  PerspectiveCamera,
  Scene,
  WebGLRenderer,
} from "three";
import { Body } from "../drawing/avatar/body";
import { STILL } from "../drawing/avatar/motions";
import { type LoadedAvatar, readAvatar } from "../drawing/avatars";
import { free } from "../drawing/models";

const TURN_RAD_S = 0.5;
const MAX_STEP_S = 0.1;
const FIELD_DEGREES = 25;
/** The camera's distance, in heights of the avatar. */
const DISTANCE = 2.9;

export class Turntable {
  /** In radians. While it is null, the table turns by itself. */
  angle: number | null = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : null;
  private readonly renderer: WebGLRenderer;
  private readonly scene = new Scene();
  private readonly table = new Group();
  private readonly camera = new PerspectiveCamera(FIELD_DEGREES, 1, 0.1, 50);
  private worn: { avatar: LoadedAvatar; body: Body } | null = null;
  private drawnS: number | null = null;

  constructor(private readonly canvas: HTMLCanvasElement) {
    try {
      this.renderer = new WebGLRenderer({ canvas, antialias: true, alpha: true });
    } catch {
      throw new Error("this browser cannot draw 3D. Turn on hardware acceleration, and reload.");
    }
    this.renderer.toneMapping = NeutralToneMapping;
    const sun = new DirectionalLight("#fff4e0", 2);
    sun.position.set(1.5, 3, 3);
    const shade = new MeshBasicMaterial({ color: "black", transparent: true, opacity: 0.25 });
    const disc = new Mesh(new CircleGeometry(0.55, 48).rotateX(-Math.PI / 2), shade);
    this.scene.add(this.table, disc, sun, new HemisphereLight("#dfeaff", "#8a7f72", 1.8));
    this.renderer.setAnimationLoop((nowMs) => this.draw(nowMs / 1000));
  }

  /** Rejects, with the reason, if others could not see it. `tint` is for the default avatar. */
  async wear(bytes: ArrayBuffer, tint: string | null, abort: AbortSignal): Promise<void> {
    this.takeOff();
    const avatar = await readAvatar(bytes.slice(0));
    try {
      abort.throwIfAborted();
      avatar.root.traverse((node) => {
        if (tint && node instanceof Mesh && node.material.name === "tint")
          node.material.color.set(tint);
      });
      this.worn = { avatar, body: new Body(avatar) };
      this.table.add(this.worn.body.root).rotation.y = 0;
      const { heightM } = avatar;
      this.camera.position.set(0, 0.75 * heightM, DISTANCE * heightM);
      this.camera.lookAt(0, 0.48 * heightM, 0);
      this.draw(this.drawnS ?? 0);
    } catch (error) {
      if (this.worn?.avatar === avatar) this.takeOff();
      else avatar.free();
      throw error;
    }
  }

  takeOff(): void {
    this.worn?.body.free();
    this.worn?.avatar.free();
    this.worn = null;
  }

  close(): void {
    this.takeOff();
    free(this.scene);
    this.renderer.dispose();
    this.renderer.forceContextLoss();
  }

  private draw(nowS: number): void {
    const { canvas, camera, renderer, table, angle } = this;
    const elapsedS = Math.max(0, Math.min(MAX_STEP_S, nowS - (this.drawnS ?? nowS)));
    this.drawnS = nowS;
    table.rotation.y = angle ?? table.rotation.y + TURN_RAD_S * elapsedS;
    this.worn?.body.pose({ ...STILL, timeS: angle === null ? nowS : 0 }, elapsedS);
    const [width, height] = [canvas.clientWidth || 1, canvas.clientHeight || 1];
    if (canvas.width !== Math.floor(width * devicePixelRatio) || camera.aspect !== width / height) {
      renderer.setDrawingBufferSize(width, height, devicePixelRatio);
      camera.aspect = width / height;
      camera.updateProjectionMatrix();
    }
    renderer.render(this.scene, camera);
  }
}
