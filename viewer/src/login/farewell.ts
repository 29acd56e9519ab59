/** How a logout went, for the form that this tab shows after its reload. */

const KEY = "worldroom.login.farewell";

export function leaveFarewell(toldHomeserver: boolean): void {
  sessionStorage.setItem(KEY, String(toldHomeserver));
}

export function takeFarewell(): string {
  const told = sessionStorage.getItem(KEY);
  sessionStorage.removeItem(KEY);
  if (told === null) return "";
  if (told === "true") return "You have logged out.";
  return "This browser has forgotten your login, but your homeserver could not be told. Remove the session there from another Matrix client.";
}
