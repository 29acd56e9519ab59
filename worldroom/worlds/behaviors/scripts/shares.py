"""Sharing each round's fuel between a world's scripts.

A script may start a call while it has credit, and may end it in debt. Each round tops up the
accounts, evenly as far as they need it. So a heavy script runs less often, and a light one always.
However much credit has been saved up, no round spends over 2 * (ROUND_FUEL + the dearest call).
"""

from collections.abc import Hashable
from weakref import WeakKeyDictionary

from worldroom.worlds.behaviors.scripts.limits import CALL_FUEL, LIGHT_FUEL, ROUND_FUEL

_NEW_BELOW = 3 * ROUND_FUEL // 2
_LIGHT_BELOW = 2 * ROUND_FUEL + CALL_FUEL


class Shares:
    def __init__(self) -> None:
        self.round = 0
        self.spent = 0
        """In this round."""
        self._active: WeakKeyDictionary[Account, None] = WeakKeyDictionary()
        """Those that lack credit or were turned away. An idle script costs nothing."""

    def begin_round(self) -> None:
        self.round += 1
        self.spent = 0
        if not self._active:
            return
        accounts, left = sorted(self._active, key=Account.need), ROUND_FUEL
        for index, account in enumerate(accounts):
            given = min(account.need(), left // (len(accounts) - index))
            left -= given
            account.credit = min(account.credit + given, ROUND_FUEL)
            account.crowded_out = False
            if account.credit == ROUND_FUEL:
                del self._active[account]


class Account:
    def __init__(self, shares: Shares) -> None:
        self.credit = ROUND_FUEL
        self.crowded_out = False
        """It had credit, but the round was spent. Its share is then kept from the others."""
        self._shares = shares
        self._admitted_below = _NEW_BELOW
        """It may start a call while the round has spent less."""
        self._paid_in = -1
        self._queue: dict[Hashable, int] = {}
        """The script's kinds of call that were put off, oldest first, and in which round last."""

    def start_afresh(self) -> None:
        self.credit, self._admitted_below = ROUND_FUEL, _NEW_BELOW

    def need(self) -> int:
        return ROUND_FUEL if self.crowded_out else ROUND_FUEL - self.credit

    def has_turn(self, kind: Hashable) -> bool:
        """Its events and its steps take turns, so that a flood of one cannot starve the other."""
        if self._queue:
            recent = self._shares.round - 1
            self._queue = {each: last for each, last in self._queue.items() if last >= recent}
            if next(iter(self._queue), kind) != kind or not self.may_call():
                return False
            self._queue.pop(kind, None)
        return True

    def put_off(self, kind: Hashable) -> None:
        self._queue[kind] = self._shares.round

    def may_call(self) -> bool:
        if self.credit <= 0:
            return False
        if self._shares.spent < self._admitted_below:
            return True
        self.crowded_out, self._shares._active[self] = True, None
        return False

    def pay(self, fuel: int) -> None:
        shares = self._shares
        self.credit -= fuel
        shares.spent += fuel
        self._admitted_below = _LIGHT_BELOW if fuel < LIGHT_FUEL else ROUND_FUEL
        if self._paid_in != shares.round:
            self._paid_in, shares._active[self] = shares.round, None
