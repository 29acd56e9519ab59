/** The sky, the fog, and a sun whose shadows follow the player. */

import {
  BackSide,
  Color,
  DirectionalLight,
  Fog,
  HemisphereLight,
  Matrix4,
  Mesh,
  type Scene,
  ShaderMaterial,
  SphereGeometry,
  Vector3,
} from "three";

const ZENITH = new Color("#4a8fdc");
const HORIZON = new Color("#dbe7f0");
const DEFAULT_SUN = { towards: new Vector3(0.5, 0.8, 0.35).normalize(), color: "#fff2dd" };
const SUN_INTENSITY = 3;
/** Above this, a file is in physical units such as Blender's, where a weak sun is 683. */
const MAX_SUN_INTENSITY = 6;
const SHADOW_RADIUS_M = 28;
const SUN_DISTANCE_M = 100;

const SKY_VERTEX = `
  varying vec3 direction;
  void main() {
    direction = position;
    gl_Position = (projectionMatrix * vec4(mat3(viewMatrix) * position, 1.0)).xyww;
  }`;
const SKY_FRAGMENT = `
  uniform vec3 zenith, horizon, sun;
  varying vec3 direction;
  void main() {
    vec3 ray = normalize(direction);
    float low = 1.0 - max(ray.y, 0.0);
    float glare = max(dot(ray, sun), 0.0);
    vec3 sky = mix(zenith, horizon, pow(low, 5.0));
    sky += vec3(1.0, 0.9, 0.7) * (0.25 * pow(glare, 24.0) + smoothstep(0.9993, 0.9997, glare));
    gl_FragColor = vec4(sky, 1.0);
    #include <colorspace_fragment>
  }`;

export class Daylight {
  private readonly sun = new DirectionalLight();
  private readonly towardsSun = new Vector3();

  constructor(scene: Scene) {
    const sky = new Mesh(
      new SphereGeometry(1, 16, 8),
      new ShaderMaterial({
        uniforms: {
          zenith: { value: ZENITH },
          horizon: { value: HORIZON },
          sun: { value: this.towardsSun },
        },
        vertexShader: SKY_VERTEX,
        fragmentShader: SKY_FRAGMENT,
        side: BackSide,
        depthWrite: false,
      }),
    );
    sky.frustumCulled = false;
    // After the other opaque things, so that it is shaded only where it shows.
    sky.renderOrder = 1;

    const { camera } = this.sun.shadow;
    camera.left = camera.bottom = -SHADOW_RADIUS_M;
    camera.right = camera.top = SHADOW_RADIUS_M;
    camera.far = 2 * SUN_DISTANCE_M;
    this.sun.castShadow = true;
    this.sun.shadow.bias = -0.0002;
    this.copySun(null);

    scene.fog = new Fog(HORIZON, 35, 260);
    scene.add(sky, this.sun, this.sun.target, new HemisphereLight("#cfe1ff", "#b5a48a", 1.8));
  }

  /** Takes after a scene's own sun, or goes back to the default. */
  copySun(theirs: DirectionalLight | null): void {
    // A glTF light shines along its -Z.
    theirs?.getWorldDirection(this.towardsSun);
    const usable = theirs && theirs.intensity > 0 && this.towardsSun.lengthSq() > 0.5;
    if (!usable) this.towardsSun.copy(DEFAULT_SUN.towards);
    this.sun.color.set(usable ? theirs.color : DEFAULT_SUN.color);
    const sane = usable && theirs.intensity <= MAX_SUN_INTENSITY;
    this.sun.intensity = sane ? theirs.intensity : SUN_INTENSITY;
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
