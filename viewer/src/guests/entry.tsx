/** A guest's way in: the link is checked, and a name is asked for. */

import { useEffect, useRef, useState } from "preact/hooks";
import { announce } from "../hooks";
import type { MatrixConnection, Obstacle } from "../matrix/connection";
import { Field, Problem, useErrand } from "../ui/kit/form";
import { showScreen } from "../ui/kit/screen";
import { CONNECTING } from "../ui/status";
import { GuestConnection } from "./connection";
import { knock, type Welcome } from "./door";
import { newSecret } from "./ids";
import { keep, recall } from "./kept";
import "./guests.css";

const MAX_NAME_LENGTH = 24;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 10_000;

/** For an address that starts with `#/guest/`. */
export async function asGuest(): Promise<MatrixConnection> {
  // A chat program may take the full stop after a link for a part of it.
  const token = /^#\/guest\/([\w-]*)/.exec(location.hash)?.[1] ?? "";
  const kept = recall("localStorage", "guest");
  const secret = /^[0-9a-f]{32}$/.test(`${kept.secret}`) ? `${kept.secret}` : newSecret();
  const credential = `${token}.${secret}`;
  const welcome = await knockUntilWelcome(credential);
  const lastName = typeof kept.name === "string" ? kept.name : "";
  const reloaded = recall("sessionStorage", "guest").token === token;
  const name =
    reloaded && "name" in (await knock(credential, lastName))
      ? lastName
      : await askName(credential, welcome, lastName);
  keep("localStorage", "guest", { secret, name });
  keep("sessionStorage", "guest", { token });
  return new GuestConnection(credential, name);
}

/** A link may be newer than what the bot has heard, or the bot may be starting. */
async function knockUntilWelcome(credential: string): Promise<Welcome> {
  announce(CONNECTING);
  let shown = { code: "", remove: () => {} };
  for (let waitMs = FIRST_RETRY_MS; ; waitMs = Math.min(2 * waitMs, LAST_RETRY_MS)) {
    const answer = await knock(credential);
    if (!("code" in answer)) {
      shown.remove();
      return answer;
    }
    if (answer.code !== shown.code) {
      shown.remove();
      shown = { code: answer.code, remove: showScreen(answer.code, <Refusal {...answer} />) };
    }
    await new Promise((resume) => setTimeout(resume, waitMs));
  }
}

function Refusal({ title, detail }: Obstacle) {
  return (
    <div class="guest-welcome stack" role="alert">
      <h1>{title}</h1>
      <p>{detail}</p>
    </div>
  );
}

function askName(credential: string, welcome: Welcome, lastName: string): Promise<string> {
  return new Promise((resolve) => {
    const offer = async (name: string) => {
      const answer = await knock(credential, name);
      if (!("code" in answer)) {
        remove();
        resolve(answer.name ?? name);
      } else if (answer.code === "guest-unreachable") throw new Error(`${answer.title}. Try again`);
      else throw new Error(answer.detail);
    };
    const remove = showScreen("guest-welcome", <NameForm {...{ welcome, lastName, offer }} />);
  });
}

function NameForm(props: {
  welcome: Welcome;
  lastName: string;
  offer(name: string): Promise<void>;
}) {
  const { world, build } = props.welcome;
  const [name, setName] = useState(props.lastName);
  const { busy, problem, run } = useErrand();
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    run(() => props.offer(name));
  };
  return (
    <form class="guest-welcome stack" onSubmit={submit}>
      <header>
        <p class="quiet">You are invited to</p>
        <h1 dir="auto">{world.trim().slice(0, 100) || "a world"}</h1>
      </header>
      <p>
        You need no account. As a guest you can walk, talk{build ? ", chat and build" : " and chat"}
        .
      </p>
      <Field label="Your name" help={`Others will see “${name.trim() || "Your name"} (guest)”.`}>
        <input
          ref={input}
          value={name}
          onInput={(event) => setName(event.currentTarget.value)}
          maxLength={MAX_NAME_LENGTH}
          autocomplete="nickname"
          required
        />
      </Field>
      <Problem words={problem} />
      <button type="submit" class="primary" aria-disabled={busy}>
        Enter
      </button>
      <small class="quiet">What you write in the chat stays in this world's Matrix room.</small>
    </form>
  );
}
