/** The editor's questions. */

import { useState } from "preact/hooks";
import { openDialog } from "../../ui/kit/dialog";
import { Field, Problem, useErrand } from "../../ui/kit/form";

const MAX_LISTED = 30;

export function confirm(title: string, words: string, verb: string, go: () => void): void {
  openDialog(title, (close) => {
    const agree = () => {
      close();
      go();
    };
    return (
      <div class="stack">
        <p>{words}</p>
        <div class="row end">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button type="button" class="primary danger" onClick={agree}>
            {verb}
          </button>
        </div>
      </div>
    );
  });
}

interface Question {
  label: string;
  help: string;
  verb: string;
  /** Words to show before it is too late, for what is typed so far. */
  caution?(typed: string): string;
  /** The dialog stays, with the reason, if this throws or rejects. */
  submit(typed: string): unknown;
}

export function ask(title: string, question: Question): void {
  openDialog(title, (close) => <Asking {...question} close={close} />);
}

function Asking({ label, help, verb, caution, submit, close }: Question & { close(): void }) {
  const [typed, setTyped] = useState("");
  const { problem, run } = useErrand();
  const onSubmit = (event: Event) => {
    event.preventDefault();
    run(async () => {
      await submit(typed.trim());
      close();
    });
  };
  return (
    <form class="stack" onSubmit={onSubmit}>
      <Field label={label} help={caution?.(typed.trim()) || help}>
        <input
          type="text"
          value={typed}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        />
      </Field>
      <Problem words={problem} />
      <div class="row end">
        <button type="submit" class="primary">
          {verb}
        </button>
      </div>
    </form>
  );
}

interface Picking {
  search(query: string): { id: string; label: string; note: string }[];
  choose(id: string): void;
}

export function chooseFrom(title: string, picking: Picking): void {
  openDialog(title, (close) => <Candidates {...picking} close={close} />);
}

function Candidates({ search, choose, close }: Picking & { close(): void }) {
  const [query, setQuery] = useState("");
  const found = search(query);
  const more = found.length - MAX_LISTED;
  const take = (id: string) => {
    close();
    choose(id);
  };
  return (
    <div class="stack">
      <Field label="Search">
        <input
          type="search"
          value={query}
          onInput={({ currentTarget }) => setQuery(currentTarget.value)}
        />
      </Field>
      <div class="candidates">
        {found.slice(0, MAX_LISTED).map(({ id, label, note }) => (
          <button key={id} type="button" onClick={() => take(id)}>
            <span>{label}</span> <small class="quiet">{note}</small>
          </button>
        ))}
      </div>
      <p class="quiet">
        {more > 0 ? `Search to find ${more} more.` : found.length ? "" : "Nothing fits."}
      </p>
    </div>
  );
}
