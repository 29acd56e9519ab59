/** The page in a Matrix client's frame. All that it imports here runs before the frame loads. */

import { reasonOf } from "../errors";
import { announce } from "../hooks";
import { worldAddress } from "../matrix/direct/address";
import { pageFailed } from "../ui/status";
import { popOut, WidgetConnection } from "./connection";

async function main(): Promise<void> {
  const given = new URLSearchParams(`${location.hash.slice(1)}&${location.search.slice(1)}`);
  const [widgetId, roomId, userId, deviceId] = ["widgetId", "room", "user", "device"].map((key) =>
    given.get(key)?.replace(/^\$.*/, ""),
  );
  // A client's own pop-out opens the widget's address, with no client around it.
  if (parent === window) return location.replace(`./${roomId ? worldAddress(roomId) : ""}`);
  if (!widgetId || !roomId || !userId || !deviceId) {
    return announce({
      code: "widget-unfit",
      tone: "bad",
      title: "This client cannot show the world here",
      detail: "It did not tell the widget your room, account and device.",
      way: { label: "Open in a new tab", go: () => popOut(roomId) },
    });
  }
  const matrix = new WidgetConnection(widgetId, { roomId, userId, deviceId });
  await (await import("../enter")).enter(matrix);
}

main().catch((error) => {
  console.error(error);
  announce(pageFailed(reasonOf(error)));
});
