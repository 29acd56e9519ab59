"""Several fingers on a touch screen at once, which Playwright's own `tap` cannot do."""

PHONE = {"has_touch": True, "is_mobile": True, "viewport": {"width": 390, "height": 844}}


async def middle_of(locator):
    await locator.wait_for()
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


class Fingers:
    """Each has a number. Places are in CSS pixels."""

    def __init__(self, session):
        self.session, self._down = session, {}

    @classmethod
    async def on(cls, page):
        return cls(await page.context.new_cdp_session(page))

    async def put(self, finger, x, y):
        self._down[finger] = {"id": finger, "x": x, "y": y}
        await self._send("touchStart", list(self._down.values()))

    async def slide(self, finger, right, down):
        self._down[finger]["x"] += right
        self._down[finger]["y"] += down
        await self._send("touchMove", list(self._down.values()))

    async def lift(self, finger):
        await self._send("touchEnd", [self._down.pop(finger)])

    async def tap(self, locator):
        """With a finger of its own, whatever others are down."""
        await self.put(9, *await middle_of(locator))
        await self.lift(9)

    async def _send(self, kind, points):
        await self.session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
