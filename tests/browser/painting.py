"""Draws pixels only while a test looks at them. Open the page with `**ON_DEMAND`.

The sky's light is drawn once, with the scene, so surfaces that are lit come out darker.
"""

import contextlib

_SCRIPT = """
window.draws = 0;
for (const name of ["Arrays", "Elements", "ArraysInstanced", "ElementsInstanced"]) {
  const paint = WebGL2RenderingContext.prototype[`draw${name}`];
  WebGL2RenderingContext.prototype[`draw${name}`] = function (...call) {
    window.draws++;
    if (window.painting) paint.apply(this, call);
  };
}
"""
_SWITCH = """async (painting) => {
  window.painting = painting;
  for (const part of document.body.children) {
    if (!part.matches("canvas")) part.style.opacity = painting ? 0 : "";
  }
  if (painting) await new Promise(requestAnimationFrame);
}"""
ON_DEMAND = {"paint": True, "script": _SCRIPT}


@contextlib.asynccontextmanager
async def painting(tab):
    """With nothing over the canvas."""
    await tab.page.evaluate(_SWITCH, True)
    yield
    await tab.page.evaluate(_SWITCH, False)
