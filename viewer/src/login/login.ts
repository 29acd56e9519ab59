/** One device's login, which all tabs of this site share. */

import type { ICreateClientOpts, MatrixClient } from "matrix-js-sdk";

export interface Login {
  /** The base URL of its client API. */
  readonly homeserver: string;
  readonly userId: string;
  readonly deviceId: string;
  /**
   * A client that has not started to sync. It refreshes the token in step with other tabs, but not
   * in `uploadContent`, so uploads go through `fetch`.
   */
  client(options?: Partial<ICreateClientOpts>): MatrixClient;
  /** For requests that bypass the client, such as downloads. `path` starts with `/_matrix/`. */
  fetch(path: string, init?: RequestInit): Promise<Response>;
  /** Settles once the homeserver has ended the login, or any tab has logged out. */
  readonly ended: Promise<void>;
  /** Shows the login form, and afterwards comes back to this address. */
  logInAgain(): void;
  /** Ends the login in every tab, and forgets the device's keys. */
  logOut(): Promise<void>;
}
