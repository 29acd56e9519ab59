/** Keeps dialogs and screens clear of an on-screen keyboard that covers the page, as Safari's does. */

export function avoidKeyboard(): void {
  window.visualViewport?.addEventListener("resize", measure);
}

function measure(): void {
  const view = window.visualViewport;
  const covered = view?.scale === 1 ? Math.max(0, innerHeight - view.height - view.offsetTop) : 0;
  document.documentElement.style.setProperty("--keyboard", `${Math.round(covered)}px`);
}
