/** Logins that take the browser to another site and back: single sign-on, and OAuth. */

import { randomId } from "../ids";
import type { Ways } from "./discovery";
import { byLoginToken } from "./grants";
import type { Authorization } from "./oauth";
import type { StoredLogin } from "./stored";

const KEY = "worldroom.login.pending.";
/** Time enough to make an account there, and to confirm an email. */
const LIFETIME_MS = 3600_000;
/** Names our state in the address that single sign-on comes back to. */
const SSO_STATE = "sso";

/** Kept under a random state, which only a login that started in this browser can bring back. */
interface Pending {
  version: 1;
  expires_at: number;
  homeserver: string;
  /** The query and fragment to go on to. */
  address: string;
  device_id?: string;
  authorization?: Authorization;
}

export interface Return {
  /** Unknown if this browser did not start the login. */
  homeserver?: string;
  finish(): Promise<StoredLogin>;
}

function page(): string {
  return location.origin + location.pathname;
}

function leave(
  url: string,
  state: string,
  rest: Omit<Pending, "version" | "expires_at" | "address">,
) {
  const [expires_at, address] = [Date.now() + LIFETIME_MS, location.search + location.hash];
  const pending: Pending = { version: 1, expires_at, address, ...rest };
  localStorage.setItem(KEY + state, JSON.stringify(pending));
  location.assign(url);
}

/** With no `providerId`, the homeserver lets the user choose. */
export function leaveForSso(
  homeserver: string,
  providerId: string | null,
  deviceId?: string,
): void {
  const state = randomId();
  const path = providerId === null ? "" : `/${encodeURIComponent(providerId)}`;
  const query = new URLSearchParams({ redirectUrl: `${page()}?${SSO_STATE}=${state}` });
  const url = `${homeserver}/_matrix/client/v3/login/sso/redirect${path}?${query}`;
  leave(url, state, { homeserver, device_id: deviceId });
}

/** A provider that will not register this site may still serve it by single sign-on. */
export async function leaveForOAuth(ways: Ways, deviceId?: string): Promise<void> {
  const { homeserver, oauth, providers } = ways;
  const state = randomId();
  try {
    const { begin } = await import("./oauth");
    const { url, authorization } = await begin(oauth ?? {}, page(), state, deviceId);
    leave(url, state, { homeserver, authorization });
  } catch (error) {
    if (providers.length === 0) throw error;
    leaveForSso(homeserver, null, deviceId);
  }
}

/** If the browser has just come back, swaps its address, secrets and all, for the one it left. */
export function takeReturn(): Return | null {
  const query = new URLSearchParams(location.search);
  const fragment = new URLSearchParams(
    location.hash.startsWith("#/") ? "" : location.hash.slice(1),
  );
  const token = query.get("loginToken");
  const state = token === null ? fragment.get("state") : (query.get(SSO_STATE) ?? "");
  if (state === null) return null;
  const pending = takePending(state);
  history.replaceState(null, "", page() + (pending?.address ?? ""));
  const finish = async () => {
    if (!pending || Boolean(pending.authorization) !== (token === null)) {
      throw new Error("That login was not started in this browser, or took too long. Try again.");
    }
    if (pending.authorization) return finishOAuth(pending, pending.authorization, fragment);
    return byLoginToken(pending.homeserver, token ?? "", pending.device_id);
  };
  return { homeserver: pending?.homeserver, finish };
}

async function finishOAuth(pending: Pending, started: Authorization, answer: URLSearchParams) {
  const code = answer.get("code");
  const { issuer } = started.metadata;
  if ((answer.get("iss") ?? issuer) !== issuer) {
    throw new Error("The answer came from another login service than was asked. Try again.");
  }
  if (answer.get("error") === "access_denied") throw new Error("The login was cancelled.");
  if (!code) {
    const reason = answer.get("error_description") ?? answer.get("error") ?? "it gave no reason";
    throw new Error(`The homeserver's login service refused: ${reason}`);
  }
  return (await import("./oauth")).finish(pending.homeserver, started, page(), code);
}

/** Each can be taken once. Those that were left too long go too. */
function takePending(state: string): Pending | null {
  let taken: Pending | null = null;
  for (const key of Object.keys(localStorage).filter((each) => each.startsWith(KEY))) {
    const pending = parsePending(localStorage.getItem(key));
    if (key === KEY + state) taken = pending;
    if (key === KEY + state || !pending) localStorage.removeItem(key);
  }
  return taken;
}

function parsePending(text: string | null): Pending | null {
  try {
    const pending: Pending = JSON.parse(text ?? "");
    return pending.version === 1 && pending.expires_at > Date.now() ? pending : null;
  } catch {
    return null;
  }
}
