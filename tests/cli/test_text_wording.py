import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom import Chat, HostChanged
from worldroom.cli.text import news, wording
from worldroom.cli.text.surroundings import Sight, best_matches
from worldroom.worlds import space


@pytest.mark.parametrize(
    ("point", "words"),
    [
        ((0, 0, -4), "4 metres ahead"),
        ((1, 0, 0), "1 metre to your right"),
        ((-1.4, 1, 0), "1.5 metres to your left"),
        ((0, 0, 0.5), "half a metre behind you"),
        ((5, 0, -8.7), "10 metres at 1 o'clock"),
        ((-8.7, -3, 5), "10 metres at 8 o'clock, 3 metres down"),
        ((-0.1, 0, -20), "20 metres ahead"),
        ((0, 6.2, 0), "6 metres up"),
        ((0.1, 1, 0.1), "right here"),
    ],
)
def test_a_place_in_words(point, words):
    assert wording.whereabouts((0, 0, 0), 0, point) == words


@given(st.floats(-20, 20), st.integers(0, 11))
def test_words_are_relative_to_ones_place_and_facing(yaw, hour):
    angle = hour * math.tau / 12
    local, feet = (7 * math.sin(angle), 0, -7 * math.cos(angle)), (3, 9, -40)
    point = space.add(feet, space.rotated(local, space.from_yaw(yaw)))
    assert wording.whereabouts(feet, yaw, point) == wording.whereabouts((0, 0, 0), 0, local)


def test_turning_left_from_north_faces_west():
    faced = [wording.compass(math.radians(degrees)) for degrees in (0, 90, -45, 180, -350)]
    assert faced == ["north", "west", "north-east", "south", "north"]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("ann", ["Ann"]),
        ("an", ["Ann", "Anna Lee"]),
        ("LEE", ["Anna Lee"]),
        ("oann", ["Joanne"]),
        ("zoe", ["Zoë"]),
        ("@3:x", ["Zoë"]),
        ("7", []),
        ("\u200b", []),
    ],
)
def test_a_name_is_found_as_it_sounds(typed, found):
    names = ["Ann", "Anna Lee", "Joanne", "Zoë", "box 7"]
    sights = [Sight("person", "", name, None, user_id=f"@{n}:x") for n, name in enumerate(names)]
    assert [sight.name for sight in best_matches(typed, sights)] == found


@pytest.fixture
def told():
    return news.News("me", {"me"}, lambda user_ids: {each: each for each in user_ids}, 1.0)


def test_a_crowd_is_one_line_and_someone_blocked_did_not_leave(told):
    crowd = {"me", *(f"p{number:02}" for number in range(50))}
    assert told.due(crowd, set(), 1) == ["Arrived: p00, p01, p02 and 47 others."]
    assert told.due(crowd - {"p01"}, set(), 2) == []
    assert told.due(crowd - {"p01", "p02"}, {"p02"}, 1 + news.CROWD_EVERY_S) == ["Left: p01."]


def test_a_flood_of_chat_is_counted_and_kept(told):
    lines = [line for n in range(100) for line in told.hear(Chat("bob", f"{n} " + "x" * 999), 1)]
    assert len(lines) == news.CHAT_BURST and max(map(len, lines)) < 450
    assert told.due({"me"}, set(), 1) == ["95 more messages. Type chat to hear the latest."]
    assert told.history(1, frozenset()) == ["From bob: 99 " + "x" * 999]
    assert told.history(1, frozenset({"bob"})) == []


def test_only_a_long_wait_for_a_host_is_announced(told):
    told.hear(HostChanged(None), 1)
    assert told.due({"me"}, set(), 2) == []
    told.hear(HostChanged("bot"), 2)
    told.hear(HostChanged(None), 10)
    assert told.due({"me"}, set(), 20) == ["The world has lost its host. Waiting."]
    told.hear(HostChanged("bot"), 21)
    assert told.due({"me"}, set(), 21) == ["The world is live again."]
