import os
from pathlib import Path

import pytest

import worldroom
from federation import two_servers
from waiting import near, next_event, until
from worldroom.matrix import rooms


@pytest.fixture
def servers(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    module = {"module": "held_claims.HeldClaims", "config": {"folder": str(tmp_path)}}
    with two_servers(tmp_path, modules=[module]) as both:
        yield both


async def test_someone_on_another_server_joins_by_id_with_via_across_the_hosts_claim(
    servers, user, enter, floor, tmp_path
):
    ada, bob = [await user(*pair) for pair in zip(("ada", "bob"), servers, strict=True)]
    room_id = await ada.create_world("Far away", scene=floor, public=True)
    assert ":" not in room_id
    with pytest.raises(worldroom.Refused, match="via="):
        async with bob.join(room_id):
            pass
    link = f"https://matrix.to/#/{room_id}?via={ada.user_id.split(':', 1)[1]}"
    (tmp_path / "hold").touch()
    here = await enter(ada, room_id)
    await until((tmp_path / "held").exists)
    await rooms.join_world(bob._session, link)
    (tmp_path / "hold").unlink()
    async with bob.join(link, can_host=False) as there:
        assert here.host == there.host == ada.user_id
        await there.me.walk_to((2, 0, 1))  # on a scene fetched across servers
        await until(lambda: near(here.people[there.me.visit].position, (2, 0, 1), 0.06))
        events = there.events()
        await here.say("hello")
        assert await next_event(events, worldroom.Chat) == worldroom.Chat(ada.user_id, "hello")
