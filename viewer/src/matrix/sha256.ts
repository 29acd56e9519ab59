/** SHA-256 in hex, computed off the page's thread. A page on plain HTTP has no `crypto.subtle`. */

import { inWorker } from "../work/worker";

export async function sha256(bytes: ArrayBuffer): Promise<string> {
  const digest = await (crypto.subtle?.digest("SHA-256", bytes) ?? inWorker("sha256", bytes));
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
