/** A scene's file with its sky, light and air: all that the stage swaps when the scene changes. */

import {
  ACESFilmicToneMapping,
  AgXToneMapping,
  Box3,
  CineonToneMapping,
  Fog,
  FogExp2,
  Group,
  LinearToneMapping,
  type Material,
  MathUtils,
  type Mesh,
  MeshBasicMaterial,
  NeutralToneMapping,
  NoToneMapping,
  ReinhardToneMapping,
  type Texture,
  type ToneMapping,
  Vector3,
} from "three";
import { type Json, objectOrEmpty } from "../../wire/json";
import type { Sun } from "../daylight";
import { colorOr, component, numberOr } from "../marks";
import { free, type Model, materialsOf } from "../models";
import { daySky, HORIZON, panoramaSky, plainSky } from "../sky";
import { Lamps } from "./lamps";
import { defaultAmbient, defaultSun, lightsOf } from "./lights";
import { Probes, panoramaOf } from "./probes";

const EXPOSURE = 1.1;
/** Floors are seen at a slant. */
const ANISOTROPY = 4;
/** The default haze of a scene up to twice `far` across. A larger one's is in proportion. */
const HAZE_M = { near: 35, far: 260 };
const SIGHT_M = { least: 2000, most: 50_000 };
const TONE_MAPPINGS = new Map<unknown, ToneMapping>(
  Object.entries({
    NoToneMapping,
    LinearToneMapping,
    ReinhardToneMapping,
    CineonToneMapping,
    ACESFilmicToneMapping,
    // Hubs' table is Blender's Filmic, of which AgX is the successor.
    LUTToneMapping: AgXToneMapping,
  }),
);

export interface Setting {
  root: Group;
  background: "sky" | "color" | "image";
  sun: Sun | null;
  lamps: Lamps;
  probes: Probes;
  /** How many meshes have baked light. */
  lightmapped: number;
  fog: Fog | FogExp2 | null;
  toneMapping: ToneMapping;
  exposure: number;
  sightM: number;
}

/** Daylight, and nothing to stand on. */
export function emptySetting(): Setting {
  const sun = defaultSun();
  return {
    root: new Group().add(daySky(sun.towards), defaultAmbient()),
    background: "sky",
    sun,
    lamps: new Lamps([]),
    probes: new Probes(),
    lightmapped: 0,
    fog: new Fog(HORIZON, HAZE_M.near, HAZE_M.far),
    toneMapping: NeutralToneMapping,
    exposure: EXPOSURE,
    sightM: SIGHT_M.least,
  };
}

export async function settingOf(model: Model): Promise<Setting> {
  const hubs = component(model.marks, "environment-settings") ?? {};
  const probes = await Probes.of(model);
  const meshes = model.marks.flatMap((mark) => mark.meshes);
  const lightmapped = meshes.filter(({ material }) => Reflect.get(material, "lightMap")).length;
  const lights = lightsOf(model, { baked: lightmapped > 0, probed: probes.lightsAll });
  const lamps = new Lamps(lights.lamps);
  const own = await ownSky(model, hubs);
  const sky = own?.sky ?? daySky(lights.sun?.towards ?? new Vector3());

  for (const material of meshes.flatMap(materialsOf)) refine(material, hubs);
  const size = new Box3().setFromObject(model.root).getSize(new Vector3());
  const acrossM = numberOr(size.length(), 0);
  const fog = component(model.marks, "fog");
  return {
    root: new Group().add(model.root, sky, lights.ambient, lamps.root),
    background: own?.background ?? "sky",
    sun: lights.sun,
    lamps,
    probes,
    lightmapped,
    fog: fog ? fogOf(fog) : own ? null : haze(meshes, numberOr(Math.max(size.x, size.z), 0)),
    toneMapping: TONE_MAPPINGS.get(hubs.toneMapping) ?? NeutralToneMapping,
    exposure: MathUtils.clamp(numberOr(hubs.toneMappingExposure, EXPOSURE), 0.01, 100),
    sightM: MathUtils.clamp(acrossM, SIGHT_M.least, SIGHT_M.most),
  };
}

export function freeSetting({ root, probes }: Setting): void {
  probes.free();
  free(root);
}

/** Hubs' `skybox` is a clear day, and hides the colour behind it. */
async function ownSky(model: Model, hubs: Json) {
  const { marks } = model;
  const ofThirdRoom = objectOrEmpty(marks[0]?.extensions.MX_background).backgroundTexture;
  const panorama = await panoramaOf(model, ofThirdRoom ?? hubs.backgroundTexture);
  if (panorama) return { background: "image", sky: panoramaSky(panorama) } as const;
  const color = hubs.backgroundColor ?? component(marks, "background")?.color;
  if (color === undefined || component(marks, "skybox")) return null;
  return { background: "color", sky: plainSky(colorOr(color, "#000000")) } as const;
}

/** Unless the scene asks for it, tone mapping would only blacken light that is painted on. */
function refine(material: Material & { map?: Texture | null }, hubs: Json): void {
  if (material.map) material.map.anisotropy = ANISOTROPY;
  if (!(material instanceof MeshBasicMaterial) || material.lightMap) return;
  material.toneMapped = "toneMapping" in hubs || "toneMappingExposure" in hubs;
}

function fogOf({ type, color, near, far, density }: Json): Fog | FogExp2 | null {
  const tint = colorOr(color, "#ffffff");
  if (type === "exponential") return new FogExp2(tint, numberOr(density, 0.00025));
  return type === "disabled" ? null : new Fog(tint, numberOr(near, 1), numberOr(far, 1000));
}

/** It spares unlit surfaces, which are often a painted sky. */
function haze(meshes: Mesh[], widthM: number): Fog {
  for (const material of meshes.flatMap(materialsOf)) {
    if (material instanceof MeshBasicMaterial) material.fog = false;
  }
  const scale = Math.max(1, widthM / (2 * HAZE_M.far));
  return new Fog(HORIZON, scale * HAZE_M.near, scale * HAZE_M.far);
}
