"""A token bucket."""


class Allowance:
    __slots__ = ("_at", "_left", "burst", "per_second")

    def __init__(self, per_second: float, burst: float, now: float) -> None:
        self.per_second = per_second
        self.burst = burst
        self._left = burst
        self._at = now

    def spend(self, amount: float, now: float) -> bool:
        """Spends all of `amount`, or nothing."""
        left = self._left + (now - self._at) * self.per_second
        if left > self.burst:
            left = self.burst
        is_enough = amount <= left
        self._left, self._at = left - amount if is_enough else left, now
        return is_enough

    def is_full(self, now: float) -> bool:
        return self._left + (now - self._at) * self.per_second >= self.burst
