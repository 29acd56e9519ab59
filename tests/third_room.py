"""Rooms as Third Room makes them."""

from worldroom.matrix import media, rooms
from worldroom.matrix.session import v3

P = "org.matrix.msc3815"


def power_levels(creator):
    admin = ("power_levels", "history_visibility", "tombstone", "encryption")
    events = {f"m.room.{name}": 100 for name in admin}
    events |= dict.fromkeys(("m.room.name", "m.room.encrypted", "m.sticker", f"{P}.world"), 50)
    events |= dict.fromkeys(("org.matrix.msc3401.call", "org.matrix.msc3401.call.member"), 0)
    events |= {"m.room.message": 0, f"{P}.member.world": 0}
    levels = {"invite": 100, "kick": 100, "ban": 100, "redact": 50, "state_default": 50}
    return levels | {
        "events_default": 0,
        "users_default": 0,
        "events": events,
        "users": {creator: 100},
    }


async def upload(client, data):
    return await media.upload(client._session, data, "file.glb", lambda *_: None)


async def make_world(client, scene, alias=None, **more):
    """`more` holds further keys of the world event."""
    world = {"scene_url": await upload(client, scene), "scene_preview_url": "mxc://a/b"} | more
    plan = {
        "name": "Old world",
        "room_version": "10",
        "preset": "public_chat",
        "creation_content": {"type": f"{P}.world"},
        "power_level_content_override": power_levels(client.user_id),
        "initial_state": [{"type": f"{P}.world", "state_key": "", "content": world}],
    } | ({"room_alias_name": alias} if alias else {})
    return (await client._session.request("POST", v3("createRoom"), plan))["room_id"]


async def make_profile(client, avatar_url, preset="private_chat"):
    plan = {"preset": preset, "creation_content": {"type": f"{P}.profile"}}
    room_id = (await client._session.request("POST", v3("createRoom"), plan))["room_id"]
    content = {"avatar_url": avatar_url, "avatar_preview_url": "mxc://a/b"}
    await rooms.write_event(client._session, room_id, f"{P}.world.profile", "", content)
    return room_id
