import time

from worldroom.replication.allowance import Allowance


class Budget:
    """An `Allowance` on the real clock."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._allowance = Allowance(per_second, burst, time.monotonic())

    def spend(self, amount: float = 1) -> bool:
        return self._allowance.spend(amount, time.monotonic())
