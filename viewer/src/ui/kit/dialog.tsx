/** A modal dialog. The browser keeps the focus in it, and gives that back afterwards. */

import { X } from "lucide-preact";
import { type ComponentChild, render } from "preact";

let opened = 0;

/** Returns what closes it, as Escape and its own button also do. */
export function openDialog(
  title: string,
  content: (close: () => void) => ComponentChild,
): () => void {
  const dialog = Object.assign(document.createElement("dialog"), { className: "dialog" });
  const [titleId, close] = [`dialog-${++opened}`, () => dialog.close()];
  dialog.setAttribute("aria-labelledby", titleId);
  dialog.addEventListener("close", () => {
    render(null, dialog);
    dialog.remove();
  });
  render(
    <>
      <h2 id={titleId}>{title}</h2>
      {content(close)}
      <button type="button" class="icon close" aria-label="Close" onClick={close}>
        <X />
      </button>
    </>,
    document.body.appendChild(dialog),
  );
  document.exitPointerLock?.();
  dialog.showModal();
  return close;
}
