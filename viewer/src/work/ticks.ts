/** A timer that keeps its rate in a hidden tab, whose own run once a second or once a minute. */

/** The worker is asked for one tick at a time, so none pile up behind a page that is frozen. */
export function keepTicking(tick: () => void, everyMs: number): void {
  let worker: Worker | null = null;
  let tickedMs = -Infinity;
  const tickIfDue = () => {
    if (worker && performance.now() - tickedMs < everyMs / 2) return;
    tickedMs = performance.now();
    tick();
  };
  const followVisibility = () => {
    worker?.terminate();
    worker = null;
    if (!document.hidden) return;
    worker = new Worker(new URL("./ticks.worker.ts", import.meta.url), { type: "module" });
    worker.onmessage = () => {
      worker?.postMessage(everyMs);
      tickIfDue();
    };
    worker.postMessage(0);
  };
  // It goes on while hidden, in case the worker cannot be fetched.
  setInterval(tickIfDue, everyMs);
  document.addEventListener("visibilitychange", followVisibility);
  followVisibility();
}
