/** Chooses the meshes that are solid in a scene that has no colliders. */

import { Box3, Vector3 } from "three";
import { objectOrEmpty } from "../../wire/json";
import type { Soup } from "../triangles";
import { type Part, pointsOf } from "./shapes";
import type { Source } from "./source";
import { type Placed, under } from "./tree";

const MIN_NAMED_SKY_M = 50;
const MIN_SKY_M = 100;
const SKY_ROUNDNESS = 0.05;
const SKY_NAME = /sky[ _.-]?(box|dome|sphere)|^sky[0-9 _.]*$/i;

interface Bounded {
  part: Part;
  soup: Soup;
  /** Round the part's own box. */
  bounds: Box3;
}

/** Leaves out what is hidden, animated or skinned, and the sky. */
export async function standingStill(parts: Part[], nodes: Placed[], source: Source) {
  const animated = await source.animatedNodes();
  const leftOut = under(nodes, (placed) => animated.has(placed.index) || isHidden(placed));
  const kept = parts.filter(({ placed }) => !leftOut.has(placed) && placed.node.skin === undefined);
  if (kept.length < 2) return kept;
  const named = under(nodes, ({ hubs, name }) => "skybox" in hubs || SKY_NAME.test(name));
  let rows = (await withBounds(kept, source)).filter(
    ({ part, bounds }) => !(named.has(part.placed) && widthOf(bounds) >= MIN_NAMED_SKY_M),
  );
  if (rows.length > 1) {
    const highest = rows.reduce((best, row) => (row.bounds.max.y > best.bounds.max.y ? row : best));
    const others = rows.filter((row) => row !== highest);
    const rest = others.reduce((all, { bounds }) => all.union(bounds), new Box3());
    if (widthOf(highest.bounds) >= MIN_SKY_M && isDome(highest, rest)) rows = others;
  }
  return rows.map(({ part }) => part);
}

function isHidden({ hubs: { visible }, extensions }: Placed): boolean {
  const settings = [
    visible,
    objectOrEmpty(visible).visible,
    objectOrEmpty(extensions.KHR_node_visibility).visible,
  ];
  return settings.includes(false);
}

function widthOf({ min, max }: Box3): number {
  return Math.min(max.x - min.x, max.z - min.z);
}

async function withBounds(parts: Part[], source: Source): Promise<Bounded[]> {
  const boxes = new Map<Soup, Box3>();
  const rows: Bounded[] = [];
  for (const part of parts) {
    const soup = await source.soup(part.shape);
    const own = boxes.get(soup) ?? new Box3().setFromArray(soup.points);
    boxes.set(soup, own);
    const bounds = new Box3();
    for (const matrix of part.matrices) bounds.union(own.clone().applyMatrix4(matrix));
    rows.push({ part, soup, bounds });
  }
  return rows;
}

/** A half sphere over all else, or a sphere or cube in which all else floats. */
function isDome({ part, soup }: Bounded, others: Box3): boolean {
  const [matrix, second] = part.matrices;
  if (!matrix || second) return false;
  const points = pointsOf(soup).map((point) => point.applyMatrix4(matrix));
  const own = new Box3().setFromPoints(points);
  const [centre, middle] = [own.getCenter(new Vector3()), others.getCenter(new Vector3())];
  const { x: width, y: height } = own.getSize(new Vector3());
  if (!own.containsPoint(middle.setY(centre.y)) || others.max.y >= own.max.y) return false;
  if (height < 0.75 * width) {
    centre.y = own.min.y;
    if (Math.abs((2 * height) / width - 1) > 2 * SKY_ROUNDNESS) return false;
  } else if (others.min.y < own.min.y + height / 10) return false;
  const farthest = points.reduce((far, point) => Math.max(far, point.distanceTo(centre)), 0);
  return points.every((point) => point.distanceTo(centre) >= (1 - SKY_ROUNDNESS) * farthest);
}
