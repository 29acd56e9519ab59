"""`scene`, `avatar` and `bridge`. They write room state, so none needs a world that works."""

import shlex

from worldroom.client.assets import check_scene
from worldroom.hosting.chat import files
from worldroom.hosting.chat.answers import Answer
from worldroom.hosting.chat.call import Call, power_to_be_trusted
from worldroom.hosting.chat.telling import way_in
from worldroom.matrix import adoption, bridging, rooms
from worldroom.matrix.posts import object_at
from worldroom.matrix.state import CALL, CLAIM, CONFIG, GIVEN_AVATAR, WORLD, WORLD_MEMBER
from worldroom.replication.room import TRUSTED_POWER
from worldroom.worlds import gltf
from worldroom.worlds.errors import Refused

_COMMAND = "dev.worldroom.command"
"""In the scene's event: the command that chose it. Other writers keep the key as they find it."""


async def scene(call: Call) -> Answer:
    post, power = call.request.post, call.state.power_to_write(WORLD)
    call.require(power, "Changing the scene")
    call.require_of_bot(power)
    said = "That file is the scene now."
    if not _has_chosen_scene(call):
        taken = await files.take(call, check_scene)
        await _ready_room(call)
        # The file took a while, and someone may have been demoted or quicker meanwhile.
        call.require(call.state.power_to_write(WORLD), "Changing the scene")
        if not _has_chosen_scene(call):
            mark = {"event_id": post.event_id, "at": post.at_ms, "scene_url": taken.url}
            await call.write(
                WORLD, "", adoption.with_scene(call.state, taken.url) | {_COMMAND: mark}
            )
        said = f"{taken.name} is the scene now.{taken.notice}"
    return Answer("\n".join([said, way_in(call), *_shortfalls(call)]))


async def avatar(call: Call) -> Answer:
    sender, post = call.request.sender, call.request.post
    call.require_world()
    power = call.state.power_to_write(call.state.type_for(WORLD_MEMBER))
    call.require(power, "Choosing an avatar", f"Ask a room admin to run: {_adopt(call)}")
    call.require_of_bot(max(TRUSTED_POWER, call.state.power_to_write(GIVEN_AVATAR)))
    if call.state.content(GIVEN_AVATAR, sender[1:]).get("command") == post.event_id:
        return Answer("That file is your avatar in this world now.")
    own = call.state.own_event(WORLD_MEMBER, sender)
    if own and own.origin_server_ts > post.at_ms:
        raise Refused("You have chosen another avatar since. To change it, send this again.")
    taken = await files.take(call, gltf.check_avatar)
    content = {"version": 1, "avatar_url": taken.url, "command": post.event_id}
    await call.write(GIVEN_AVATAR, sender[1:], content)
    return Answer(f"{taken.name} is your avatar in this world now.{taken.notice}")


async def bridge(call: Call) -> Answer:
    call.require_world()
    state, switch = call.state, call.request.words.strip(" .!").casefold()
    if switch not in ("on", "off"):
        now = "on" if state.is_bridged else "off"
        return Answer(f"The bridge is {now}. A moderator can say: !world bridge on, or off")
    call.require(needed := bridging.power_to_switch(state), "Switching the bridge")
    call.require_of_bot(needed)
    on, config = switch == "on", state.events.get((CONFIG, ""))
    is_overtaken = config is not None and config.sender != call.bot
    if config and is_overtaken and config.origin_server_ts > call.request.post.at_ms:
        raise Refused("The world's settings have changed since. Send this again.")
    power = min(state.power(call.request.sender), state.power(call.bot))
    events = await bridging.switching(call.account.session, state, on, power)
    said = bridging.outcome(state, on, events)
    for event in events:
        if event[0] == CALL:  # no watch keeps these, so there is no echo to wait for
            await rooms.write_event(call.account.session, state.room_id, *event)
        else:
            await call.write(*event)
    return Answer(said)


def _has_chosen_scene(call: Call) -> bool:
    """Whether this command has. Raises if a later choice stands."""
    post, event = call.request.post, call.state.events.get((WORLD, ""))
    if event is None:
        return False
    chosen_at, mark = event.origin_server_ts, object_at(event.content, _COMMAND)
    if mark.get("scene_url") == call.state.scene_url and type(mark.get("at")) is int:
        if mark.get("event_id") == post.event_id:
            return True
        chosen_at = min(chosen_at, mark["at"])
    if chosen_at > post.at_ms:
        raise Refused("Another scene has been chosen since. To replace it, send this again.")
    return False


async def _ready_room(call: Call) -> None:
    """As far as both the sender and the bot may."""
    levels = adoption.levels_for_a_world(call.state)
    if levels and call.both_have(adoption.power_to_open(call.state)):
        await call.write(adoption.POWER_LEVELS, "", levels)
    config = adoption.config_with(call.state, [call.bot])
    if config and call.both_have(call.state.power_to_write(CONFIG)):
        await call.write(CONFIG, "", config)


def _shortfalls(call: Call) -> list[str]:
    state, lacking = call.state, []
    if call.bot not in state.to_room().rules.hosts:
        lacking.append("list myself as its host")
    if state.power(call.bot) < power_to_be_trusted(state):
        lacking.append("save it")
    levels = object_at(state.content(adoption.POWER_LEVELS), "events")
    personal = map(state.type_for, (WORLD_MEMBER, CLAIM))
    if any(kind not in levels and state.power_to_write(kind) > 0 for kind in personal):
        lacking.append("let ordinary members choose avatars, or host while I am away")
    if not lacking:
        return []
    return [f"I lack the power to {'; to '.join(lacking)}. A room admin can run: {_adopt(call)}"]


def _adopt(call: Call) -> str:
    return shlex.join(["worldroom", "adopt", call.state.room_id, "--host", call.bot])
