import { obtainLogin } from "../../login/entry";
import type { MatrixConnection } from "../connection";

/** The connection to the world in the page's address. Null if the page shows something else. */
export async function directly(): Promise<MatrixConnection | null> {
  const login = await obtainLogin();
  // Fetched only now, so that the login form does not wait for the SDK.
  return login && (await import("./arrival")).arrive(login);
}
