/** The homeserver that the form starts with. */

import { isLoopback, isSafe, serverIn, urlOf } from "./discovery";
import { ask } from "./requests";

const SETTINGS_TIMEOUT_MS = 3000;

export interface Suggestion {
  /** A server's name or a URL. May be empty. */
  homeserver: string;
  /** What its user IDs end in, if that is known. */
  serverName?: string;
}

/** From the site's optional `site.json`. */
export async function siteSuggestion(): Promise<Suggestion> {
  const url = new URL("site.json", location.href).href;
  const file = await ask(url, { timeoutMs: SETTINGS_TIMEOUT_MS }).catch(() => null);
  const text = (value: unknown) => (typeof value === "string" ? value.trim() : "");
  return suggest(text(file?.homeserver), text(file?.server_name), location.hostname);
}

/** A bot often reaches its homeserver by an address that only works on its own machine. */
export function suggest(homeserver: string, serverName: string, pageHost: string): Suggestion {
  const url = urlOf(homeserver);
  const usable = url && isSafe(url.href) && (!isLoopback(url.hostname) || isLoopback(pageHost));
  return { homeserver: usable ? homeserver : serverName, serverName: serverName || undefined };
}

/** A whole user ID says where its password belongs. Otherwise the suggestion stands. */
export function homeserverFor(user: string, { homeserver, serverName }: Suggestion): string {
  const named = serverIn(user);
  if (!named || named.toLowerCase() === serverName?.toLowerCase())
    return homeserver || (named ?? "");
  const local = (address: string) => isLoopback(urlOf(address)?.hostname ?? "");
  return !serverName && local(named) && local(homeserver) ? homeserver : named;
}
