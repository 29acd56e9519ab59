/** What moves in a scene by itself. It depends on the wall clock alone, so that all see the same. */

import {
  type AnimationAction,
  AnimationClip,
  AnimationMixer,
  type KeyframeTrack,
  type Object3D,
  PropertyBinding,
  SkinnedMesh,
  Texture,
} from "three";
import { isObject, type Json, objectOrEmpty } from "../../wire/json";
import { numberOr } from "../marks";
import { type Model, materialsOf } from "../models";

const MAX_TRACKS = 10_000;

interface Loop {
  clip: AnimationClip;
  /** Of Hubs' component. */
  fields: Json;
  /** The node that bears the component. */
  owner: Object3D;
}

export class Motion {
  /** Those that a clip moves. */
  readonly nodes = new Set<Object3D>();
  private readonly mixer: AnimationMixer;
  private readonly playing: { action: AnimationAction; speed: number; startS: number }[] = [];
  private readonly scrolling = new Map<Texture, Json>();

  /** The `bodies` are the host's to move. A clip that would move what another does is left out. */
  constructor(model: Model, bodies: Set<Object3D>) {
    this.mixer = new AnimationMixer(model.root);
    const named = new Map<string, Object3D>();
    model.root.traverse((node) => {
      named.set(node.name || node.uuid, node);
    });
    const taken = new Set<string>();
    for (const { clip, fields, owner } of loopsOf(model)) {
      const tracks = clip.tracks.flatMap((track) => aimed(track, named, owner, bodies) ?? []);
      if (tracks.length === 0 || taken.size + tracks.length > MAX_TRACKS) continue;
      if (tracks.some(({ name }) => taken.has(name)) || !Number.isFinite(clip.duration)) continue;
      for (const { name } of tracks) taken.add(name);
      const action = this.mixer.clipAction(new AnimationClip(clip.name, clip.duration, tracks));
      const speed = fields.paused === true ? 0 : numberOr(fields.timeScale, 1);
      this.playing.push({ action: action.play(), speed, startS: numberOr(fields.startOffset, 0) });
    }
    const moved = new Set(Array.from(taken, (name) => name.split(".")[0]));
    model.root.traverse((node) => moved.has(node.uuid) && this.nodes.add(node));
    for (const { meshes, hubs } of model.marks) {
      for (const mesh of meshes) {
        // Its bounds are those of the pose that it came in.
        if (mesh instanceof SkinnedMesh && this.playing.length > 0) mesh.frustumCulled = false;
        if (isObject(hubs["uv-scroll"])) this.scroll(mesh, hubs["uv-scroll"]);
      }
    }
  }

  get clips(): string[] {
    return this.playing.map(({ action }) => action.getClip().name);
  }

  seek(wallS: number): void {
    for (const { action, speed, startS } of this.playing) {
      action.time = wrapped(startS + speed * wallS, action.getClip().duration);
    }
    this.mixer.update(0);
    for (const [texture, { speed, increment }] of this.scrolling) {
      for (const axis of ["x", "y"] as const) {
        const offset = wrapped(numberOr(objectOrEmpty(speed)[axis], 0) * wallS, 1);
        const step = numberOr(objectOrEmpty(increment)[axis], 0);
        texture.offset[axis] = step ? Math.floor(offset / step) * step : offset;
      }
    }
  }

  private scroll(mesh: Object3D, fields: Json): void {
    for (const material of materialsOf(mesh)) {
      const texture = Reflect.get(material, "map") ?? Reflect.get(material, "emissiveMap");
      if (texture instanceof Texture) this.scrolling.set(texture, fields);
    }
  }
}

function wrapped(value: number, period: number): number {
  return period > 0 ? value - period * Math.floor(value / period) : 0;
}

/** A file made for Hubs plays what its components name. Any other plays all that it has. */
function loopsOf({ root, marks, gltf: { animations } }: Model): Loop[] {
  if (marks.every(({ hubs }) => Object.keys(hubs).length === 0)) {
    return animations.map((clip) => ({ clip, fields: {}, owner: root }));
  }
  return marks.flatMap(({ hubs, object }) => {
    const fields = hubs["loop-animation"];
    if (!isObject(fields)) return [];
    const { clip: names, activeClipIndices, activeClipIndex = 0 } = fields;
    const indices = Array.isArray(activeClipIndices) ? activeClipIndices : [activeClipIndex];
    const clips =
      typeof names === "string" && names
        ? names.split(",").map((name) => animations.find((clip) => clip.name === name))
        : indices.map((index) => animations[numberOr(index, -1)]);
    return clips.flatMap((clip) => (clip ? [{ clip, fields, owner: object }] : []));
  });
}

/** As in Hubs, a track for a node outside the owner moves the owner: copies share one clip. */
function aimed(
  track: KeyframeTrack,
  named: Map<string, Object3D>,
  owner: Object3D,
  bodies: Set<Object3D>,
): KeyframeTrack | null {
  const { nodeName, propertyName } = PropertyBinding.parseTrackName(track.name);
  const meant = named.get(nodeName);
  if (!meant) return null;
  const target = isWithin(meant, owner) ? meant : owner;
  if (bodies.has(target) && propertyName !== "morphTargetInfluences") return null;
  return Object.assign(Object.create(track), { name: `${target.uuid}.${propertyName}` });
}

function isWithin(node: Object3D | null, ancestor: Object3D): boolean {
  return node !== null && (node === ancestor || isWithin(node.parent, ancestor));
}
