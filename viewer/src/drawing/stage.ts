/** The canvas, the camera, and everything that is drawn. */

import {
  MathUtils,
  type Object3D,
  PerspectiveCamera,
  Scene,
  type Vector3,
  Vector4,
  WebGLRenderer,
} from "three";
import { Daylight } from "./daylight";
import type { QualityGovernor } from "./quality";
import { emptySetting, freeSetting, type Setting } from "./scene/setting";

/** From top to bottom. On an upright screen it widens, so that enough is seen from side to side. */
const FIELD_DEGREES = { usual: 60, most: 90, leastAcross: 48 };

export class Stage {
  readonly scene = new Scene();
  readonly camera = new PerspectiveCamera(FIELD_DEGREES.usual, 1, 0.1, 2000);
  /** Whether the canvas no longer shows what was last drawn, or should show more. */
  stale = true;
  private readonly daylight = new Daylight(this.scene);
  private setting = emptySetting();
  private readonly renderer: WebGLRenderer;
  private drawnMs: number | null = null;

  /** Throws if the browser has no WebGL 2. */
  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly governor: QualityGovernor,
  ) {
    this.renderer = new WebGLRenderer({ canvas, antialias: true });
    this.renderer.shadowMap.enabled = true;
    // Otherwise it counts as moved in every frame, and so does all that is in it.
    this.scene.matrixAutoUpdate = false;
    this.apply(this.setting);
    this.applyQuality();
    window.addEventListener("resize", () => this.resize());
    canvas.addEventListener("webglcontextrestored", () => {
      this.setting.probes.filter(this.renderer);
      this.apply(this.setting);
      this.applyQuality();
    });
  }

  get contextLost(): boolean {
    return this.renderer.getContext().isContextLost();
  }

  get usage() {
    const { memory, render, programs } = this.renderer.info;
    const { geometries, textures } = memory;
    return {
      geometries,
      textures,
      programs: programs?.length ?? 0,
      draw_calls: render.calls,
      pixel_ratio: this.renderer.getPixelRatio(),
    };
  }

  /** Shadows are cast around `centre`. Frames of a running world are timed by `nowMs`. */
  draw(centre: Vector3, nowMs: number | null): void {
    const frameMs = nowMs === null || this.drawnMs === null ? null : nowMs - this.drawnMs;
    if (frameMs !== null && this.governor.count(frameMs)) this.applyQuality();
    this.drawnMs = nowMs;
    this.daylight.follow(centre);
    this.setting.lamps.follow(centre);
    this.renderer.render(this.scene, this.camera);
    this.stale = false;
  }

  /**
   * Fills `onto` with what `camera` sees, or returns false. Call it before `draw`, in one frame.
   * It borrows the canvas, since a render target would need a second set of all shaders, and would
   * get no tone mapping.
   */
  capture(camera: PerspectiveCamera, onto: HTMLCanvasElement): boolean {
    const { renderer, canvas } = this;
    const { width, height } = onto;
    const context = onto.getContext("2d");
    if (!context || this.contextLost) return false;
    const fits = width <= canvas.width && height <= canvas.height;
    if (!fits) renderer.setDrawingBufferSize(width, height, 1);
    const ratio = renderer.getPixelRatio();
    const whole = renderer.getViewport(new Vector4());
    try {
      renderer.setViewport(0, 0, width / ratio, height / ratio);
      renderer.render(this.scene, camera);
      context.drawImage(canvas, 0, canvas.height - height, width, height, 0, 0, width, height);
    } finally {
      renderer.setViewport(whole);
      if (!fits) this.resize();
    }
    return true;
  }

  /** Compiles the shaders for `next`, while the present setting is still the one drawn. */
  async prepare(next: Setting): Promise<void> {
    if (this.contextLost) return;
    next.probes.filter(this.renderer);
    const present = this.setting;
    let compiling: Promise<unknown>;
    try {
      this.apply(next);
      compiling = this.renderer.compileAsync(this.scene, this.camera);
    } finally {
      this.apply(present);
    }
    await compiling;
  }

  /** Frees the setting that `next` replaces. If `next` cannot be drawn, this throws and keeps it. */
  change(next: Setting): void {
    const last = this.setting;
    try {
      this.apply(next);
      this.rehearse(next.root);
    } catch (error) {
      this.apply(last);
      throw error;
    }
    this.apply(next);
    freeSetting(last);
  }

  /** Compiles the shaders that `object` needs, off the main thread where the driver can. */
  async compile(object: Object3D): Promise<void> {
    if (!this.contextLost) await this.renderer.compileAsync(object, this.camera, this.scene);
  }

  /**
   * Draws `object` once and waits for it. It then brings no stall when it first comes into view,
   * and if it cannot be drawn, this throws instead of every later frame.
   */
  rehearse(object: Object3D): void {
    const culled: Object3D[] = [];
    object.traverse((node) => {
      if (node.frustumCulled) culled.push(node);
    });
    for (const node of culled) node.frustumCulled = false;
    this.scene.add(object);
    try {
      this.renderer.render(this.scene, this.camera);
    } finally {
      object.removeFromParent();
      for (const node of culled) node.frustumCulled = true;
      this.stale = true;
    }
    const gl = this.renderer.getContext();
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
  }

  private apply(setting: Setting): void {
    const { scene, renderer, camera } = this;
    this.setting.root.removeFromParent();
    this.setting = setting;
    scene.add(setting.root);
    scene.fog = setting.fog;
    scene.environment = setting.probes.environment;
    this.daylight.setSun(setting.sun);
    renderer.toneMapping = setting.toneMapping;
    renderer.toneMappingExposure = setting.exposure;
    camera.far = setting.sightM;
    camera.updateProjectionMatrix();
    this.stale = true;
  }

  private applyQuality(): void {
    this.daylight.setShadowSize(this.governor.quality.shadowTexels);
    this.resize();
  }

  private resize(): void {
    const width = Math.max(1, this.canvas.clientWidth);
    const height = Math.max(1, this.canvas.clientHeight);
    const ratio = Math.min(this.governor.quality.pixelRatio, window.devicePixelRatio);
    this.renderer.setDrawingBufferSize(width, height, ratio);
    const { usual, most, leastAcross } = FIELD_DEGREES;
    const halfHeight = (Math.tan(MathUtils.degToRad(leastAcross / 2)) * height) / width;
    this.camera.fov = MathUtils.clamp(MathUtils.radToDeg(2 * Math.atan(halfHeight)), usual, most);
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
    this.stale = true;
  }
}
