/** A world's picture: the homeserver's thumbnail of its own, or a landscape made from its ID. */

import { useEffect, useId, useState } from "preact/hooks";
import type { Login } from "../login/login";
import { mxcParts, readBody } from "../matrix/downloads";

const MAX_BYTES = 2 * 2 ** 20;
/** One of the sizes that the specification asks homeservers to keep. */
const SIZE = "width=640&height=480&method=scale";

export function Preview(props: { login: Login; roomId: string; url: string | null }) {
  const { login, roomId, url } = props;
  const [shown, setShown] = useState<string | null>(null);
  useEffect(() => {
    const stop = new AbortController();
    setShown(null);
    if (url) thumbnail(login, url, stop.signal).then(setShown, () => {});
    return () => stop.abort();
  }, [login, url]);
  return (
    <div class="preview">
      <Landscape seed={roomId} />
      {shown && <img src={shown} alt="" onError={() => setShown(null)} />}
    </div>
  );
}

/** An object URL that lasts until `abort`. */
async function thumbnail(login: Login, url: string, abort: AbortSignal): Promise<string> {
  const path = `/_matrix/client/v1/media/thumbnail/${mxcParts(url).join("/")}?${SIZE}`;
  const response = await login.fetch(path, { signal: abort });
  if (!response.ok) throw new Error("there is no thumbnail");
  const bytes = await readBody(response, { maxBytes: MAX_BYTES, abort });
  abort.throwIfAborted();
  // Never the type that the server names: a browser finds any bitmap's own, and runs no SVG.
  const address = URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
  abort.addEventListener("abort", () => URL.revokeObjectURL(address));
  return address;
}

export function Landscape({ seed }: { seed: string }) {
  const [sky, random] = [useId(), seeded(seed)];
  const hue = 185 + 160 * random();
  const colour = (turn: number, saturation: number, light: number) =>
    `hsl(${(hue + turn) % 360} ${saturation}% ${light}%)`;
  const ridge = (y: number, peaks: number, rise: number) => {
    const points = Array.from({ length: peaks + 1 }, (_, at) => {
      const height = rise * (at % 2 ? 0.5 + random() / 2 : random() / 3);
      return `L${(160 * at) / peaks} ${y - height}`;
    });
    return `M0 90${points.join("")}V90Z`;
  };
  return (
    <svg viewBox="0 0 160 90" preserveAspectRatio="xMidYMid slice" aria-hidden="true">
      <linearGradient id={sky} x2="0" y2="0.75">
        <stop stop-color={colour(0, 45, 40)} />
        <stop offset="1" stop-color={colour(55, 62, 82)} />
      </linearGradient>
      <rect width="160" height="90" fill={`url(#${sky})`} />
      <circle cx={25 + 110 * random()} cy={26 + 12 * random()} r="10" fill={colour(60, 90, 93)} />
      <path d={ridge(60, 7, 26)} fill={colour(25, 35, 56)} />
      <path d={ridge(73, 5, 24)} fill={colour(10, 36, 38)} />
      <path d={ridge(86, 4, 17)} fill={colour(0, 40, 23)} />
    </svg>
  );
}

/** Numbers from 0 to 1, the same for the same text. */
function seeded(text: string): () => number {
  let state = 0;
  const stir = (more: number) => {
    state = Math.imul(state ^ (state >>> 15) ^ more, 0x2c1b3c6d);
    return (state >>> 0) / 2 ** 32;
  };
  for (const character of text) stir(character.charCodeAt(0));
  return () => stir(0x9e3779b9);
}
