/** Controls that send a change, and show the refusal beside them. */

import type { LucideIcon } from "lucide-preact";
import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { reasonOf } from "../../errors";
import { Problem } from "../../ui/kit/form";
import { sentence } from "../../ui/status";

/** Gives whether it worked. `change` may throw or reject with words fit to show. */
type Attempt = (change: () => Promise<unknown>) => Promise<boolean>;

/** Shows a refusal that comes after its row has left the page. */
export const Elsewhere = createContext((_words: string) => {});

/** One row of the sheet. Its controls name themselves, since there may be several. */
export function Property(props: {
  label: string;
  wide?: boolean;
  children(attempt: Attempt): ComponentChildren;
}) {
  const [problem, setProblem] = useState("");
  const row = useRef<HTMLDivElement>(null);
  const tellElsewhere = useContext(Elsewhere);
  useEffect(() => {
    if (problem) row.current?.scrollIntoView({ block: "nearest" });
  }, [problem]);
  const attempt: Attempt = async (change) => {
    try {
      await change();
      setProblem("");
      return true;
    } catch (error) {
      if (row.current) setProblem(reasonOf(error));
      else tellElsewhere(`${props.label} was not changed. ${sentence(reasonOf(error))}`);
      return false;
    }
  };
  return (
    <div
      ref={row}
      class={props.wide ? "property wide" : "property"}
      onKeyDownCapture={({ key }) => key === "Escape" && setProblem("")}
    >
      <span aria-hidden="true">{props.label}</span>
      <div>{props.children(attempt)}</div>
      <Problem words={problem} />
    </div>
  );
}

interface EntryProps {
  label: string;
  /** As the card has it now. It is not shown while there is typed text that the card lacks. */
  value: string;
  kind?: "text" | "number" | "lines" | "json";
  placeholder?: string;
  /** `base` is the `value` that was typed over. Gives whether it was taken. */
  commit(typed: string, base: string): Promise<boolean>;
}

/** Sends on Enter or on leaving it. Refused text stays for mending, until Escape. */
export function Entry({ label, value, kind = "text", placeholder, commit }: EntryProps) {
  const draft = useRef<{ text: string; base: string; sent: boolean } | null>(null);
  const [{ refused }, setOutcome] = useState({ refused: false });
  const settle = (taken: boolean) => {
    if (taken) draft.current = null;
    setOutcome({ refused: !taken });
  };
  const send = async () => {
    const typed = draft.current;
    if (!typed || typed.sent) return;
    typed.sent = true;
    const taken = await commit(typed.text, typed.base);
    if (draft.current === typed) settle(taken);
  };
  const isLong = kind === "lines" || kind === "json";
  const shared = {
    value: draft.current?.text ?? value,
    placeholder,
    "aria-label": label,
    "aria-invalid": refused,
    autocomplete: "off",
    onChange: send,
    onBlur: send,
    onInput: ({ currentTarget }: Event) => {
      const text = (currentTarget as HTMLInputElement).value;
      draft.current = { text, base: draft.current?.base ?? value, sent: false };
    },
    onKeyDown: ({ key, ctrlKey, metaKey, isComposing, currentTarget }: KeyboardEvent) => {
      if (isComposing) return;
      if (key === "Enter" && (!isLong || ctrlKey || metaKey)) {
        if (refused && draft.current) draft.current.sent = false;
        send();
      }
      if (key !== "Escape") return;
      settle(true);
      (currentTarget as HTMLElement).closest("section")?.focus();
    },
  };
  if (kind === "number") return <input {...shared} type="number" step="any" />;
  if (!isLong) return <input {...shared} type="text" dir="auto" />;
  return <textarea {...shared} class={kind} spellcheck={kind === "lines"} dir="auto" rows={2} />;
}

/** Throws unless it is one. */
export function numberIn(typed: string): number {
  if (typed.trim() && Number.isFinite(Number(typed))) return Number(typed);
  throw new Error("type a number, or press Escape");
}

/** `options` are words by value. The empty value stands for null. */
export function Choice(props: {
  label: string;
  value: unknown;
  options: Record<string, string>;
  choose(value: string | null): void;
}) {
  return (
    <select
      aria-label={props.label}
      value={String(props.value ?? "")}
      onChange={({ currentTarget }) => props.choose(currentTarget.value || null)}
    >
      {Object.entries(props.options).map(([value, words]) => (
        <option key={value} value={value}>
          {words}
        </option>
      ))}
    </select>
  );
}

export function Switch(props: { label: string; on: boolean; flip(on: boolean): void }) {
  return (
    <label class="switch">
      <input
        type="checkbox"
        checked={props.on}
        onChange={({ currentTarget }) => props.flip(currentTarget.checked)}
      />
      {props.label}
    </label>
  );
}

/** One that is `idle` has nothing to do, and keeps the focus all the same. */
export function IconButton(props: {
  icon: LucideIcon;
  label: string;
  keys?: string;
  pressed?: boolean;
  idle?: boolean;
  press(): void;
}) {
  const { icon: Icon, label, keys } = props;
  return (
    <button
      type="button"
      class="icon"
      title={keys ? `${label} (${keys.replace("Control", "Ctrl")})` : label}
      aria-label={label}
      aria-keyshortcuts={keys}
      aria-pressed={props.pressed}
      aria-disabled={props.idle}
      onClick={props.press}
    >
      <Icon />
    </button>
  );
}
