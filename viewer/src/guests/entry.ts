import type { MatrixConnection } from "../matrix/connection";

/** For an address that starts with `#/guest/`. Null once the page says why there is no entry. */
export async function asGuest(): Promise<MatrixConnection | null> {
  return null;
}
