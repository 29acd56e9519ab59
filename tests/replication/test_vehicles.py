"""Sitting on cards, and the built-in seat and car, in simulated time."""

import math

import numpy as np
import pytest
from meanings import Stage

from waiting import near
from worldroom import Behavior, BehaviorFailed, CardChanged, CardSaid, Refused
from worldroom.replication import messages, poses
from worldroom.testing import Simulator
from worldroom.worlds import space


class Trap(Behavior):
    def on(self, card, event):
        if event.type in ("use", "timer"):
            card["catch"] = event.visit or card["catch"]
            self.world.seat(card["catch"])
        elif event.type == "stand":
            self.world.after(0.5, "again")
        elif event.type == "steer":
            card["steered"] = [*card.get("steered", []), event.data["forward"]]
        elif event.type == "chat":
            self.world.place(card["catch"], (9, 0, 9))


class Yard:
    """A bot that hosts, a member, and a card ahead of her."""

    def __init__(self, spec, *others, **network):
        self.sim = Simulator(behaviors=[Trap], **network)
        self.bot = self.sim.join("bot", listed=True)
        self.ada = self.join("ada")
        for other in others:
            self.ada.spawn({"body": "static"} | other)
        self.card = self.ada.spawn({"translation": [0, 0, -4]} | spec)
        self.sim.run(0.5)

    def join(self, name, can_host=False, **how):
        peer = self.sim.join(name, can_host=can_host, **how)
        while not peer.host:
            self.sim.run(0.5)
        return peer

    def sit(self, peer=None):
        (peer or self.ada).use(self.card)
        self.sim.run(0.5)

    def drive(self, forward, right, seconds):
        body(self.ada).ride.steer(forward, right)
        self.sim.run(seconds)
        assert not self.sim.faults
        return self.ada.cards[self.card]

    def stand(self, peer=None):
        body(peer or self.ada).walker.get_up()
        self.sim.run(0.5)

    @property
    def spec(self):
        return self.ada.spec(self.card)

    @property
    def rotation(self):
        return poses.rotation_of(self.ada._core.follower.replica.cards[self.card].pose)


def body(peer):
    return peer._core.follower.avatar


def seen(watcher, peer):
    return watcher._core.follower.replica.people[peer._core.me.visit]


def driving(*others, **spec):
    yard = Yard({"prefab": "car"} | spec, *others)
    yard.sit()
    return yard


def test_a_seat_takes_one_person_who_looks_around_and_gets_up_in_front_of_it():
    yard = Yard({"prefab": "seat", "rotation": [0, math.pi / 2, 0]})
    ada, bot = yard.ada, yard.bot
    yard.sit()
    yard.sit(bot)
    assert yard.spec["prompt"] == "Sit"
    assert CardSaid(yard.card, "seat", "Someone is sitting here.", "@ada:sim") in bot.events
    assert (body(ada).stance, seen(bot, ada).stance, body(bot).stance) == ("sit", "sit", "stand")
    assert near(ada.position, (0.04, 0.46, -4), 0.01)
    assert near(bot.people["@ada:sim"], ada.position, 0.01)
    body(ada).looking_at = (-3, 3, -6)
    yard.sim.run(0.5)
    rotations = (poses.rotation_of(pose) for pose in (seen(bot, ada).pose, body(ada).pose))
    assert math.dist(*rotations) < 0.01
    assert math.dist(poses.rotation_of(seen(bot, ada).pose), space.from_yaw(math.pi / 2)) > 0.2
    yard.stand()
    assert near(ada.position, (-0.66, 0, -4), 0.02) and seen(bot, ada).stance == "stand"
    yard.sit(bot)
    assert body(bot).stance == "sit"


def test_a_sitter_does_not_get_up_through_a_wall_and_with_no_room_goes_back():
    wall = {"translation": [0, 1.5, -4.3], "scale": [9, 3, 0.02]}
    yard = Yard({"behaviorModules": ["Seat"], "shape": "box", "scale": 0.4}, wall)
    yard.sit()
    assert near(yard.ada.position, (0, 0.2, -4), 0.01)
    yard.stand()
    stood = yard.ada.position
    assert stood[2] > -4 and near(stood, (0, 0, -4), 0.8)
    yard.sit()
    yard.ada.edit(yard.card, translation=[0, 30, 0])
    yard.sim.run(0.5)
    assert near(yard.ada.position, (0, 30.2, 0), 0.01)
    yard.stand()
    assert near(yard.ada.position, stood, 0.02)


