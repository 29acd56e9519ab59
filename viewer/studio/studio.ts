/** The viewer's drawing with no world behind it, for scripts/studio.py. It is not in the package. */

import { BackSide, Box3, Mesh, Quaternion, Vector3 } from "three";
import { posedAvatar } from "../src/drawing/avatars";
import { QualityGovernor } from "../src/drawing/quality";
import { Scenery } from "../src/drawing/scenery";
import { Stage } from "../src/drawing/stage";
import type { Media } from "../src/matrix/connection";
import type { Thing } from "../src/world/replica";
import { Solids } from "../src/world/solids";

type Triple = [number, number, number];

interface Shot {
  eye: Triple;
  target: Triple;
  /** The wall clock. */
  seconds: number;
  /** The cards of the scene's bodies, if the view is to count as complete. */
  cards: { node: number; position: Triple; rotation: number[] }[] | null;
}

const canvas = document.querySelector("canvas") as HTMLCanvasElement;
Object.assign(canvas.style, { position: "fixed", inset: "0", width: "100%", height: "100%" });
const stage = new Stage(canvas, new QualityGovernor(null));
const media: Media = { download: async (url) => (await fetch(url)).arrayBuffer() };
const scenery = new Scenery(media, stage, new Solids());

let worn: Awaited<ReturnType<typeof posedAvatar>> | null = null;

/** Stands it in mid-stride, facing +Z, until the next scene. Gives its kind. */
async function wear(url: string, feet: Triple): Promise<string | null> {
  takeOff();
  worn = await posedAvatar(await (await fetch(url)).arrayBuffer());
  worn.root.position.set(...feet);
  stage.scene.add(worn.root);
  return worn.humanoid;
}

function takeOff(): void {
  worn?.root.removeFromParent();
  worn?.free();
  worn = null;
}

/** Gives the reason if the scene was refused. */
async function show(url: string): Promise<string | null> {
  takeOff();
  scenery.want(url);
  while (scenery.progress) await new Promise((resolve) => setTimeout(resolve, 5));
  return scenery.failure;
}

/** Gives a PNG as a data URL. */
function shoot({ eye, target, seconds, cards }: Shot): string {
  const centre = new Vector3(...target);
  const things = (cards ?? []).map(({ node, position, rotation }) => ({
    card: { node },
    form: {},
    track: { position: new Vector3(...position), rotation: new Quaternion().fromArray(rotation) },
  }));
  const { now } = Date;
  Date.now = () => seconds * 1000;
  scenery.update(things as Thing[], { drawnPosition: ({ track }) => track.position }, cards && centre);
  Date.now = now;
  stage.camera.position.set(...eye);
  stage.camera.lookAt(centre);
  stage.draw(centre, null);
  return canvas.toDataURL();
}

/** `bounds` are of all that is drawn but the sky. */
function report() {
  const box = new Box3();
  stage.scene.traverseVisible((node) => {
    if (node instanceof Mesh && node.material.side !== BackSide) box.expandByObject(node, true);
  });
  const bounds = box.isEmpty() ? null : [box.min.toArray(), box.max.toArray()];
  return { ...scenery.report, ...stage.usage, bounds };
}

Object.assign(window, { studio: { show, wear, shoot, report } });
