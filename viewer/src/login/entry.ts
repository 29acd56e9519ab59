/** The way in: a stored login, one that the browser has come back with, or the form. */

import { reasonOf } from "../errors";
import { announce } from "../hooks";
import { forgetKeys } from "../matrix/direct/key-store";
import type { Status } from "../ui/status";
import { hasKeys } from "./grants";
import type { Login } from "./login";
import { takeReturn } from "./redirects";
import { browserStore, canStore, living, type StoredLogin } from "./stored";

const RELOAD = { label: "Try again", go: () => location.reload() };

const NO_TOKEN: Status = {
  code: "no-token",
  tone: "waiting",
  title: "Enter a world from your terminal",
  detail: "This page has no login of its own. This command opens one that uses yours:",
  command: "worldroom join ROOM",
};

const INSECURE: Status = {
  code: "insecure",
  tone: "bad",
  title: "This page needs HTTPS",
  detail:
    "Without it, your login would not be safe. Open the site at its https:// address, or ask whoever runs it for one.",
};

const FRAMED: Status = {
  code: "framed",
  tone: "waiting",
  title: "Open worldroom in a tab of its own",
  detail: "It takes no login inside another site's page.",
  way: { label: "Open in a new tab", go: () => open(location.href, "_blank", "noopener") },
};

const NO_STORAGE: Status = {
  code: "no-storage",
  tone: "bad",
  title: "This browser cannot keep your login",
  detail: "Allow this site to store data, which is usually set with cookies, or free some space.",
  way: RELOAD,
};

const INCOMPLETE: Status = {
  code: "incomplete",
  tone: "bad",
  title: "Part of this page could not be loaded",
  detail: "Check your connection.",
  way: RELOAD,
};

/** The stored login, or else one from the form. Null once the page says why there can be none. */
export async function obtainLogin(): Promise<Login | null> {
  const obstacle = obstacleHere();
  if (obstacle) {
    announce(obstacle);
    return null;
  }
  // The SDK is large, and loads while the user types.
  const loading = import("./session").catch(() => null);
  const stored = await logIn();
  const session = stored && (await loading);
  if (stored && session) return session.resume(stored);
  announce(INCOMPLETE);
  return null;
}

function obstacleHere(): Status | null {
  if (document.querySelector('meta[name="worldroom-logins"][content="off"]')) return NO_TOKEN;
  if (!isSecureContext) return INSECURE;
  // Only a header can forbid framing, and a static site may send none.
  if (top !== self) return FRAMED;
  try {
    return living(browserStore.read()) || canStore() ? null : NO_STORAGE;
  } catch {
    return NO_STORAGE;
  }
}

/** Null if the form could not be loaded. */
async function logIn(): Promise<StoredLogin | null> {
  const back = takeReturn();
  const found = browserStore.read();
  if (living(found)) return living(found);
  let problem = "";
  try {
    if (back) return await keep(await back.finish());
  } catch (error) {
    problem = reasonOf(error);
  }
  const expired = typeof found === "object" && found.ended === "expired" ? found : null;
  if (found !== "newer") keepOnlyKeysOf(expired);
  const screen = await import("./screen").catch(() => null);
  return screen?.askToLogIn(found, { problem, homeserver: back?.homeserver }, keep) ?? null;
}

async function keep(login: StoredLogin): Promise<StoredLogin> {
  const before = browserStore.read();
  const sameDevice = typeof before === "object" && before.device_id === login.device_id;
  // Keys that the homeserver has dropped would never be published again.
  const keysHold = sameDevice && (await hasKeys(login).catch(() => true));
  await keepOnlyKeysOf(keysHold ? login : null);
  browserStore.write(login);
  return login;
}

function keepOnlyKeysOf(login: StoredLogin | null): Promise<void> {
  return forgetKeys(login ? { userId: login.user_id, deviceId: login.device_id } : undefined);
}
