"""A token bucket."""


class Allowance:
    def __init__(self, per_second: float, burst: float, now: float) -> None:
        self.per_second = per_second
        self.burst = burst
        self._left = burst
        self._at = now

    def spend(self, amount: float, now: float) -> bool:
        """Spends all of `amount`, or nothing."""
        self._left = min(self.burst, self._left + (now - self._at) * self.per_second)
        self._at = now
        if amount > self._left:
            return False
        self._left -= amount
        return True

    def is_full(self, now: float) -> bool:
        return self._left + (now - self._at) * self.per_second >= self.burst
