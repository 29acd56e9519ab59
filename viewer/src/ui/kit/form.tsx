/** The parts of a form. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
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
