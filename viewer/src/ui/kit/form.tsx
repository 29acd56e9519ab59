/** The parts of a form. */

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { reasonOf } from "../../errors";
import { sentence } from "../status";

/** Labels the one control inside it. */
export function Field(props: { label: string; help?: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child
    <label class="field">
      <span>{props.label}</span>
      {props.children}
      {props.help && <small class="quiet">{props.help}</small>}
    </label>
  );
}

export function Problem({ words }: { words: string }) {
  return (
    <p class="problem" role="alert">
      {sentence(words)}
    </p>
  );
}

/** It has no `accept`: side files may be of any kind, and phones hide the kinds they do not know. */
export function FileButton(props: {
  label?: string;
  multiple?: boolean;
  take(files: File[]): void;
  children: ComponentChildren;
}) {
  const input = useRef<HTMLInputElement>(null);
  const take = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    const files = [...(currentTarget.files ?? [])];
    // Or else the same file could not be chosen again.
    currentTarget.value = "";
    if (files.length > 0) props.take(files);
  };
  return (
    <>
      <button type="button" aria-label={props.label} onClick={() => input.current?.click()}>
        {props.children}
      </button>
      <input ref={input} type="file" multiple={props.multiple} hidden onChange={take} />
    </>
  );
}

/** Slow work that may fail. `run` does nothing while the last work is under way. */
export function useErrand() {
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState("");
  const run = async (work: () => Promise<unknown>) => {
    if (busy) return;
    setBusy(true);
    setProblem("");
    try {
      await work();
    } catch (error) {
      setProblem(reasonOf(error));
    }
    setBusy(false);
  };
  return { busy, problem, run };
}
