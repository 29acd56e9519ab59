/** A whole page in place of the world: the login form, the lobby. */

import { type ComponentChild, render } from "preact";
import { publish } from "../../hooks";
import { avoidKeyboard } from "./keyboard";

/** `code` is the status that scripts see. Returns what takes the screen away again. */
export function showScreen(code: string, content: ComponentChild): () => void {
  const screen = Object.assign(document.createElement("main"), { className: "screen" });
  document.body.dataset.status = code;
  avoidKeyboard();
  publish({ snapshot: () => ({ status: code }) });
  render(content, document.body.appendChild(screen));
  return () => {
    render(null, screen);
    screen.remove();
  };
}
