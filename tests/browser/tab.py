"""A page of the viewer, driven as a person would: by keys and mouse."""

import asyncio
import json
import math

from playwright.async_api import Page

from waiting import until

PATIENCE_S = 40
VIEWPORT = {"width": 640, "height": 400}
SNAPSHOT = "JSON.stringify(window.worldroom?.snapshot() ?? null)"
RADIANS_PER_PIXEL = 0.0025


def person(snapshot, user_id):
    """Their entry in the roster, or an empty one."""
    nobody = {"position": None, "avatar": None}
    return next((entry for entry in snapshot["people"] if entry["user_id"] == user_id), nobody)


def position_in(world, user_id):
    """Where a Python peer sees them, or None."""
    return next((one.position for one in world.people.values() if one.user_id == user_id), None)


def card(snapshot, card_id):
    nothing = {"position": None, "holder": None}
    return next((entry for entry in snapshot["cards"] if entry["id"] == card_id), nothing)


class Tab:
    def __init__(self, page: Page):
        self.page = page
        self.keyboard = page.keyboard
        self.status = page.get_by_role("status")
        self._pointer = (VIEWPORT["width"] // 2, VIEWPORT["height"] // 2)

    async def snapshot(self):
        # As text, since Playwright's own way with objects costs more than making the snapshot.
        return json.loads(await self.frame.evaluate(SNAPSHOT))

    @property
    def frame(self):
        return self.page.main_frame

    async def me(self):
        return (await self.snapshot())["me"]

    async def until(self, condition):
        """Returns the first snapshot that meets the condition."""
        snapshot = None
        try:
            async with asyncio.timeout(PATIENCE_S):
                while not ((snapshot := await self.snapshot()) and condition(snapshot)):
                    await asyncio.sleep(0.03)
        except TimeoutError:
            raise AssertionError(f"the page never got there; it shows {snapshot}") from None
        return snapshot

    async def until_status(self, code):
        return await self.until(lambda seen: seen["status"] == code)

    async def until_standing(self):
        return await self.until(lambda seen: seen["status"] == "inside" and seen["me"]["grounded"])

    async def hold(self, *keys, till):
        """Holds the keys until the position of the feet meets the condition."""
        for key in keys:
            await self.keyboard.down(key)
        await self.until(lambda seen: till(*seen["me"]["position"]))
        for key in keys:
            await self.keyboard.up(key)
        return (await self.until_standing())["me"]["position"]

    async def lock_pointer(self):
        await self.page.mouse.click(*self._pointer)
        await until(lambda: self.page.evaluate("document.pointerLockElement !== null"))

    async def turn_to(self, yaw, pitch=0.0):
        """Needs a locked pointer."""
        for _ in range(10):
            me = await self.me()
            right = round(math.remainder(me["yaw"] - yaw, math.tau) / RADIANS_PER_PIXEL)
            down = round((me["pitch"] - pitch) / RADIANS_PER_PIXEL)
            if (right, down) == (0, 0):
                return
            self._pointer = (self._pointer[0] + right, self._pointer[1] + down)
            await self.page.mouse.move(*self._pointer)
        raise AssertionError(f"the mouse did not turn the view; it is at {me}")

    async def look_at(self, point):
        """From the eyes, which is exact in first person."""
        feet = (await self.me())["position"]
        x, y, z = (there - here for there, here in zip(point, feet, strict=True))
        await self.turn_to(math.atan2(-x, -z), math.atan2(y - 1.6, math.hypot(x, z)))

    async def tab_to(self, target, key="Tab"):
        """Presses the key until the locator has the focus."""
        await target.wait_for()
        for _ in range(40):
            if await target.evaluate("(target) => target === document.activeElement"):
                return
            await self.keyboard.press(key)
        raise AssertionError(f"{key} never reaches {target}")

    async def reload_by_button(self):
        async with self.page.expect_event("load"):
            await self.page.get_by_role("button", name="Reload").click()

    async def say(self, text):
        await self.keyboard.press("Enter")
        await self.keyboard.type(text)
        await self.keyboard.press("Enter")
