"""Makes the README's picture: enters the demo in headless Chromium and throws a few cubes.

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

# Pixels to the right and down from the first view, and the key. F throws and E sets down.
CUBES = [(100, 230, "KeyF"), (-340, 60, "KeyE"), (280, 60, "KeyE"), (230, 200, "KeyF")]

INSIDE = "window.worldroom?.snapshot().status === 'inside'"
# Software rendering takes seconds for a frame, and the bots would walk on. So nothing is painted
# until their tags are clear of each other and of one's own avatar, and then only one frame.
FREEZE_WITH_BOTS_IN_SIGHT = """() => {
  const inSight = () => {
    const xs = [...document.querySelectorAll(".tag")].map((tag) => {
      const box = tag.getBoundingClientRect();
      return (box.left + box.right) / 2 / innerWidth;
    });
    const spots = [0.42, ...xs].sort((a, b) => a - b);
    const apart = spots.slice(1).every((x, index) => x - spots[index] > 0.085);
    return xs.length === 4 && apart && xs.every((x) => x > 0.2 && x < 0.9);
  };
  const nextFrame = requestAnimationFrame;
  const gl = document.querySelector("canvas").getContext("webgl2");
  gl.enable(gl.RASTERIZER_DISCARD);
  window.requestAnimationFrame = (draw) =>
    nextFrame(() => {
      if (window.frozen) return;
      draw();
      if (!inSight()) return;
      gl.disable(gl.RASTERIZER_DISCARD);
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

    x, y = WIDTH // 2, HEIGHT // 2
    page.mouse.move(x, y)
    page.mouse.down()
    for right, down, key in CUBES:
        page.mouse.move(x + right, y + down)
        cards = page.evaluate("worldroom.snapshot().cards.length")
        page.keyboard.press(key)
        wait_for(page, f"worldroom.snapshot().cards.length > {cards}")
    page.mouse.move(x, y - 25)
    page.mouse.up()
    page.wait_for_timeout(3000)  # for the cubes to settle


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
        page.goto(url.replace("#", "?quality=high#"))
        arrange(page)
        page.evaluate(FREEZE_WITH_BOTS_IN_SIGHT)
        wait_for(page, "window.frozen")
        page.screenshot(path=output, type="jpeg", quality=90, timeout=PATIENCE_S * 1000)
        browser.close()
    print(f"Wrote {output}, {output.stat().st_size // 1000} kB.")


if __name__ == "__main__":
    main()
