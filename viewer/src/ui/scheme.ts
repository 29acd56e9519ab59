/** How the user is steering, as of their last move. Prompts and help are worded for it. */

/** `mouse` takes the pointer, and `drag` is a mouse that does not. */
export type Scheme = "mouse" | "drag" | "keys" | "touch";

/** Set on the body, since the styles depend on it too. */
export function setScheme(scheme: Scheme): void {
  if (scheme !== schemeNow()) document.body.dataset.scheme = scheme;
}

export function schemeNow(): Scheme {
  return (document.body.dataset.scheme as Scheme | undefined) ?? "mouse";
}
