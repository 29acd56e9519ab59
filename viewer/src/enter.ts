/** Starts the viewer on a connection. */

import { loadDefaultAvatar } from "./drawing/avatars";
import { QualityGovernor } from "./drawing/quality";
import { Stage } from "./drawing/stage";
import { announce, publish } from "./hooks";
import type { MatrixConnection } from "./matrix/connection";
import { snapshotOf } from "./snapshot";
import { byId } from "./ui/dom";
import { CONNECTING, NO_WEBGL } from "./ui/status";
import { Viewer } from "./viewer";
import { walkingHook } from "./world/walking/hook";

export async function enter(matrix: MatrixConnection): Promise<void> {
  const canvas = byId<HTMLCanvasElement>("canvas");
  const quality = new URLSearchParams(location.search).get("quality");
  let stage: Stage;
  try {
    stage = new Stage(canvas, new QualityGovernor(quality));
  } catch {
    return announce(NO_WEBGL);
  }
  announce(CONNECTING);
  const viewer = new Viewer(matrix, canvas, stage, await loadDefaultAvatar());
  const me = walkingHook(viewer.world.player.walker, (problem) => {
    console.error(problem);
    viewer.prompts.notify(problem);
  });
  publish({ snapshot: () => snapshotOf(viewer), me });
  viewer.start();
}
