/** What the host bot says of a guest link, before and between its sockets. */

import type { Obstacle } from "../matrix/connection";
import { objectOrEmpty } from "../wire/json";

export const FOLDER = "guest/";
const TIMEOUT_MS = 10_000;

export interface Welcome {
  world: string;
  build: boolean;
  /** As the bot will write it, if one was offered. */
  name: string | null;
}

const TITLES: Record<string, string> = {
  unknown: "This guest link does not work",
  expired: "This guest link has expired",
  revoked: "This guest link has ended",
  removed: "You were removed",
  closed: "This world is closed",
  origin: "This is not the link's own address",
  full: "You cannot enter just now",
  name: "You need another name",
};

export const UNREACHABLE: Obstacle = {
  code: "guest-unreachable",
  title: "This world's server is not answering",
  detail: "Check your connection. This page keeps trying.",
};

export async function knock(credential: string, name?: string): Promise<Welcome | Obstacle> {
  try {
    const query = name === undefined ? "" : `?${new URLSearchParams({ name })}`;
    const response = await fetch(`${FOLDER}check${query}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${credential}` },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    // Another web server, or another command of ours, has no such route.
    if ([404, 405, 501].includes(response.status)) {
      return refusal("unknown", "This site takes no guests. Ask for a new link.");
    }
    const answer = objectOrEmpty(await response.json());
    if (response.ok) return answer as unknown as Welcome;
    return response.status === 403 ? refusal(`${answer.code}`, `${answer.message}`) : UNREACHABLE;
  } catch {
    return UNREACHABLE;
  }
}

function refusal(code: string, detail: string): Obstacle {
  return { code: `guest-${code}`, title: TITLES[code] ?? "You cannot enter", detail };
}
