import { createClient } from "matrix-js-sdk";
import type { Login } from "./login";

/** The stored login, or else one from the form. Null once the page says why there can be none. */
export async function obtainLogin(): Promise<Login | null> {
  const stored = JSON.parse(localStorage.getItem("worldroom.login") ?? "null");
  if (!stored) return null;
  const { homeserver, user_id: userId, device_id: deviceId, access_token: accessToken } = stored;
  const forget = () => {
    localStorage.removeItem("worldroom.login");
    location.reload();
  };
  return {
    homeserver,
    userId,
    deviceId,
    client: (options) =>
      createClient({ baseUrl: homeserver, userId, deviceId, accessToken, ...options }),
    fetch: (path, init) =>
      fetch(homeserver + path, {
        ...init,
        headers: { ...init?.headers, Authorization: `Bearer ${accessToken}` },
      }),
    ended: new Promise(() => {}),
    logInAgain: forget,
    logOut: async () => forget(),
  };
}
