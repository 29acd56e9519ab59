/** Tokens from the homeserver's own login API. */

import { type Json, objectOrEmpty } from "../wire/json";
import { serverIn } from "./discovery";
import { ask, Refusal } from "./requests";
import type { Grant, StoredLogin } from "./stored";

/** Longer than a sync waits, so that a tab which syncs keeps the token fresh for all. */
const REFRESH_MARGIN_MS = 60_000;

export function grantOf(access: unknown, refresh: unknown, lifetimeMs: unknown): Grant {
  if (typeof access !== "string" || !/^[!-~]+$/.test(access)) {
    throw new Error("The homeserver gave no access token. Tell its administrator.");
  }
  const ms = Number(lifetimeMs);
  return {
    access_token: access,
    ...(typeof refresh === "string" && { refresh_token: refresh }),
    refresh_at: ms > 0 ? Date.now() + Math.max(ms / 2, ms - REFRESH_MARGIN_MS) : undefined,
  };
}

/** `owner` is the homeserver's answer to a login, or to `whoami`. */
export function loginOf(homeserver: string, owner: Json, grant: Grant): StoredLogin {
  const { user_id, device_id } = owner;
  if (typeof user_id !== "string" || typeof device_id !== "string" || !user_id || !device_id) {
    throw new Error("The homeserver named no account or no device. Tell its administrator.");
  }
  return { version: 1, homeserver, user_id, device_id, ...grant, started_at: Date.now() };
}

/** Whether what someone typed means that account. */
export function names(user: string, userId: string): boolean {
  const [typed, id] = [user.trim().replace(/^@/, "").toLowerCase(), userId.slice(1).toLowerCase()];
  return typed === id || typed === id.split(":")[0];
}

export function identifierOf(typed: string): Json {
  const user = typed.trim();
  if (/^[^@\s]+@[^@\s]+$/.test(user)) {
    return { type: "m.id.thirdparty", medium: "email", address: user };
  }
  const bare = user.replace(/^@/, "");
  return { type: "m.id.user", user: serverIn(user) ? `@${bare}` : bare };
}

export async function byPassword(
  homeserver: string,
  user: string,
  password: string,
  deviceId?: string,
): Promise<StoredLogin> {
  const proof = { type: "m.login.password", identifier: identifierOf(user), password };
  return logIn(homeserver, proof, deviceId, {
    M_FORBIDDEN: "Wrong user name or password. Check both, and the homeserver.",
  });
}

/** `token` is what single sign-on sends the browser back with. */
export function byLoginToken(homeserver: string, token: string, deviceId?: string) {
  return logIn(homeserver, { type: "m.login.token", token }, deviceId, {
    M_FORBIDDEN: "The homeserver no longer takes that sign-on. Try again.",
  });
}

async function logIn(
  homeserver: string,
  proof: Json,
  deviceId: string | undefined,
  wordsByCode: Record<string, string>,
): Promise<StoredLogin> {
  const device = { device_id: deviceId, initial_device_display_name: "worldroom in a browser" };
  const body = { ...proof, ...device, refresh_token: true };
  const answer = await ask(`${homeserver}/_matrix/client/v3/login`, { body }).catch((error) => {
    const words = new Map(Object.entries({ ...CLOSED_ACCOUNTS, ...wordsByCode }));
    const known = error instanceof Refusal && words.get(String(error.body.errcode));
    throw known ? new Error(known) : error;
  });
  return loginOf(homeserver, answer, grantIn(answer));
}

const CLOSED_ACCOUNTS = {
  M_USER_DEACTIVATED: "This account has been deactivated. Log in with another.",
  M_USER_LOCKED: "This account is locked. Ask the homeserver's administrator.",
};

/** Rejects with a `Refusal` if the homeserver or its provider said no. */
export async function refresh(login: StoredLogin): Promise<Grant> {
  if (login.oauth) return (await import("./oauth")).refresh(login.oauth, login);
  const body = { refresh_token: login.refresh_token };
  return grantIn(await ask(`${login.homeserver}/_matrix/client/v3/refresh`, { body }));
}

function grantIn(answer: Json): Grant {
  return grantOf(answer.access_token, answer.refresh_token, answer.expires_in_ms);
}

/** False if the device was deleted since its keys were published, or if they never were. */
export async function hasKeys({ homeserver, user_id, device_id, access_token }: StoredLogin) {
  const body = { device_keys: { [user_id]: [device_id] } };
  const url = `${homeserver}/_matrix/client/v3/keys/query`;
  const { device_keys } = await ask(url, { body, token: access_token });
  return device_id in objectOrEmpty(objectOrEmpty(device_keys)[user_id]);
}
