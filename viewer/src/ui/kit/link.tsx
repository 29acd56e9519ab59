/** An address to pass on. */

import { Check, Copy } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Field, Problem } from "./form";

/** `children` are further buttons. */
export function LinkToCopy(props: {
  label: string;
  help: string;
  url: string;
  children?: ComponentChildren;
}) {
  const [copied, setCopied] = useState<boolean | null>(null);
  const input = useRef<HTMLInputElement>(null);
  const select = () => {
    input.current?.focus();
    input.current?.select();
  };
  useEffect(select, []);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(props.url);
      setCopied(true);
    } catch {
      // A frame or a page without https may have no clipboard.
      select();
      setCopied(document.execCommand("copy"));
    }
  };
  return (
    <div class="stack">
      <Field label={props.label} help={props.help}>
        <input ref={input} value={props.url} readOnly />
      </Field>
      {copied === false && <Problem words="the browser did not copy it. Copy the selected text" />}
      <div class="row">
        <button type="button" class="primary" onClick={copy} aria-live="polite">
          {copied ? <Check /> : <Copy />}
          {copied ? "Copied" : "Copy"}
        </button>
        {props.children}
      </div>
    </div>
  );
}
