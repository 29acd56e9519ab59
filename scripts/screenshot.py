"""Makes the README's picture: enters the demo in headless Chromium and says hello.

Needs a built viewer, and Chromium on PATH or named by WORLDROOM_CHROMIUM.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from studio import CHROMIUM_FLAGS

PICTURE = Path(__file__).parents[1] / "docs" / "demo.jpg"
WIDTH, HEIGHT = 1280, 720
PATIENCE_S = 180

INSIDE = "window.worldroom?.snapshot().status === 'inside'"
# Software rendering takes seconds for a frame, and the bots would walk on. So nothing is painted
# until their tags are clear of each other, less strictly as time passes, and then only one frame.
HOLD_THE_PAINT = """
for (const name of ["Arrays", "Elements", "ArraysInstanced", "ElementsInstanced"]) {
  const paint = WebGL2RenderingContext.prototype[`draw${name}`];
  WebGL2RenderingContext.prototype[`draw${name}`] = function (...call) {
    if (window.painting) paint.apply(this, call);
  };
}
"""
FREEZE_WITH_BOTS_IN_SIGHT = """() => {
  const startMs = performance.now();
  const inSight = () => {
    const boxes = [...document.querySelectorAll(".tag")]
      .map((tag) => tag.getBoundingClientRect())
      .filter((box) => box.width > 0)
      .sort((a, b) => a.left - b.left);
    const slack = (performance.now() - startMs) / 700;
    return boxes.slice(1).every((box, index) => box.left + slack > boxes[index].right);
  };
  const nextFrame = requestAnimationFrame;
  window.requestAnimationFrame = (draw) =>
    nextFrame(() => {
      if (window.frozen) return;
      draw();
      if (!inSight()) return;
      window.painting = true;
      draw();
      window.frozen = true;
    });
}"""


@contextlib.contextmanager
def demo() -> Iterator[str]:
    """Gives the link into a fresh demo."""
    command = [sys.executable, "-m", "worldroom", "demo", "--no-open", "--port", "0", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        settings = {"WORLDROOM_DATA_DIR": folder, "WORLDROOM_ICE_ADDRESSES": "127.0.0.1"}
        with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as child:
            try:
                line = child.stdout.readline() if child.stdout else b""
                if not line:
                    sys.exit("The demo did not start.")
                yield json.loads(line)["url"]
            finally:
                child.terminate()


def wait_for(page: Page, expression: str) -> None:
    """Playwright's own wait needs `eval`, which the page's security policy forbids."""
    deadline = time.monotonic() + PATIENCE_S
    while not page.evaluate(expression):
        if time.monotonic() > deadline:
            sys.exit(f"This never came true: {expression}")
        page.wait_for_timeout(20)


def arrange(page: Page) -> None:
    wait_for(page, INSIDE)
    page.keyboard.press("Enter")
    page.keyboard.insert_text("Hello from the plaza!")
    page.keyboard.press("Enter")
    page.keyboard.down("KeyS")  # until all the furniture is in view
    wait_for(page, "worldroom.snapshot().me.position[2] > 7")
    page.keyboard.up("KeyS")
    page.keyboard.down("KeyW")  # which turns the body back
    wait_for(page, "Math.abs(worldroom.snapshot().me.heading) < 0.3")
    page.keyboard.up("KeyW")
    wait_for(page, "worldroom.snapshot().pictures.drawn > 0")
    page.wait_for_timeout(3000)  # for the signs to be lettered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=PICTURE)
    output: Path = parser.parse_args().output
    chromium = os.environ.get("WORLDROOM_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        sys.exit("Install Chromium, or set WORLDROOM_CHROMIUM to its path.")

    with demo() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.add_init_script(HOLD_THE_PAINT)
        page.goto(url.replace("#", "?quality=high#"))
        arrange(page)
        page.evaluate(FREEZE_WITH_BOTS_IN_SIGHT)
        wait_for(page, "window.frozen")
        page.screenshot(path=output, type="jpeg", quality=90, timeout=PATIENCE_S * 1000)
        browser.close()
    print(f"Wrote {output}, {output.stat().st_size // 1000} kB.")


if __name__ == "__main__":
    main()
