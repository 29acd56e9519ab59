/** `window.worldroom`, for tests and scripts. */

import { type Status, showStatus } from "./ui/status";

export function publish(hooks: { snapshot: () => object; me?: object }): void {
  Object.assign(window, { worldroom: Object.freeze(hooks) });
}

/** For the states in which there is no viewer. */
export function announce(status: Status): void {
  showStatus(status);
  publish({ snapshot: () => ({ status: status.code }) });
}
