/** A small world on a floating island, drawn from boxes. */

type Point = readonly [x: number, y: number, z: number];
type Shades = readonly [top: string, left: string, right: string];

const GRASS: Shades = ["#7ccf9a", "#4fa877", "#3b8a63"];
const LEAVES: Shades = ["#4fb57f", "#338c60", "#26704e"];
const ROCK: Shades = ["#56627d", "#3d4760", "#2d354a"];
const STONE: Shades = ["#eef1f7", "#c3cbdc", "#9aa5bd"];
const AMBER: Shades = ["#ffd08a", "#f2a23c", "#d9722e"];
const BLUE: Shades = ["#a9d0ff", "#6aa6ec", "#4a7fc6"];
const ROSE: Shades = ["#ffc0b5", "#f58f80", "#cf6a62"];
const WOOD: Shades = ["#b08560", "#8d6546", "#6e4d36"];

function project([x, y, z]: Point): [number, number] {
  return [(x - z) * 26, (x + z) * 15 - y * 30];
}

function Face({ corners, fill }: { corners: Point[]; fill: string }) {
  return <polygon points={corners.map(project).join(" ")} fill={fill} stroke={fill} />;
}

function Box({ at: [x, y, z], size, shades }: { at: Point; size: Point; shades: Shades }) {
  const [X, Y, Z] = [x + size[0], y + size[1], z + size[2]];
  // biome-ignore format: a face to a line
  const faces: Point[][] = [
    [[x, Y, z], [X, Y, z], [X, Y, Z], [x, Y, Z]],
    [[x, Y, Z], [X, Y, Z], [X, y, Z], [x, y, Z]],
    [[X, Y, z], [X, Y, Z], [X, y, Z], [X, y, z]],
  ];
  return faces.map((corners, side) => (
    <Face key={side} corners={corners} fill={shades[side] ?? ""} />
  ));
}

function Person({ at, shades, speaks }: { at: Point; shades: Shades; speaks?: boolean }) {
  return (
    <g transform={`translate(${project(at)})`}>
      <ellipse rx="14" ry="7" fill="#131823" opacity="0.2" />
      <rect x="-10" y="-31" width="20" height="32" rx="10" fill={shades[1]} />
      <circle cy="-42" r="10" fill={shades[0]} />
      <rect x="-6" y="-45" width="12" height="5" rx="2.5" fill="#1d2433" />
      {speaks && (
        <g transform="translate(0 -71)">
          <rect x="-17" y="-11" width="34" height="22" rx="11" fill="#1d2433" />
          <path d="M-7-2v4M0-5v10M7-3v6" stroke="#62d69a" stroke-width="3" stroke-linecap="round" />
        </g>
      )}
    </g>
  );
}

/** Farthest first. */
export function Picture() {
  return (
    <svg
      class="login-picture"
      viewBox="-225 -85 450 385"
      stroke-linejoin="round"
      aria-hidden="true"
    >
      <Box at={[1.6, -2.9, 1.6]} size={[4.8, 1.6, 4.8]} shades={ROCK} />
      <Box at={[0.3, -1.3, 0.3]} size={[7.4, 1, 7.4]} shades={ROCK} />
      <Box at={[0, -0.35, 0]} size={[8, 0.35, 8]} shades={GRASS} />
      <Box at={[2.4, 0, 0.5]} size={[4.2, 0.15, 5.6]} shades={STONE} />
      <Box at={[3.3, 0.15, 0.8]} size={[0.45, 2.9, 0.5]} shades={STONE} />
      <Box at={[3.75, 0.15, 1]} size={[1.6, 2.9, 0.05]} shades={AMBER} />
      <Box at={[5.35, 0.15, 0.8]} size={[0.45, 2.9, 0.5]} shades={STONE} />
      <Box at={[3.15, 3.05, 0.7]} size={[2.8, 0.4, 0.7]} shades={STONE} />
      <Box at={[0.9, 0, 3.3]} size={[0.35, 1.1, 0.35]} shades={WOOD} />
      <Box at={[0.3, 1.1, 2.7]} size={[1.55, 1.2, 1.55]} shades={LEAVES} />
      <Box at={[0.6, 2.3, 3]} size={[0.95, 0.6, 0.95]} shades={LEAVES} />
      <Box at={[0.7, 0, 6.3]} size={[1, 1, 1]} shades={BLUE} />
      <Box at={[1.8, 0, 6.6]} size={[0.7, 0.7, 0.7]} shades={ROSE} />
      <Box at={[0.85, 1, 6.45]} size={[0.7, 0.7, 0.7]} shades={AMBER} />
      <Person at={[3.4, 0.15, 4.4]} shades={ROSE} speaks />
      <Person at={[5.8, 0.15, 3.5]} shades={BLUE} />
      <Person at={[6.2, 0, 7]} shades={AMBER} />
    </svg>
  );
}