@pytest.mark.parametrize("how", ["delete", "rebuild", "scene", "place", "walk"])
def test_a_ride_ends_with(how):
    yard = Yard({"behaviorModules": ["Trap" if how == "place" else "Seat"]})
    ada = yard.ada
    yard.sit()
    assert body(ada).stance == "sit"
    {
        "delete": lambda: ada.delete(yard.card),
        "rebuild": lambda: ada.rebuild(yard.card, {"translation": [0, 0, -4]}),
        "scene": lambda: yard.sim.set_scene(Stage().glb()),
        "place": lambda: ada.say("away"),
        "walk": lambda: ada.walk_to((2, 0, -4)),
    }[how]()
    yard.sim.run(0.4 if how == "place" else 2)
    assert (body(ada).stance, seen(yard.bot, ada).stance) == ("stand", "stand")
    place = {"scene": (0, 0, 0), "place": (9, 0, 9), "walk": (2, 0, -4)}.get(how, (0, 0, -4.7))
    assert near(ada.position, place, 0.1) and near(yard.bot.people["@ada:sim"], place, 0.1)


def test_a_card_cannot_keep_someone_seated_or_be_flooded_with_steering():
    yard = Yard({"behaviorModules": ["Trap"]})
    ada = yard.ada
    with pytest.raises(Refused, match="do not sit"):
        body(ada).ride.steer(1, 0)
    yard.sit()
    with pytest.raises(Refused, match="from -1 to 1"):
        body(ada).ride.steer(math.nan, 0)
    for n in range(1, 101):
        ada._core.links.send(ada._core.follower.link, messages.Steer(n / 100), yard.sim.now)
    yard.sim.run(1)
    assert len(yard.spec["steered"]) <= 2 and yard.spec["steered"][-1] == 1
    yard.stand()
    yard.sim.run(3)
    assert body(ada).stance == "stand"
    yard.sit()
    assert body(ada).stance == "sit"


def test_nobody_carries_the_seat_that_they_sit_on():
    yard = Yard({"behaviorModules": ["Seat"], "body": "dynamic", "translation": [0, 0.5, -2]})
    yard.sit()
    yard.ada.grab(yard.card)
    yard.sim.run(0.5)
    link, welcome = yard.ada._core.follower.link, yard.ada._core.follower.welcome
    entity = yard.ada._core.follower.replica.cards[yard.card].entity
    records = poses.push_records(np.array([entity]), np.array([body(yard.ada).pose]))
    frame = poses.push_frame(welcome.epoch, 10**6, records, yard.ada._core.follower.warp)
    yard.ada._core.links.send_bytes(link, "control", frame, yard.sim.now)
    yard.sim.run(0.5)
    assert body(yard.ada).stance == "stand"


def test_a_car_drives_turns_brakes_reverses_and_coasts_to_a_halt_when_left():
    yard = driving(topSpeed=15)
    ada, bot = yard.ada, yard.bot
    yard.sit(bot)
    body(bot).ride.steer(-1, 1)
    x, y, z = yard.drive(1, 0, 3.2)
    assert (x, y, yard.spec["drive"]["speed"]) == (0, 0, 15) and z < -25
    assert near(ada.position, (-0.38, 0.56, z + 0.3), 0.8)
    assert near(ada.people["@bot:sim"], (0.38, 0.56, z + 0.3), 0.8)
    stopped = yard.drive(-1, 0, 1.2)
    assert z - 10 < stopped[2] < z - 5
    assert yard.drive(-1, 0, 1.5)[2] > stopped[2] + 3
    assert yard.drive(1, 1, 2)[0] > 1 and space.yaw_of(yard.rotation) < -0.5
    yard.stand()
    got_out = ada.position
    assert got_out[1] == pytest.approx(0, abs=0.01)
    yard.sim.run(4)
    assert "drive" not in yard.spec and near(ada.position, got_out, 0.01)
    assert near(yard.spec["translation"], ada.cards[yard.card], 0.01)
    saved = bot._core.store.ledger.get(yard.card)
    assert saved.spec == yard.spec
    ada.events.clear()
    ada.walk_to(space.add(got_out, (-3, 0, 0)))
    yard.sim.run(3)
    assert near(bot.people["@ada:sim"], space.add(got_out, (-3, 0, 0)), 0.1)
    assert CardChanged(yard.card) not in ada.events
    assert bot._core.store.ledger.get(yard.card) is saved
    yard.sit(bot)
    assert yard.spec["sitters"] == [bot._core.me.visit, None]


def test_both_get_out_on_their_own_sides_and_a_third_is_turned_away():
    yard = driving()
    cy = yard.join("cy")
    yard.sit(yard.bot)
    yard.sit(cy)
    assert CardSaid(yard.card, "car", "This car is full.", "@ada:sim") in cy.events
    yard.stand()
    yard.stand(yard.bot)
    assert near(yard.ada.position, (-1.48, 0, -3.7), 0.02)
    assert near(yard.bot.position, (1.48, 0, -3.7), 0.02)
    assert "sitters" not in yard.spec


