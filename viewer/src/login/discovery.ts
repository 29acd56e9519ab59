/** From what someone types to a homeserver, and the ways to log in to it. */

import { isObject, type Json, objectOrEmpty } from "../wire/json";
import { ask, Refusal } from "./requests";

const TIMEOUT_MS = 10_000;
/** Further ones are left to the homeserver's own page. */
const MAX_PROVIDERS = 8;

export interface Provider {
  /** Null leaves the choice to the homeserver. */
  id: string | null;
  name: string;
}

export interface Ways {
  /** The base URL of the client API. */
  homeserver: string;
  password: boolean;
  /** For single sign-on. */
  providers: Provider[];
  /** The OAuth provider's metadata, as yet unchecked. */
  oauth: Json | null;
}

/** Those that the page's policy lets it reach without TLS. */
export function isLoopback(hostname: string): boolean {
  return hostname === "localhost" || hostname === "127.0.0.1";
}

export function urlOf(address: string): URL | null {
  try {
    return new URL(address.includes("://") ? address : `https://${address}`);
  } catch {
    return null;
  }
}

/** Whether a password or a token may be sent there. */
export function isSafe(address: string): boolean {
  const url = address.includes("://") ? urlOf(address) : null;
  return url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.hostname));
}

/** The server's name in a user ID, which people often type without its `@`. */
export function serverIn(user: string): string | null {
  return /^@?[^\s:@/]+:([\w.[\]:-]+)$/.exec(user.trim())?.[1] ?? null;
}

/** Where to look, best first. `address` is a server's name, a URL or a user ID. */
export function basesFor(address: string): string[] {
  const typed = address.trim();
  const named = typed.startsWith("@") ? (serverIn(typed) ?? "") : typed;
  const url = /\s/.test(named) ? null : urlOf(named);
  if (!url || url.username || !/^https?:$/.test(url.protocol)) {
    throw new Error(
      typed
        ? "That is no homeserver's address. Give one such as example.org."
        : "Name your homeserver, or give a whole user ID, such as @ada:example.org.",
    );
  }
  const base = baseOf(url);
  if (!isSafe(base)) {
    throw new Error(`${base} would get your password unencrypted. Give its https:// address.`);
  }
  const plain = !named.includes("://") && isLoopback(url.hostname);
  return plain ? [base.replace("https:", "http:"), base] : [base];
}

function baseOf(url: URL): string {
  return url.origin + url.pathname.replace(/\/+$/, "");
}

export async function discover(address: string): Promise<Ways> {
  const bases = basesFor(address);
  for (const base of bases) {
    // A URL is taken at its word first, and a name is first asked where its homeserver is.
    const isUrl = address.includes("://");
    const atOnce = isUrl ? await waysAt(base) : null;
    if (atOnce) return atOnce;
    const delegate = await delegateOf(base);
    const ways = delegate || !isUrl ? await waysAt(delegate ?? base) : null;
    if (ways) return ways;
    if (delegate) {
      throw new Error(`That server's homeserver, ${delegate}, does not answer. Try again later.`);
    }
  }
  const host = urlOf(bases[0] ?? "")?.host;
  throw new Error(`No Matrix homeserver answers at ${host}. Check the name, and your connection.`);
}

async function delegateOf(base: string): Promise<string | null> {
  const { hostname, origin, protocol } = new URL(base);
  // The port in a server's name is for federation, and the file is on the usual one.
  const root = protocol === "https:" && !isLoopback(hostname) ? `https://${hostname}` : origin;
  const file = await ask(`${root}/.well-known/matrix/client`, { timeoutMs: TIMEOUT_MS }).catch(
    () => null,
  );
  const named = objectOrEmpty(file?.["m.homeserver"]).base_url;
  if (typeof named !== "string") return null;
  const url = isSafe(named) ? new URL(named) : null;
  if (!url || (isLoopback(url.hostname) && !isLoopback(hostname))) {
    throw new Error(`${hostname} names no public https:// homeserver. Tell its administrator.`);
  }
  return baseOf(url);
}

/** Null if no homeserver is there. One that leaves logins to OAuth may have no `/login`. */
async function waysAt(homeserver: string): Promise<Ways | null> {
  const get = (path: string) =>
    ask(`${homeserver}/_matrix/client/${path}`, { timeoutMs: TIMEOUT_MS }).catch((error) => {
      if (error instanceof Refusal && error.status === 429) throw error;
      return null;
    });
  const [login, metadata] = await Promise.all([get("v3/login"), get("v1/auth_metadata")]);
  const oauth = typeof metadata?.issuer === "string" ? metadata : null;
  const flows = Array.isArray(login?.flows) ? login.flows.filter(isObject) : null;
  if (!flows && !oauth) return null;
  const sso = flows?.find((flow) => flow.type === "m.login.sso");
  const password = flows?.some((flow) => flow.type === "m.login.password") ?? false;
  if (!password && !sso && !oauth) {
    throw new Error("That homeserver offers no login that this page knows. Ask its administrator.");
  }
  return { homeserver, password, providers: sso ? providersIn(sso) : [], oauth };
}

function providersIn(flow: Json): Provider[] {
  const listed = (Array.isArray(flow.identity_providers) ? flow.identity_providers : [])
    .map(objectOrEmpty)
    .flatMap(({ id, name }) =>
      typeof id === "string" && typeof name === "string" ? [{ id, name: name.slice(0, 60) }] : [],
    );
  const fit = listed.length > 0 && listed.length <= MAX_PROVIDERS;
  return fit ? listed : [{ id: null, name: "single sign-on" }];
}
