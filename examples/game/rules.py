"""The rules of Gem Rush. All state is in the cards, so a new host goes on with the same round.

worldroom create "Gem Rush" --cards examples/game/arena.toml --alias gems --public
worldroom host '#gems:example.org' --behaviors examples/game/rules.py
"""

import math
from typing import Any

from worldroom import ActiveCard, Behavior, CardEvent

HEARTS = 3
SAFE_S = 2
"""After a hit."""
BREAK_S = 6
ON_BOARD = 5


class Pickup(Behavior):
    """A trigger that `gives` gems or hearts, and is then gone for `backAfter` seconds."""

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "timer":
            card["hidden"] = False
        elif event.type == "enter" and event.visit and not card.get("hidden"):
            self.world.send(card["parent"], "met", {"visit": event.visit, **card["gives"]})
            card["hidden"] = True
            self.world.after(card["backAfter"], "back")


class Hazard(Behavior):
    """A trigger, or a card whose parts are, that costs a heart."""

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "enter" and event.visit:
            self.world.send(card["parent"], "met", {"visit": event.visit, "hearts": -1})


class Game(Behavior):
    """Keeps the `players` by user ID, and the seconds `left`, which are below 1 in the break."""

    def setup(self, card: ActiveCard) -> None:
        card.setdefault("players", {})
        card.setdefault("left", card["seconds"])
        self.world.every(1, "second")

    def on(self, card: ActiveCard, event: CardEvent) -> None:
        if event.type == "timer":
            self.count_down(card)
        elif event.type == "arrive":
            self.world.every(1, "second")
        # Anyone's card can send a message, so only those of the arena's owner count.
        elif event.type == "message" and event.user_id == card.owner:
            self.world.every(1, "second")
            if card["left"] > 0 and event.data["visit"] in self.world.people():
                self.meet(card, **event.data)

    def count_down(self, card: ActiveCard) -> None:
        if card["players"]:
            card["left"] -= 1
        elif not self.world.people():
            self.world.cancel("second")  # an empty world has nothing to save
        if card["left"] == 0:
            self.world.say(verdict(card))
        elif card["left"] <= -BREAK_S:
            card.update(players={}, left=card["seconds"])
            self.world.say("A new round. Go!")
        for visit, person in self.world.people().items():
            if person.position and math.dist(person.position, card.position) < card["radius"]:
                self.player(card, visit)
        self.show(card)

    def meet(self, card: ActiveCard, visit: str, gems: int = 0, hearts: int = 0) -> None:
        player = self.player(card, visit)
        if hearts < 0:
            if self.world.time < player["safeUntil"]:
                return
            player["safeUntil"] = self.world.time + SAFE_S
        player["gems"] += gems
        player["hearts"] = min(player["hearts"] + hearts, HEARTS)
        if player["hearts"] <= 0:
            player.update(hearts=HEARTS, gems=player["gems"] // 2)
            self.world.say(f"{player['name']} is knocked out, and loses half their gems.")
            x, y, z = card.position
            self.world.place(visit, (x, y + 0.1, z + card["radius"]))
        else:
            self.world.say(f"{'Ouch! ' * (hearts < 0)}{standing(player)}", visit)
        self.show(card)

    def player(self, card: ActiveCard, visit: str) -> dict[str, Any]:
        person = self.world.people()[visit]
        new = {"name": person.name[:16], "gems": 0, "hearts": HEARTS, "safeUntil": 0}
        player: dict[str, Any] = card["players"].setdefault(person.user_id, new)
        return player

    def show(self, card: ActiveCard) -> None:
        head = f"{card['left']} s left" if card["left"] > 0 else verdict(card)
        rows = [f"{each['name']}  {standing(each)}" for each in ranking(card)[:ON_BOARD]]
        rows = rows or ["Step in to play"]
        for board in self.world.cards(name="board", under=card.id):
            self.world.edit(board.id, {"text": "\n".join([head, *rows])})


def ranking(card: ActiveCard) -> list[dict[str, Any]]:
    return sorted(card["players"].values(), key=lambda player: -player["gems"])


def verdict(card: ActiveCard) -> str:
    players = ranking(card)
    best = [each["name"] for each in players if each["gems"] == players[0]["gems"]]
    return f"{best[0]} wins!" if len(best) == 1 else "Nobody wins."


def standing(player: dict[str, Any]) -> str:
    return f"◆ {player['gems']}  {'♥' * player['hearts']:♡<{HEARTS}}"
