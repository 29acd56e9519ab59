/** The login as this browser keeps it. */

import type { ValidatedAuthMetadata } from "matrix-js-sdk";
import { isObject } from "../wire/json";

const KEY = "worldroom.login";
const VERSION = 1;

/** Our registration with a homeserver's OAuth provider. */
export interface OAuthClient {
  client_id: string;
  metadata: ValidatedAuthMetadata;
}

export interface Grant {
  access_token: string;
  refresh_token?: string;
  /** By `Date.now`, a little before the access token expires. */
  refresh_at?: number;
}

/** An expired login may go on with the same device and keys. A revoked one has lost its device. */
export type Ending = "expired" | "revoked";

export interface StoredLogin extends Grant {
  version: typeof VERSION;
  homeserver: string;
  user_id: string;
  device_id: string;
  /** Tells two logins of one device apart. */
  started_at?: number;
  /** How often the tokens were replaced. */
  refreshes?: number;
  oauth?: OAuthClient;
  /** If set, the tokens are empty. */
  ended?: Ending;
}

export type Found = StoredLogin | "none" | "damaged" | "newer";

export interface LoginStore {
  read(): Found;
  /** Throws if the browser has no room. */
  write(login: StoredLogin | null): void;
  /** For what other tabs write, which arrives a moment later. Returns what stops the watching. */
  watch(changed: () => void): () => void;
}

export function parseLogin(text: string | null): Found {
  if (text === null) return "none";
  try {
    const found: unknown = JSON.parse(text);
    if (!isObject(found)) return "damaged";
    if (typeof found.version === "number" && found.version > VERSION) return "newer";
    const needed = ["homeserver", "user_id", "device_id", ...(found.ended ? [] : ["access_token"])];
    const whole = needed.every((key) => typeof found[key] === "string" && found[key]);
    if (!whole || found.version !== VERSION) return "damaged";
    const login = found as unknown as StoredLogin;
    const sendable = /^[!-~]*$/.test(login.access_token) && new URL(login.homeserver).host;
    return sendable ? login : "damaged";
  } catch {
    return "damaged";
  }
}

export function living(found: Found): StoredLogin | null {
  return typeof found === "object" && !found.ended ? found : null;
}

export const browserStore: LoginStore = {
  read: () => parseLogin(localStorage.getItem(KEY)),
  write(login) {
    if (login) localStorage.setItem(KEY, JSON.stringify(login));
    else localStorage.removeItem(KEY);
  },
  watch(changed) {
    const hear = (event: StorageEvent) => (event.key ?? KEY) === KEY && changed();
    addEventListener("storage", hear);
    // A page that the Back button brings out of the browser's cache has missed those events.
    addEventListener("pageshow", changed);
    return () => {
      removeEventListener("storage", hear);
      removeEventListener("pageshow", changed);
    };
  },
};

/** Asked before logging in, so that no device is made that could not be kept. */
export function canStore(): boolean {
  try {
    localStorage.setItem(`${KEY}.trial`, " ".repeat(8192));
    localStorage.removeItem(`${KEY}.trial`);
    return true;
  } catch {
    return false;
  }
}
