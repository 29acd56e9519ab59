import { loadDefaultAvatar } from "./drawing/avatars";
import { QualityGovernor } from "./drawing/quality";
import { Stage } from "./drawing/stage";
import { ServedConnection, tokenIn } from "./matrix/served";
import { snapshotOf } from "./snapshot";
import { byId } from "./ui/dom";
import { CONNECTING, NO_TOKEN, NO_WEBGL, type Status, showStatus } from "./ui/status";
import { Viewer } from "./viewer";
import { walkingHook } from "./world/walking/hook";

function publish(hooks: { snapshot: () => object; me?: object }): void {
  Object.assign(window, { worldroom: Object.freeze(hooks) });
}

/** For the states in which there is no viewer. */
function announce(status: Status): void {
  showStatus(status);
  publish({ snapshot: () => ({ status: status.code }) });
}

async function main(): Promise<void> {
  // A new link to the same port differs only in its token, and loads no page by itself.
  window.addEventListener("hashchange", () => location.reload());
  const token = tokenIn(location.hash);
  if (token === null) return announce(NO_TOKEN);

  const canvas = byId<HTMLCanvasElement>("canvas");
  const quality = new URLSearchParams(location.search).get("quality");
  let stage: Stage;
  try {
    stage = new Stage(canvas, new QualityGovernor(quality));
  } catch {
    return announce(NO_WEBGL);
  }
  announce(CONNECTING);
  const viewer = new Viewer(new ServedConnection(token), canvas, stage, await loadDefaultAvatar());
  const me = walkingHook(viewer.world.player.walker, (problem) => {
    console.error(problem);
    viewer.prompts.notify(problem);
  });
  publish({ snapshot: () => snapshotOf(viewer), me });
  viewer.start();
}

main();
