const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 15_000;

/** Ends early on `abort`, without an error. */
export function pause(ms: number, abort?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      abort?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, abort?.aborted ? 0 : ms);
    abort?.addEventListener("abort", end);
  });
}

/** The wait after that many failures in a row. Uneven, so that a crowd does not return at once. */
export function backOff(failures: number, abort?: AbortSignal): Promise<void> {
  const fullMs = Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LAST_RETRY_MS);
  return pause(fullMs * (0.7 + 0.3 * Math.random()), abort);
}
