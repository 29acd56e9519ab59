/** Chooses how the page reaches Matrix. Each way's code is fetched only if it is taken. */

import { reasonOf } from "./errors";
import { announce } from "./hooks";
import type { MatrixConnection } from "./matrix/connection";
import { ServedConnection, tokenIn } from "./matrix/served";
import { pageFailed } from "./ui/status";

async function connect(): Promise<MatrixConnection | null> {
  const token = tokenIn(location.hash);
  if (token !== null) return new ServedConnection(token);
  if (location.hash.startsWith("#/guest/")) return (await import("./guests/entry")).asGuest();
  return (await import("./matrix/direct/entry")).directly();
}

async function main(): Promise<void> {
  // Another link to the same site differs only after the `#`, and loads no page by itself.
  window.addEventListener("hashchange", () => location.reload());
  const matrix = await connect();
  if (matrix) await (await import("./enter")).enter(matrix);
}

main().catch((error) => {
  console.error(error);
  announce(pageFailed(reasonOf(error)));
});
