/** The lights that a scene asks for, by KHR_lights_punctual or Hubs' components. */

import {
  Color,
  DirectionalLight,
  HemisphereLight,
  type Light,
  type Object3D,
  PointLight,
  SpotLight,
  Vector3,
} from "three";
import { isObject, type Json, objectOrEmpty } from "../../wire/json";
import type { Sun } from "../daylight";
import { colorOr, component, type Marked, numberOr } from "../marks";
import type { Model } from "../models";
import type { Lamp } from "./lamps";

const SUN_INTENSITY = 3;
const MAX_SUN_INTENSITY = 6;
/** No light is this strong but in photometric units, which Blender makes 683 times its own. */
const PHOTOMETRIC = { lux: 50, candela: 300, scale: 1 / 683 };

export interface Lights {
  sun: Sun | null;
  /** All the light that comes from no one direction. */
  ambient: HemisphereLight;
  /** Each is switched off, at its place in the scene. */
  lamps: Lamp[];
}

export function defaultSun(): Sun {
  const towards = new Vector3(0.5, 0.8, 0.35).normalize();
  return { towards, color: new Color("#fff2dd"), intensity: SUN_INTENSITY, shadows: true };
}

export function defaultAmbient(): HemisphereLight {
  return new HemisphereLight("#cfe1ff", "#b5a48a", 1.8);
}

/** Daylight makes up for what the scene does not bring. `probed` is light from a panorama. */
export function lightsOf(model: Model, { baked, probed }: Record<string, boolean>): Lights {
  const { marks, gltf } = model;
  const version = numberOr(gltf.parser.json.extensions?.MOZ_hubs_components?.version, 0);
  const lamps = [...punctualLights(marks), ...marks.flatMap((mark) => hubsLights(mark, version))];
  model.root.updateMatrixWorld(true);
  const lit = lamps.filter((lamp) => lamp.intensity > 0 && isShown(lamp));
  const [brightest] = lit
    .filter((lamp) => lamp instanceof DirectionalLight)
    .sort((a, b) => b.intensity - a.intensity);

  const fills = marks.filter(({ object }) => isShown(object)).flatMap(fillsOf);
  const ownSky = probed || fills.length > 0;
  if (!probed && (!ownSky || component(marks, "skybox"))) fills.push(defaultAmbient());
  const ambient = new HemisphereLight(0, 0, 1);
  for (const { color, groundColor, intensity } of fills) {
    ambient.color.add(color.multiplyScalar(intensity));
    ambient.groundColor.add(groundColor.multiplyScalar(intensity));
  }
  const sun = brightest ? sunOf(brightest) : baked || ownSky ? null : defaultSun();
  return { sun, ambient, lamps: lit.filter((lamp) => lamp !== brightest) };
}

export function isShown(object: Object3D | null): boolean {
  return !object || (object.visible && isShown(object.parent));
}

function sunOf(light: DirectionalLight): Sun {
  const towards = light.getWorldPosition(new Vector3());
  towards.sub(light.target.getWorldPosition(new Vector3())).normalize();
  if (!(towards.lengthSq() > 0.5)) return defaultSun();
  const intensity = light.intensity <= MAX_SUN_INTENSITY ? light.intensity : SUN_INTENSITY;
  return { towards, color: light.color, intensity, shadows: light.castShadow };
}

function punctualLights(marks: Marked[]): Lamp[] {
  const lamps: Lamp[] = [];
  for (const { object, extensions } of marks) {
    if (!extensions.KHR_lights_punctual) continue;
    const lamp = [object, ...object.children].find((one) => (one as Light).isLight) as Lamp;
    if (!lamp) continue;
    const flags = extensions.MX_lights_shadows;
    lamp.castShadow = !isObject(flags) || flags.castShadow === true;
    lamps.push(lamp);
  }
  const thirdRoom = marks.some(({ extensions }) => Object.keys(extensions).some(isThirdRooms));
  const limit = (lamp: Lamp) => PHOTOMETRIC[lamp instanceof DirectionalLight ? "lux" : "candela"];
  if (!thirdRoom && lamps.some((lamp) => lamp.intensity > limit(lamp))) {
    for (const lamp of lamps) lamp.intensity *= PHOTOMETRIC.scale;
  }
  return lamps;
}

function isThirdRooms(extension: string): boolean {
  return extension.startsWith("MX_");
}

function hubsLights({ object, hubs }: Marked, version: number): Lamp[] {
  const kinds = {
    "directional-light": DirectionalLight,
    "point-light": PointLight,
    "spot-light": SpotLight,
  };
  return Object.entries(kinds).flatMap(([name, Kind]) => {
    const fields = hubs[name];
    if (!isObject(fields)) return [];
    const lamp = new Kind(colorOr(fields.color, "#ffffff"), numberOr(fields.intensity, 1));
    lamp.position.set(0, 0, 0);
    lamp.castShadow = fields.castShadow !== false;
    lamp.layers.disableAll();
    shape(lamp, fields, version);
    object.add(lamp);
    return [lamp];
  });
}

/** Hubs' lights shine along +Z. Before its version 4, one with no range did not fade. */
function shape(lamp: Lamp, fields: Json, version: number): void {
  if (!(lamp instanceof PointLight)) lamp.add(lamp.target.translateZ(1));
  if (lamp instanceof DirectionalLight) return;
  lamp.distance = numberOr(fields.range, 0);
  lamp.decay = version < 4 && fields.range === 0 ? 0 : numberOr(fields.decay, 2);
  if (!(lamp instanceof SpotLight)) return;
  lamp.angle = numberOr(fields.outerConeAngle, Math.PI / 4);
  lamp.penumbra = numberOr(1 - numberOr(fields.innerConeAngle, 0) / lamp.angle, 0);
}

function fillsOf({ hubs }: Marked): HemisphereLight[] {
  return ["ambient-light", "hemisphere-light"]
    .filter((name) => name in hubs)
    .map((name) => {
      const { color, skyColor = color, groundColor = color, intensity } = objectOrEmpty(hubs[name]);
      const [above, below] = [skyColor, groundColor].map((one) => colorOr(one, "#ffffff"));
      return new HemisphereLight(above, below, Math.max(0, numberOr(intensity, 1)));
    });
}
