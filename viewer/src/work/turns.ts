/** Lets long work on the page's own thread give way to frames, input and the link. */

const SLICE_MS = 12;
let resumedMs = 0;

/** Not by a timer, which a hidden tab runs once a second. */
export function nextTurn(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

/** Cheap enough for every round of a loop. It waits only once a slice is used up. */
export async function giveWay(): Promise<void> {
  if (performance.now() - resumedMs < SLICE_MS) return;
  await nextTurn();
  resumedMs = performance.now();
}
