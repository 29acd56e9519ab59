"""What the bot says without changing anything, and without waking the world."""

import asyncio
import contextlib
import secrets
from urllib.parse import quote

from worldroom.client.guest_links import is_local
from worldroom.client.watch import Update
from worldroom.hosting.chat.answers import Answer
from worldroom.hosting.chat.call import Call, power_to_be_trusted
from worldroom.hosting.chat.language import called
from worldroom.matrix.references import shareable
from worldroom.matrix.state import WORLD, RoomState
from worldroom.replication.messages import Address, new_visit
from worldroom.replication.signals import ALL_DEVICES, Probe, Status, push_signal

MAX_LISTED = 40
STATUS_WAIT_S = 2.0
_HELP = """\
!world who: who is inside
!world link: the link to walk in by
!world scene: a posted .glb becomes the scene
!world object [NAME]: it becomes an object of yours
!world avatar: it becomes your avatar here
!world objects [PERSON]: list objects
!world clear [NAME | PERSON | all]: remove objects, by default all of yours
!world undo PERSON [30m]: undo their changes, by default of 10 minutes
!world bridge on|off: let this room's group call into the world
!world export: post the whole world as one file
Give the command as the file's caption, as a reply to it, or after posting it."""


async def help_(call: Call) -> Answer:
    return Answer("\n".join(filter(None, (_HELP, needs(call.state, call.bot)))))


async def hint(call: Call) -> Answer:
    state, sender = call.state, call.request.sender
    uses = ["!world object to put it in the world", "!world avatar to wear it"] * state.is_world
    if state.power(sender) >= state.power_to_write(WORLD):
        uses.append(
            f"!world scene to make it the {'scene' if uses else 'scene of a 3D world here'}"
        )
    return Answer(f"That is a 3D model. Say {', or '.join(uses)}." if uses else "")


async def link(call: Call) -> Answer:
    call.require_world()
    return Answer(way_in(call))


async def who(call: Call) -> Answer:
    call.require_world()
    room, stay = call.resident.watch.room(), call.resident.stay
    inside = stay.visit.peer.follower.replica.roster.values() if stay else await _ask_around(call)
    names = sorted(called(call.state, each) for each in set(inside) if room.admits(each))
    if not names:
        return Answer("Nobody is in the world.")
    return Answer(listing(f"In the world: {len(names)}", names[:MAX_LISTED], len(names)))


def way_in(call: Call) -> str:
    room = quote(shareable(call.state.room_id, call.bot), safe="")
    local = "\nIt works only on my machine, until my operator sets a public URL."
    return f"Walk in: {call.public_url}/#/world/{room}{local * is_local(call.public_url)}"


def listing(heading: str, lines: list[str], total: int) -> str:
    more = [f"and {total - len(lines):,} more"] if total > len(lines) else []
    return "\n".join([heading, *(f"- {line}" for line in lines), *more])


def needs(state: RoomState, bot: str) -> str:
    """What stands between this room and a world that the bot keeps. Empty if nothing does."""
    steps = []
    if state.power(bot) < (power := power_to_be_trusted(state)):
        steps.append(f"give me ({bot}) power {power}, so that I can save it")
    if not state.is_world:
        steps.append("post a .glb file, and say: !world scene")
    return f"To have me keep a 3D world here, {'. Then '.join(steps)}" if steps else ""


async def _ask_around(call: Call) -> list[str]:
    """While this bot sleeps, another may host."""
    watch, session = call.resident.watch, call.account.session
    others = set(watch.room().candidates()) - {call.bot}
    me = Address(call.bot, session.device_id, new_visit(call.bot, secrets.token_hex(4)))
    people: list[str] = []
    silent, done = set(others), asyncio.Event()

    def hear(update: Update) -> None:
        for incoming in update.signals_for(me.visit):
            if isinstance(incoming.signal, Status) and incoming.raw.sender in others:
                people.extend(incoming.signal.people)
                silent.discard(incoming.raw.sender)
                if people or not silent:
                    done.set()

    if others:
        with watch.listening(hear), contextlib.suppress(TimeoutError):
            probe = push_signal(watch.state.room_id, me, None, Probe(idle=True))
            devices = dict.fromkeys(others, ALL_DEVICES)
            await call.account.mail.signal(watch.state, devices, Probe.event_type, probe)
            await asyncio.wait_for(done.wait(), STATUS_WAIT_S)
    return people
