/** The fields are left to the browser, so that what a password manager fills in stays. */

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { reasonOf } from "../errors";
import { Field, Problem, useErrand } from "../ui/kit/form";
import { discover, type Provider, type Ways } from "./discovery";
import { byPassword, names } from "./grants";
import { leaveForOAuth, leaveForSso } from "./redirects";
import type { StoredLogin } from "./stored";
import { homeserverFor, type Suggestion } from "./suggestion";

const LITERAL = { autocapitalize: "none", autocorrect: "off", spellcheck: false } as const;

interface Props {
  suggestion: Suggestion;
  /** The login that ended, if one did. */
  last: StoredLogin | null;
  /** Of a login that the browser came back with. */
  problem: string;
  done(login: StoredLogin): Promise<void>;
}

export function LoginForm(props: Props) {
  const { form, field, ways, help, failed, lookUp, followUser, typedServer } = useHomeserver(props);
  const errand = useErrand();
  const [tried, setTried] = useState(false);
  const attempt = (work: (found: Ways) => Promise<void>) =>
    errand.run(async () => {
      setTried(true);
      followUser();
      await work(await lookUp());
    });
  const submit = (event: Event) => {
    event.preventDefault();
    attempt((found) =>
      found.password ? withPassword(found, field, props) : elsewhere(found, null, props.last),
    );
  };
  return (
    <form ref={form} class="stack" method="post" aria-busy={errand.busy} onSubmit={submit}>
      <Account hidden={ways?.password === false} user={props.last?.user_id} changed={followUser} />
      <Field label="Homeserver">
        <input
          name="homeserver"
          autocomplete="url"
          inputMode="url"
          placeholder="example.org"
          aria-describedby="login-server"
          defaultValue={props.suggestion.homeserver}
          onChange={typedServer}
          {...LITERAL}
        />
      </Field>
      <small id="login-server" class={failed ? "quiet problem" : "quiet"} aria-live="polite">
        {help === errand.problem ? "" : help}
      </small>
      <Problem words={tried ? errand.problem : props.problem} />
      <Buttons
        ways={ways}
        busy={errand.busy}
        choose={(provider) => attempt((found) => elsewhere(found, provider, props.last))}
      />
    </form>
  );
}

function Account(props: { hidden: boolean; user?: string; changed(): void }) {
  return (
    <div class="stack" hidden={props.hidden}>
      <Field label="User name or Matrix ID">
        <input
          name="username"
          autocomplete="username"
          placeholder="@ada:example.org"
          defaultValue={props.user}
          onChange={props.changed}
          {...LITERAL}
        />
      </Field>
      <Field label="Password">
        <input name="password" type="password" autocomplete="current-password" />
      </Field>
    </div>
  );
}

function Buttons(props: { ways: Ways | null; busy: boolean; choose(provider: Provider): void }) {
  const { ways, busy, choose } = props;
  const password = ways?.password ?? true;
  const own = ways?.oauth ? [{ id: null, name: new URL(ways.homeserver).hostname }] : null;
  const providers = own ?? ways?.providers ?? [];
  const first = useRef<HTMLButtonElement>(null);
  // The field that had the focus may just have been hidden.
  useEffect(() => {
    const { activeElement: focused, body } = document;
    if (!password && (focused === body || focused?.closest("[hidden]"))) first.current?.focus();
  }, [password]);
  return (
    <>
      {password && (
        <button type="submit" class="primary" aria-disabled={busy}>
          {busy ? "Logging in…" : "Log in"}
        </button>
      )}
      {password && providers.length > 0 && <p class="login-or quiet">or</p>}
      {providers.map((provider, index) => (
        <button
          key={provider.id}
          ref={index === 0 ? first : null}
          type={password || index > 0 ? "button" : "submit"}
          class={password || index > 0 ? "" : "primary"}
          aria-disabled={busy}
          onClick={(event) => {
            event.preventDefault();
            choose(provider);
          }}
        >
          Continue with {provider.name}
        </button>
      ))}
    </>
  );
}

type FieldOf = (name: "username" | "password" | "homeserver") => HTMLInputElement;

/** Asks a server only once its name is whole, never on each key. */
function useHomeserver({ suggestion, last }: Props) {
  const form = useRef<HTMLFormElement>(null);
  const field: FieldOf = (name) => form.current?.elements.namedItem(name) as HTMLInputElement;
  const [shown, show] = useState({ ways: null as Ways | null, help: "", failed: false });
  const asked = useMemo(() => ({ address: "", ways: null as Promise<Ways> | null, own: "" }), []);

  const lookUp = () => {
    const address = field("homeserver").value.trim();
    if (asked.ways && asked.address === address) return asked.ways;
    const ways = discover(address);
    Object.assign(asked, { address, ways });
    show((before) => ({ ...before, help: address && "Looking for it…", failed: false }));
    const settle = (found: Ways | null, help: string) => {
      if (asked.ways !== ways) return;
      if (!found) asked.ways = null;
      show({ ways: found, help, failed: !found });
    };
    ways.then(
      (found) => settle(found, `Found at ${new URL(found.homeserver).host}`),
      (error) => settle(null, address && reasonOf(error)),
    );
    return ways;
  };
  /** The homeserver follows the user ID, until the user has typed one. */
  const followUser = () => {
    const server = field("homeserver");
    if (server.value.trim() !== asked.address) asked.own = server.value.trim();
    if (!asked.own) server.value = homeserverFor(field("username").value, suggestion);
    lookUp();
  };
  const typedServer = () => {
    asked.own = field("homeserver").value.trim();
    lookUp();
  };
  useEffect(() => {
    asked.address = suggestion.homeserver;
    followUser();
    // On a phone, the keyboard would cover the page before it is read.
    const idle = document.activeElement === document.body;
    if (idle && matchMedia("(pointer: fine)").matches)
      field(last ? "password" : "username").focus();
  }, []);
  return { form, field, ...shown, lookUp, followUser, typedServer };
}

/** The device of an expired login, which goes on with its keys. */
function keptDevice({ homeserver }: Ways, last: StoredLogin | null): string | undefined {
  return last?.ended === "expired" && last.homeserver === homeserver ? last.device_id : undefined;
}

async function withPassword(ways: Ways, field: FieldOf, { last, done }: Props): Promise<void> {
  const [user, password] = [field("username"), field("password")];
  if (!user.value.trim() || !password.value) {
    (user.value.trim() ? password : user).focus();
    throw new Error("Give your user name and your password.");
  }
  const deviceId = last && names(user.value, last.user_id) ? keptDevice(ways, last) : undefined;
  await done(await byPassword(ways.homeserver, user.value, password.value, deviceId));
}

async function elsewhere(ways: Ways, chosen: Provider | null, last: StoredLogin | null) {
  if (ways.oauth) return leaveForOAuth(ways, keptDevice(ways, last));
  // The homeserver may have changed since its buttons were drawn.
  const provider = ways.providers.find(({ id }) => id === chosen?.id);
  if (ways.providers.length === 0) throw new Error("That homeserver takes only passwords.");
  leaveForSso(ways.homeserver, provider?.id ?? null, keptDevice(ways, last));
}
