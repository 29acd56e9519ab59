/** The buttons that are always at hand in a world. */

import type { LucideIcon } from "lucide-preact";
import { render } from "preact";
import { byId } from "../dom";

export interface Tool {
  label: string;
  icon: LucideIcon;
  /** The key that does the same, for screen readers and the tooltip. */
  key?: string;
  press(): void;
}

/** The caller sets the button's `hidden` and `ariaPressed`. */
export function addTool({ label, icon: Icon, key, press }: Tool): HTMLButtonElement {
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.title = key ? `${label} (${key})` : label;
  button.ariaKeyShortcuts = key ?? null;
  button.addEventListener("click", press);
  render(
    <>
      <Icon />
      <span>{label}</span>
    </>,
    button,
  );
  return byId("toolbar").appendChild(button);
}
