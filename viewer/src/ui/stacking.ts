/** Moves name tags up until none covers another. */

/** In pixels. `x` is of its middle, and `y` of its lower edge, from the top. */
export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

const GAP_PX = 2;
/** Any higher, and a tag would no longer say whose it is. */
const MAX_LIFT_PX = 110;

/** The earlier keep their places. Gives the first `most` for which there is room, moved there. */
export function stack<Tag extends Box>(tags: Tag[], most: number): Tag[] {
  const placed: Tag[] = [];
  for (const tag of tags) {
    if (placed.length === most) break;
    const beside = placed.filter(({ x, width }) => Math.abs(x - tag.x) < (width + tag.width) / 2);
    let { y } = tag;
    for (const other of beside.sort((a, b) => b.y - a.y)) {
      const top = other.y - other.height;
      if (y > top - GAP_PX && y - tag.height < other.y) y = top - GAP_PX;
    }
    if (tag.y - y <= MAX_LIFT_PX) placed.push({ ...tag, y });
  }
  return placed;
}