@pytest.mark.parametrize(
    "obstacle",
    [
        {"scale": [9, 3, 0.01]},
        {"scale": [0.12, 3, 0.12], "translation": [0.45, 1.5, -30.13]},
        {"scale": 1.5, "body": "dynamic", "mass": 900, "translation": [0, 0.75, -30.7]},
    ],
)
def test_at_full_speed_it_stops_at_what_it_cannot_shove_and_backs_away(obstacle):
    ball = {"body": "dynamic", "shape": "sphere", "translation": [0, 0.5, -26]}
    before_it = [] if "mass" in obstacle else [ball]
    yard = driving({"translation": [0, 1.5, -30]} | obstacle, *before_it, topSpeed=20)
    z = yard.drive(1, 0, 5)[2]
    assert -28.5 < z < -28.2 and yard.spec["drive"]["speed"] == 0
    assert yard.drive(-1, 0, 1)[2] > z + 1.5


def test_it_shoves_a_crate_climbs_a_ramp_and_jumps_off_its_end():
    ramp = {"translation": [0, 1.2, -24], "scale": [5, 0.2, 8.4], "rotation": [0.32, 0, 0]}
    yard = driving(ramp)
    crate = yard.ada.spawn({"body": "dynamic", "scale": 0.6, "translation": [0.8, 0.3, -8]})
    path = [(*yard.drive(1, 0, 0.1), yard.rotation[0]) for _ in range(50)]
    _, y, _, tilt = min(path, key=lambda place: abs(place[2] + 24))
    assert y == pytest.approx(1.3, abs=0.2) and tilt == pytest.approx(math.sin(0.16), abs=0.01)
    assert path[-1][2] < -38 and path[-1][1] == pytest.approx(0, abs=0.01)
    assert not near(yard.ada.cards[crate], (0.8, 0.3, -8), 1)


def test_it_comes_down_from_the_air_and_stops_at_the_edge_of_a_cliff():
    cliff = {"translation": [0, 3, -10], "scale": [8, 6, 20]}
    yard = driving(cliff, translation=[0, 7, -4])
    yard.sim.run(1)
    assert near(yard.ada.cards[yard.card], (0, 6, -4), 0.01) and "drive" not in yard.spec
    assert near(yard.drive(1, 0, 4), (0, 6, -18.9), 0.05)
    assert yard.drive(-1, 0, 1)[2] > -17.5


@pytest.mark.parametrize("end", [Simulator.crash, Simulator.leave])
def test_sitters_keep_their_places_through_a_change_of_host_and_drive_on(end):
    yard = driving()
    heir, ada = yard.join("heir", can_host=True, power=50), yard.ada
    yard.sit(heir)
    yard.drive(1, 1, 3)
    end(yard.sim, yard.bot)
    while ada.host != "@heir:sim":
        yard.sim.run(0.1)
        assert body(ada).stance == body(heir).stance == "sit"
    yard.sim.run(4)
    assert body(ada).stance == body(heir).stance == "sit"
    assert yard.spec["drive"]["speed"] == 10 and "behaviorTimers" not in yard.spec
    assert near(heir.people["@ada:sim"], heir.position, 1.5)


def test_a_car_halts_and_has_room_again_when_its_driver_leaves_the_world():
    yard = driving()
    yard.drive(1, 0, 1)
    yard.sim.leave(yard.ada)
    yard.sim.run(3)
    assert {"drive", "sitters"}.isdisjoint(yard.bot.spec(yard.card))
    assert -11 < yard.bot.cards[yard.card][2] < -7


def test_with_no_host_one_gets_up_at_once_and_is_not_seated_again():
    yard = Yard({"prefab": "seat"})
    yard.join("heir", can_host=True, power=50)
    yard.sit()
    yard.sim.run(2)
    yard.sim.crash(yard.bot)
    yard.stand()
    while yard.ada.host:
        yard.sim.run(0.1)
    yard.sim.run(0.1)
    assert body(yard.ada).stance == "stand"
    yard.sim.run(20)
    assert yard.ada.host and body(yard.ada).stance == "stand" and "sitters" not in yard.spec


def test_bad_settings_are_named_and_forged_state_seats_and_moves_nobody():
    yard = Yard({"prefab": "seat"})
    yard.sit(yard.bot)
    forged = {"sitters": [yard.bot._core.me.visit], "behaviorTimers": {"Seat": {"sitters": [0]}}}
    yard.ada.spawn({"prefab": "seat", "translation": [3, 0, 0]} | forged)
    car = yard.ada.spawn({"prefab": "car", "drive": {"forward": 1, "speed": "x"}, "sitters": 7})
    wrong = {"sitAt": "top"}, {"topSpeed": 99}, {"body": "dynamic"}, {"scale": 9}
    for settings in wrong:
        yard.ada.spawn({"prefab": "seat" if "sitAt" in settings else "car"} | settings)
    yard.sim.run(1)
    faults = [event.message for event in yard.ada.events if isinstance(event, BehaviorFailed)]
    assert len(faults) == 4 and all(any(key in fault for fault in faults) for (key,) in wrong)
    assert near(yard.bot.position, (0, 0.46, -3.96), 0.01)
    assert yard.ada.cards[car][::2] == (0, 0)
