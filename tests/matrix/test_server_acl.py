"""Server ACLs, and the room that is worked out from state piece by piece."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from synapse.synapse_rust.acl import ServerAclEvaluator

from worldroom.matrix.guest_state import GUEST_LINK
from worldroom.matrix.server_acl import SERVER_ACL, ServerAcl
from worldroom.matrix.state import CLAIM, CONFIG, RoomState, StateEvent, read_state_events

ALL = {"allow": ["*"]}


@pytest.mark.parametrize(
    ("content", "server", "allowed"),
    [
        ({}, "a.org", False),
        ({"allow": "*"}, "a.org", False),
        ({"allow": [7, None, "é", "a b", "A.org"], "deny": "a.org"}, "a.ORG:8448", True),
        ({"allow": ["a.org:8448"]}, "a.org:8448", False),
        (ALL | {"deny": ["a.org"]}, "a.org:8448", False),
        (ALL | {"deny": ["*.a.org", "a.or", "aXorg", "[a].org"]}, "a.org", True),
        (ALL | {"deny": ["*.a.org"]}, "x.y.a.org", False),
        (ALL | {"allow_ip_literals": False}, "192.0.2.1:8448", False),
        (ALL | {"allow_ip_literals": False}, "[2001:db8::1]", False),
        (ALL | {"allow_ip_literals": False}, "192.0.2.1.org", True),
        (ALL | {"allow_ip_literals": 0}, "192.0.2.1", True),
        (ALL | {"deny": ["[2001:db8::1]"]}, "[2001:db8::1]:8448", False),
        (ALL | {"deny": ["*a" * 30_000 + "b", "*a" * 100 + "b"]}, "a" * 250, True),
    ],
)
def test_the_rules_of_the_specification(content, server, allowed):
    assert ServerAcl(content).allows(f"@ada:{server}") is allowed


GLOBS = st.lists(st.text("aB.*?", max_size=5), max_size=4)


@given(GLOBS, GLOBS, st.lists(st.text("Ab.", min_size=1, max_size=5), max_size=10))
def test_patterns_mean_what_they_mean_to_synapse(allow, deny, servers):
    ours, theirs = ServerAcl({"allow": allow, "deny": deny}), ServerAclEvaluator(True, allow, deny)
    for server in servers:
        assert ours.allows(f"@ada:{server}") == theirs.server_matches_acl_event(server)


def member(user_id, membership="join", **more):
    return StateEvent("m.room.member", user_id, user_id, {"membership": membership} | more)


def test_a_denied_server_has_no_members_hosts_claims_or_guests():
    link = {"bot": "@bot:good", "expires": 2**45, "build": False, "revoked": False}
    guest = f"guest:{'0' * 8}:{'0' * 16}:Gil"
    state = RoomState(
        "!r",
        [
            *map(member, ("@bot:good", "@mod:bad", "@bot:bad")),
            StateEvent("m.room.power_levels", "", "@bot:good", {"users_default": 50}),
            StateEvent(CONFIG, "", "@bot:good", {"hosts": ["@bot:bad", "@bot:good"]}),
            StateEvent(CLAIM, "@mod:bad", "@mod:bad", {"visit": "0" * 16}),
            StateEvent(GUEST_LINK, "0" * 8, "@mod:bad", link),
        ],
    )
    before = state.to_room()
    assert len(before.candidates()) == 3 and before.admits(guest)

    def set_acl(content, key=""):
        event = {"type": SERVER_ACL, "state_key": key, "sender": "@bot:good", "content": content}
        state.apply(read_state_events([event]))
        return state.to_room()

    assert set_acl({}, key="other") == before
    room = set_acl(ALL | {"deny": ["bad"]})
    assert room.candidates() == list(room.members) == ["@bot:good"] and not room.admits(guest)
    assert not (state.is_joined("@mod:bad") or room.can_be_found("@bot:bad"))
    assert set_acl(ALL) == before


USERS = st.sampled_from(["@a:x", "@b:x", "@c:y"])
EVENTS = st.one_of(
    st.builds(member, USERS, st.sampled_from(["join", "ban"]), displayname=st.text(max_size=1)),
    st.builds(
        lambda user, content, at: StateEvent(CLAIM, user, user, content, at),
        *(USERS, st.sampled_from([{}, {"visit": "v"}]), st.integers(0, 3)),
    ),
    USERS.map(lambda user: StateEvent("m.room.power_levels", "", user, {"users": {user: 50}})),
    st.sampled_from("xyz").map(lambda s: StateEvent(SERVER_ACL, "", "@a:x", ALL | {"deny": [s]})),
)


@given(st.lists(st.lists(EVENTS, max_size=3), max_size=8))
def test_a_room_that_was_kept_up_to_date_is_as_one_read_afresh(batches):
    state = RoomState("!r", [])
    for batch in batches:
        state.apply(batch)
        assert state.to_room() == RoomState("!r", state.events.values()).to_room()


def test_a_new_name_or_claim_makes_nobody_elses_power_be_worked_out(monkeypatch):
    state, asked = RoomState("!r", [member(f"@m{n}:x") for n in range(100)]), []
    state.to_room()
    monkeypatch.setattr(state, "power", lambda user_id: asked.append(user_id) or 0)
    state.apply([member("@m1:x", displayname="M"), StateEvent(CLAIM, "@m1:x", "@m1:x", ALL)])
    assert state.to_room().name("@m1:x") == "M" and asked == ["@m1:x"]
