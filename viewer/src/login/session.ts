/** A stored login, put to work. This is the part that needs matrix-js-sdk. */

import { createClient, type MatrixClient } from "matrix-js-sdk";
import { leaveFarewell } from "./farewell";
import type { Login } from "./login";
import { TIMEOUT_MS } from "./requests";
import { browserStore, type StoredLogin } from "./stored";
import { Tokens } from "./tokens";

export function resume(stored: StoredLogin): Login {
  const { homeserver, user_id: userId, device_id: deviceId } = stored;
  const clients: MatrixClient[] = [];
  let leaving = false;
  let end = () => {};
  const ended = new Promise<void>((resolve) => {
    end = resolve;
  });
  const tokens = new Tokens(stored, browserStore, navigator.locks, {
    refreshed(token) {
      for (const client of clients) client.setAccessToken(token);
    },
    ended: () => leaving || end(),
    replaced: () => leaving || location.reload(),
  });
  const fetchFn: typeof fetch = (url, init) => {
    const wanted = new Headers(init?.headers).has("Authorization");
    const ours = wanted && !(url instanceof Request) && `${url}`.startsWith(`${homeserver}/`);
    return ours ? tokens.fetch(url, init) : fetch(url, init);
  };
  return {
    homeserver,
    userId,
    deviceId,
    client(options) {
      const accessToken = tokens.latest.access_token || stored.access_token;
      const own = { baseUrl: homeserver, userId, deviceId, accessToken, fetchFn };
      const client = createClient({ ...options, ...own });
      clients.push(client);
      return client;
    },
    fetch: (path, init) => tokens.fetch(homeserver + path, init),
    ended,
    logInAgain() {
      tokens.end("expired");
      location.reload();
    },
    async logOut() {
      if (leaving) return;
      leaving = true;
      const last = tokens.latest;
      // First, so that no other tab takes the homeserver's refusals for an expiry, and stores that.
      browserStore.write(null);
      leaveFarewell(await tellHomeserver(last).catch(() => false));
      // The login form deletes the keys, once no tab has them open.
      location.reload();
    },
  };
}

async function tellHomeserver(login: StoredLogin): Promise<boolean> {
  if (login.oauth) {
    await (await import("./oauth")).revoke(login.oauth, login);
    return true;
  }
  const nothing = () => {};
  const nowhere = { read: () => login, write: nothing, watch: () => nothing };
  const nobody = { refreshed: nothing, ended: nothing, replaced: nothing };
  const tokens = new Tokens(login, nowhere, navigator.locks, nobody);
  const init = { method: "POST", keepalive: true, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const { ok } = await tokens.fetch(`${login.homeserver}/_matrix/client/v3/logout`, init);
  return ok || tokens.latest.ended === "revoked";
}
