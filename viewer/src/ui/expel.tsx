/** The question before someone is kicked or banned. */

import { useState } from "preact/hooks";
import { openDialog } from "./kit/dialog";
import { Field, Problem, useErrand } from "./kit/form";

const MAX_REASON_LENGTH = 500;

export interface Expulsion {
  how: "kick" | "ban";
  name: string;
  /** Null for a guest, who has no account and can be given no reason. */
  userId: string | null;
  carryOut(reason: string): Promise<void>;
}

const VERBS = { kick: "Kick", ban: "Ban" };
const OUTCOMES = {
  kick: "is put out of the world and its room, and may come back if the room is open to them.",
  ban: "is put out of the world and its room, and cannot come back until a moderator lifts the ban in a Matrix client.",
};

export function confirmExpulsion(expulsion: Expulsion): void {
  const title = `${VERBS[expulsion.how]} ${expulsion.name}?`;
  openDialog(title, (close) => <Question {...expulsion} close={close} />);
}

function Question({ how, userId, carryOut, close }: Expulsion & { close(): void }) {
  const [reason, setReason] = useState("");
  const { busy, problem, run } = useErrand();
  const submit = (event: Event) => {
    event.preventDefault();
    run(() => carryOut(reason.trim()).then(close));
  };
  return (
    <form class="stack" onSubmit={submit}>
      {userId === null ? (
        <p>
          This guest is put out of the world. Their link still lets people in, so revoke it to keep
          them out.
        </p>
      ) : (
        <>
          <p>
            <bdi>{userId}</bdi> {OUTCOMES[how]}
          </p>
          <Field label="Reason" help="Optional. Everyone in the room can read it.">
            <input
              value={reason}
              maxLength={MAX_REASON_LENGTH}
              autocomplete="off"
              onInput={(event) => setReason(event.currentTarget.value)}
            />
          </Field>
        </>
      )}
      <Problem words={problem} />
      <div class="row end">
        <button type="button" onClick={close}>
          Cancel
        </button>
        <button type="submit" class="primary danger" aria-disabled={busy}>
          {VERBS[how]}
        </button>
      </div>
    </form>
  );
}
