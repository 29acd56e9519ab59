"""What a page's main thread does, by Chromium's own trace."""

import bisect
import json
import statistics
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from playwright.async_api import Page

_CATEGORIES = ["devtools.timeline", "disabled-by-default-devtools.timeline", "v8.execute"]
_SCRIPT = {"FireAnimationFrame", "TimerFire", "EventDispatch", "FunctionCall", "RunMicrotasks"}
_SCRIPT |= {"EvaluateScript", "v8.callFunction", "MinorGC", "MajorGC"}


@dataclass(frozen=True)
class Span:
    start_ms: float
    wall_ms: float
    cpu_ms: float


@dataclass(frozen=True)
class Trace:
    frames_ms: list[float]
    """When each frame's callback began."""
    script: list[Span]
    """Callbacks, timers, messages and garbage collection. None lies within another."""
    tasks: list[Span]
    """All that the thread did: the script, and style, layout and paint."""

    def by_frame(self, spans: list[Span]) -> list[Span]:
        """The sums from each frame's start to the next one's."""
        bins: list[list[Span]] = [[] for _ in self.frames_ms[1:]]
        for span in spans:
            index = bisect.bisect(self.frames_ms, span.start_ms + span.wall_ms) - 1
            if 0 <= index < len(bins):
                bins[index].append(span)
        return [
            Span(start, sum(one.wall_ms for one in held), sum(one.cpu_ms for one in held))
            for start, held in zip(self.frames_ms, bins, strict=False)
        ]


async def traced(page: Page, work: Callable[[], Awaitable[object]]) -> Trace:
    browser = page.context.browser
    assert browser is not None
    await browser.start_tracing(page=page, categories=_CATEGORIES)
    await work()
    events = json.loads(await browser.stop_tracing())["traceEvents"]
    frames = [event for event in events if event["name"] == "FireAnimationFrame"]
    thread = statistics.mode((event["pid"], event["tid"]) for event in frames)
    ours = [event for event in events if (event["pid"], event["tid"]) == thread and "dur" in event]
    return Trace(
        sorted(event["ts"] / 1000 for event in ours if event["name"] == "FireAnimationFrame"),
        _outermost([event for event in ours if event["name"] in _SCRIPT]),
        _outermost([event for event in ours if event["name"] == "RunTask"]),
    )


def _outermost(events: list[dict[str, Any]]) -> list[Span]:
    spans, end = [], 0
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        if event["ts"] >= end:
            end = event["ts"] + event["dur"]
            cpu = event.get("tdur", event["dur"])
            spans.append(Span(event["ts"] / 1000, event["dur"] / 1000, cpu / 1000))
    return spans
