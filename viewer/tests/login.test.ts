import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { mock, type TestContext, test } from "node:test";
import { basesFor, discover, isSafe } from "../src/login/discovery";
import { byPassword, identifierOf } from "../src/login/grants";
import { type Found, type LoginStore, parseLogin, type StoredLogin } from "../src/login/stored";
import { homeserverFor, suggest } from "../src/login/suggestion";
import { Tokens } from "../src/login/tokens";
import type { Json } from "../src/wire/json";

type Answer = [status: number, body: Json | string];
type Route = (body: Json, token?: string) => Answer | Promise<Answer>;

const CLIENT = "/_matrix/client";
const PASSWORDS: Route = () => [200, { flows: [{ type: "m.login.password" }] }];
const unknown = (soft: boolean): Answer => [401, { errcode: "M_UNKNOWN_TOKEN", soft_logout: soft }];

// A lock that lingers must not keep the process alive.
const later = setTimeout;
mock.method(globalThis, "setTimeout", (run: () => void, ms: number) => later(run, ms).unref());

async function serve(t: TestContext, routes: Record<string, Route>): Promise<string> {
  const server = createServer(async (request, response) => {
    const body = JSON.parse((await text(request)) || "{}");
    const route = routes[request.url?.replace(CLIENT, "") ?? ""];
    const [status, answer] = await (route?.(body, request.headers.authorization?.slice(7)) ?? [
      404,
      "",
    ]);
    response.writeHead(status).end(typeof answer === "string" ? answer : JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("a homeserver is named by a user ID, a name or a URL, and only loopback goes without TLS", () => {
  assert.deepEqual(basesFor(" @ada:Example.org "), ["https://example.org"]);
  assert.deepEqual(basesFor("HTTPS://example.org:8448/hs//"), ["https://example.org:8448/hs"]);
  assert.deepEqual(basesFor("localhost:8008"), ["http://localhost:8008", "https://localhost:8008"]);
  assert.throws(() => basesFor("http://localhost.example.org"), /unencrypted/);
  assert.throws(() => basesFor(" "), /Name your homeserver/);
  for (const typed of ["@ada", "ada@example.org", "two words", "ftp://example.org", "ada:x.org"]) {
    assert.throws(() => basesFor(typed), /no homeserver's address/, typed);
  }
  assert.deepEqual(["javascript://x/%0aalert(1)", "x.org", "https://x.org"].map(isSafe), [
    false,
    false,
    true,
  ]);
});

test("a whole user ID overrules the suggestion, unless it is of that very server", () => {
  const bots = suggest("https://matrix.example.org", "example.org", "worlds.example.org");
  assert.equal(homeserverFor("ada", bots), "https://matrix.example.org");
  assert.equal(homeserverFor("@ada:Example.org", bots), "https://matrix.example.org");
  assert.equal(homeserverFor("ada:other.example", bots), "other.example");
  const local = suggest("http://127.0.0.1:8008", "", "localhost");
  assert.equal(homeserverFor("@ada:localhost", local), "http://127.0.0.1:8008");
  for (const inner of ["http://127.0.0.1:8008", "http://synapse:8008"]) {
    assert.equal(suggest(inner, "example.org", "worlds.example.org").homeserver, "example.org");
  }
  assert.equal(identifierOf(" ada:example.org").user, "@ada:example.org");
  assert.equal(identifierOf("ada@example.org").medium, "email");
});

test("discovery follows a well-known file, and says where it goes wrong", async (t) => {
  const homeserver = await serve(t, { "/v3/login": PASSWORDS });
  let file = "";
  const site = await serve(t, { "/.well-known/matrix/client": () => [200, file] });
  const naming = (url: string) => `\ufeff{"m.homeserver": {"base_url": "${url}"}}`;
  file = naming(`${homeserver}/`);
  for (const typed of [site, `@ada:${new URL(site).host}`]) {
    assert.deepEqual(await discover(typed), {
      homeserver,
      password: true,
      providers: [],
      oauth: null,
    });
  }
  file = naming(site);
  await assert.rejects(discover(site), /does not answer/);
  file = naming("javascript://x");
  await assert.rejects(discover(site), /names no public https/);
  for (file of ["<html>", naming(homeserver) + " ".repeat(2 ** 20)]) {
    await assert.rejects(discover(site), /No Matrix homeserver answers/);
  }
});

test("each refusal of a password is put in words", async (t) => {
  const cases: [Answer, RegExp][] = [
    [[429, { retry_after_ms: 280_000 }], /Try again in 5 minutes/],
    [[403, { errcode: "M_USER_DEACTIVATED" }], /deactivated/],
    [[400, { error: "Ask Bo" }], /refused: Ask Bo/],
    [[502, "<html>"], /in trouble \(error 502\)/],
    [[200, "<html>"], /no access token/],
  ];
  for (const [answer, words] of cases) {
    const homeserver = await serve(t, { "/v3/login": () => answer });
    await assert.rejects(byPassword(homeserver, "ada", "secret"), words);
  }
});

const SAMPLE = { version: 1, user_id: "@ada:x", device_id: "D", access_token: "a0" } as const;

test("a stored login is whole, damaged or too new", () => {
  const whole = { ...SAMPLE, homeserver: "https://x" };
  const changed = (changes: Json) => parseLogin(JSON.stringify({ ...whole, ...changes }));
  assert.deepEqual(changed({}), whole);
  assert.equal(changed({ version: 2 }), "newer");
  for (const changes of [{ device_id: 7 }, { homeserver: "x" }, { access_token: "a\nb" }]) {
    assert.equal(changed(changes), "damaged");
  }
  assert.deepEqual(["{", "null", "[]"].map(parseLogin), ["damaged", "damaged", "damaged"]);
});

/** Tabs that share locks at once, and see each other's writes only on `deliver`. */
class Browser {
  private readonly views: { seen: Found; changed(): void }[] = [];
  private readonly queues = new Map<string, Promise<unknown>>();
  readonly heard: string[] = [];

  constructor(public stored: Found) {}

  openTab(): Tokens {
    const view = { seen: this.stored, changed() {} };
    this.views.push(view);
    const store: LoginStore = {
      read: () => view.seen,
      write: (login) => {
        this.stored = view.seen = login ?? "none";
      },
      watch: (changed) => Object.assign(view, { changed }).changed,
    };
    return new Tokens(this.stored as StoredLogin, store, this as unknown as LockManager, {
      refreshed() {},
      ended: () => this.heard.push("ended"),
      replaced: () => this.heard.push("replaced"),
    });
  }

  deliver(): void {
    for (const view of this.views) Object.assign(view, { seen: this.stored }).changed();
  }

  request(name: string, { signal }: { signal: AbortSignal }, hold: () => Promise<void>) {
    return new Promise((resolve, reject) => {
      signal.onabort = reject;
      const turn = (this.queues.get(name) ?? Promise.resolve()).then(() =>
        signal.aborted ? undefined : hold(),
      );
      this.queues.set(name, turn.then(resolve, reject));
    });
  }
}

/** The first access token has expired, and only `a1` works. */
async function expiredLogin(t: TestContext, refresh: Route) {
  const homeserver = await serve(t, {
    "/v3/refresh": refresh,
    "/who": (_, token) => (token === "a1" ? [200, {}] : unknown(true)),
  });
  const browser = new Browser({ ...SAMPLE, homeserver, refresh_token: "r0" });
  const status = async (tab: Tokens) => (await tab.fetch(`${homeserver}/who`)).status;
  return { browser, status };
}

const RENEWED: Answer = [200, { access_token: "a1", refresh_token: "r1" }];

test("tabs spend a refresh token once, even if they hear late of the next", async (t) => {
  const spent: unknown[] = [];
  const { browser, status } = await expiredLogin(t, (body) => {
    spent.push(body.refresh_token);
    return RENEWED;
  });
  const [first, late] = [browser.openTab(), browser.openTab()];
  assert.deepEqual(await Promise.all([status(first), status(first)]), [200, 200]);
  const asked = t.mock.method(browser, "request");
  const waiting = status(late);
  while (asked.mock.callCount() === 0) await new Promise(setImmediate);
  await new Promise(setImmediate);
  browser.deliver();
  assert.equal(await waiting, 200);
  assert.deepEqual(spent, ["r0"]);
});

test("a refresh that may work later ends nothing", async (t) => {
  const answers: Answer[] = [[503, ""], [429, {}], [403, "<html>a proxy</html>"], RENEWED];
  const { browser, status } = await expiredLogin(t, () => answers.shift() ?? [500, ""]);
  const tab = browser.openTab();
  while (answers.length > 1) await assert.rejects(status(tab));
  assert.equal(await status(tab), 200);
  assert.deepEqual(browser.heard, []);
});

for (const [answer, ending, why] of [
  [unknown(true), "expired", "a soft logout"],
  [unknown(false), "revoked", "a deleted device"],
  [[200, { access_token: "useless" }], "expired", "tokens that never work"],
] as [Answer, string, string][]) {
  test(`every tab ends, and no token is kept, on ${why}`, async (t) => {
    const { browser, status } = await expiredLogin(t, () => answer);
    const [tab] = [browser.openTab(), browser.openTab()];
    assert.equal(await status(tab), 401);
    browser.deliver();
    assert.deepEqual(browser.heard, ["ended", "ended"]);
    const { ended, access_token, refresh_token } = browser.stored as StoredLogin;
    assert.deepEqual([ended, access_token, refresh_token], [ending, "", undefined]);
  });
}

test("a refresh that is under way does not undo another tab's logout", async (t) => {
  const { browser, status } = await expiredLogin(t, () => {
    browser.stored = "none";
    browser.deliver();
    return RENEWED;
  });
  assert.equal(await status(browser.openTab()), 401);
  assert.deepEqual([browser.stored, browser.heard], ["none", ["ended", "replaced"]]);
});
