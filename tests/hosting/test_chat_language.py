import pytest

from worldroom.hosting.chat import language
from worldroom.matrix.state import RoomState, StateEvent
from worldroom.matrix.sync import read_plain_chat
from worldroom.worlds.errors import Refused

BOT = "@bot:x"
NAMES = {BOT: "Keeper!", "@ada:x": "Ada L", "@bob:x": "Twin", "@bob:y": "twin"}
STATE = RoomState(
    "!r",
    [
        StateEvent("m.room.member", user, user, {"membership": "join", "displayname": name})
        for user, name in NAMES.items()
    ],
)
REPLY = {"m.relates_to": {"m.in_reply_to": {"event_id": "$file"}}}


def read(body, **more):
    event = {"type": "m.room.message", "sender": "@ada:x", "event_id": "$e", "origin_server_ts": 1}
    line = read_plain_chat(event | {"content": {"msgtype": "m.text", "body": body} | more})
    return language.read_request(STATE, line, BOT)


@pytest.mark.parametrize(
    ("body", "more", "meant"),
    [
        ("!world", {}, ("help", "")),
        ("\ufeff ! WORLD\u00a0Object  Old  Oak \r\nand more", {}, ("object", "Old Oak")),
        ("`!world who`", {}, ("who", "")),
        ("!world link.", {}, ("link", "")),
        ("Keeper!: !world who", {}, ("who", "")),
        ("@bot:x !world who", {}, ("who", "")),
        ("> <@bob:x> !world clear\n> more\n\n!world scene", REPLY, ("scene", "")),
        ("a.glb", {"msgtype": "m.file", "url": "mxc://x/a"}, (language.HINT, "")),
        ("!world clear .glb", {"msgtype": "m.file", "url": "mxc://x/a"}, (language.HINT, "")),
        ("> <@bob:x> !world clear\n\nwhy?", REPLY, None),
        ("> !world clear", {}, None),
        ("try !world clear", {}, None),
        ("Eve (guest): !world clear", {}, None),
        ("!worldly", {}, None),
        ("!world clear", {"msgtype": "m.emote"}, None),
        ("!world clear", {"m.relates_to": {"rel_type": "m.replace"}}, None),
        ("!world who", {"m.relates_to": 3, "file": [], "formatted_body": {}}, ("who", "")),
    ],
)
def test_a_command_is_known_however_a_client_sends_it(body, more, meant):
    request = read(body, **more)
    assert (request and (request.verb, request.words)) == meant


def test_a_thread_is_no_reply_to_its_last_message():
    thread = REPLY["m.relates_to"] | {"rel_type": "m.thread", "event_id": "$root"}
    post = read("!world scene", **{"m.relates_to": thread | {"is_falling_back": True}}).post
    assert (post.thread, post.reply_to) == ("$root", "")


def test_a_person_is_named_by_id_pill_link_or_name():
    def person(words, **more):
        guests = ["guest:00000000:0000000000000000:Zoë"]
        return language.find_person(STATE, read("!world undo", **more), words, BOT, guests)

    for words in ("@ada:x", "@ADA:X", "ada  l", "@ada", "me", "[A](https://matrix.to/#/%40ada:x)"):
        assert person(words) == "@ada:x"
    link = '<a href="https://matrix.to/#/{}">Twin</a>'.format
    html = f"<mx-reply>{link('@ada:x')}</mx-reply>{link(BOT)} !world undo {link('%40bob%3Ay')}"
    assert person("Twin", formatted_body=html) == "@bob:y"
    assert person("zoe\u0308").startswith("guest:") and person("nobody") is None
    with pytest.raises(Refused, match="@bob:x, @bob:y"):
        person("Twin")


def test_a_time_follows_the_person():
    assert language.split_time("Agent 47", 10**9) == ("Agent 47", None)
    assert language.split_time("Ada L 2 Hours ago", 10**9) == ("Ada L", 10**9 - 7_200_000)
    assert language.split_time(f"ada since {language.write_time(1234567)}", 0) == ("ada", 1234567)
    with pytest.raises(Refused, match="is no time"):
        language.split_time("ada since lunch", 0)
