import type { Logger } from "matrix-js-sdk/lib/logger.js";

const nothing = () => {};

/** For the SDK, which would log every request. */
export const SILENT: Logger = {
  trace: nothing,
  debug: nothing,
  info: nothing,
  warn: nothing,
  error: nothing,
  getChild: () => SILENT,
};
