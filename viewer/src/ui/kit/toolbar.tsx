/** The buttons that are always at hand in a world. */

import type { LucideIcon } from "lucide-preact";
import { render } from "preact";
import { byId } from "../dom";

export interface Tool {
  label: string;
  icon: LucideIcon;
  /** The key that does the same, for screen readers and the tooltip. */
  key?: string;
  /** Shown also on the way in, and after the other tools. */
  always?: boolean;
  press(): void;
}

/** The caller sets the button's `hidden` and `ariaPressed`. */
export function addTool({ label, icon: Icon, key, always, press }: Tool): HTMLButtonElement {
  const toolbar = byId("toolbar");
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.title = key ? `${label} (${key})` : label;
  button.ariaKeyShortcuts = key ?? null;
  button.classList.toggle("always", always === true);
  button.addEventListener("click", press);
  render(
    <>
      <Icon />
      <span>{label}</span>
    </>,
    button,
  );
  return toolbar.insertBefore(button, always ? null : toolbar.querySelector(".always"));
}
