/** Shows a photo that was just posted, for a few seconds. */

import "./styles/print.css";

const SHOWN_MS = 6000;

export function showPrint(photo: HTMLCanvasElement): void {
  document.getElementById("print")?.remove();
  Object.assign(photo, { id: "print", role: "img", ariaLabel: "The photo that you posted" });
  document.body.append(photo);
  setTimeout(() => photo.remove(), SHOWN_MS);
}
