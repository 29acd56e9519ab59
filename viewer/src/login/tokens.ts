/** One tab's hold on the tokens that all tabs share. */

import { objectOrEmpty } from "../wire/json";
import { refresh } from "./grants";
import { Refusal } from "./requests";
import type { Ending, LoginStore, StoredLogin } from "./stored";

/**
 * A refresh token works once, and a provider may end the login if it comes twice. Browsers can
 * hand a lock to the next tab before they show it what the last one stored, so the lock of a spent
 * token is kept this much longer, and the tabs that wait for it hear of the new token first.
 */
const LINGER_MS = 10_000;
/** A homeserver that refuses this many tokens in a row, for one request, has no such login. */
const MAX_REFUSALS = 4;

export interface TokensListener {
  refreshed(accessToken: string): void;
  ended(): void;
  /** Another tab has logged out, or in anew. */
  replaced(): void;
}

export class Tokens {
  private renewal: Promise<void> | null = null;
  private gone = false;
  /** Aborted once `login` is no longer the latest. */
  private outdated = new AbortController();

  constructor(
    private login: StoredLogin,
    private readonly store: LoginStore,
    private readonly locks: LockManager,
    private readonly listener: TokensListener,
  ) {
    store.watch(() => this.catchUp());
  }

  get latest(): StoredLogin {
    this.catchUp();
    return this.login;
  }

  /** Answers 401 for an unknown token only once the login has ended. */
  async fetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
    const first = this.latest;
    if (first.refresh_token && Date.now() >= (first.refresh_at ?? Infinity)) {
      // If this fails, the token may well have some time left.
      await this.renew(first, "expired").catch(() => {});
    }
    for (let refusals = 1; ; refusals++) {
      const used = this.latest;
      if (used.ended) return endedAnswer(used.ended);
      const headers = new Headers(init.headers);
      headers.set("Authorization", `Bearer ${used.access_token}`);
      const response = await fetch(url, { credentials: "omit", ...init, headers });
      const ending = await endingIn(response);
      if (!ending) return response;
      if (used.refresh_token && refusals < MAX_REFUSALS) await this.renew(used, ending);
      else if (this.latest === used) this.end(ending);
    }
  }

  end(how: Ending): void {
    const { version, homeserver, user_id, device_id, started_at, ended } = this.latest;
    if (ended) return;
    this.keep({
      version,
      homeserver,
      user_id,
      device_id,
      started_at,
      access_token: "",
      ended: how,
    });
  }

  /** Settles once `stale` is replaced, by any tab. Rejects if that may work later. */
  private async renew(stale: StoredLogin, ifRefused: Ending): Promise<void> {
    if (this.latest !== stale) return;
    this.renewal ??= this.inTurn(stale, () => this.spend(stale, ifRefused)).finally(() => {
      this.renewal = null;
    });
    return this.renewal;
  }

  private inTurn(stale: StoredLogin, spend: () => Promise<void>): Promise<void> {
    const name = `worldroom.refresh.${stale.started_at}.${stale.refreshes ?? 0}`;
    const { signal } = this.outdated;
    return new Promise((resolve, reject) => {
      const hold = async () => {
        if (this.latest !== stale) return resolve();
        await spend();
        resolve();
        await new Promise((done) => setTimeout(done, LINGER_MS));
      };
      this.locks
        .request(name, { signal }, hold)
        .catch((error) => (signal.aborted ? resolve() : reject(error)));
    });
  }

  private async spend(stale: StoredLogin, ifRefused: Ending): Promise<void> {
    try {
      const grant = await refresh(stale);
      const refreshes = (stale.refreshes ?? 0) + 1;
      if (this.latest === stale) this.keep({ ...stale, ...grant, refreshes });
    } catch (error) {
      const ending = error instanceof Refusal && endingOfRefresh(error, stale, ifRefused);
      if (!ending) throw error;
      if (this.latest === stale) this.end(ending);
    }
  }

  private keep(login: StoredLogin): void {
    try {
      this.store.write(login);
    } catch {
      // With no room to store them, the tokens still serve this tab.
    }
    this.adopt(login);
  }

  private catchUp(): void {
    if (this.gone) return;
    const [stored, own] = [this.store.read(), this.login];
    if (typeof stored !== "object" || !isSameLogin(stored, own)) {
      this.gone = true;
      this.adopt({ ...own, access_token: "", refresh_token: undefined, ended: "revoked" });
      this.listener.replaced();
    } else if (!own.ended && (stored.ended || (stored.refreshes ?? 0) > (own.refreshes ?? 0))) {
      this.adopt(stored);
    }
  }

  private adopt(login: StoredLogin): void {
    this.login = login;
    this.outdated.abort();
    this.outdated = new AbortController();
    if (login.ended) this.listener.ended();
    else this.listener.refreshed(login.access_token);
  }
}

function isSameLogin(one: StoredLogin, other: StoredLogin): boolean {
  return (["user_id", "device_id", "started_at"] as const).every((key) => one[key] === other[key]);
}

/** Null unless the homeserver does not know the token. */
async function endingIn(response: Response): Promise<Ending | null> {
  if (response.status !== 401) return null;
  const body = objectOrEmpty(
    await response
      .clone()
      .json()
      .catch(() => null),
  );
  if (body.errcode !== "M_UNKNOWN_TOKEN") return null;
  return body.soft_logout === true ? "expired" : "revoked";
}

/** Null if another try may work. A proxy's refusal has no `errcode`, and ends nothing. */
function endingOfRefresh({ status, body }: Refusal, login: StoredLogin, otherwise: Ending) {
  if (status === 429 || status >= 500) return null;
  if (login.oauth) return "revoked";
  if (body.errcode === "M_UNKNOWN_TOKEN") return body.soft_logout === true ? "expired" : "revoked";
  // Synapse's answer to a refresh token that is too old.
  return body.errcode === "M_FORBIDDEN" ? otherwise : null;
}

function endedAnswer(ending: Ending): Response {
  const body = { errcode: "M_UNKNOWN_TOKEN", error: "Your login has ended" };
  return Response.json({ ...body, soft_logout: ending === "expired" }, { status: 401 });
}
