"""Accessibility checks by axe-core."""

from pathlib import Path

SOURCE = Path(__file__).parents[2] / "viewer/node_modules/axe-core/axe.min.js"


async def serious_findings(page):
    """What axe-core calls serious or critical on the page as it stands, with where."""
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(SOURCE.read_text() + ";null")
    found = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })")
    return [
        (each["id"], [node["target"] for node in each["nodes"]])
        for each in found["violations"]
        if each["impact"] in ("serious", "critical")
    ]
