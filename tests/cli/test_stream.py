import asyncio
import json

from commands import Shell
from waiting import near


async def test_a_program_is_a_bot_through_json_lines(hosted, stack):
    room_id, owner, bot = hosted
    sign = await bot.spawn({"name": "sign", "translation": [2, 1, 0]})
    process = await Shell(owner._account.data_dir).spawn("stream", room_id, "--rate", 20)
    stack.push_async_callback(process.wait)
    stack.callback(lambda: process.returncode is None and process.kill())
    calls = [
        {"id": "walk", "call": "walk_to", "target": [0, 0, 1]},
        {"id": "near", "call": "near", "kind": "card"},
        {"id": "edit", "call": "edit", "card_id": sign.id, "changes": {"text": "é\x1b"}},
        {"id": "key", "call": "say", "words": "hi"},
        {"id": "type", "call": "spawn", "spec": 7},
        {"id": "name", "call": "_command"},
    ]
    process.stdin.write("\r\n".join(["\ufeff{", *map(json.dumps, calls), ""]).encode())
    lines, view, replies = [], {}, {}

    def is_done():
        at = view.get(lines[0]["visit"], {}).get("position")
        return len(replies) == 7 and near(at, (0, 0, 1), 0.01) and "text" in view[sign.id]["spec"]

    async with asyncio.timeout(60):
        while not (lines and is_done()):
            raw = await process.stdout.readline()
            assert raw.isascii() and raw, await process.stderr.read()
            lines.append(line := json.loads(raw))
            for delta in line.get("deltas", ()):
                view.setdefault(delta["id"], {}).update(delta["fields"])
            if line["type"] in ("result", "error"):
                replies[line["id"]] = line.get("message") or line["value"]
        stdout, stderr = await process.communicate(b'{"call": "quit"}\n')
    lines += map(json.loads, stdout.splitlines())
    assert (process.returncode, stderr) == (0, b"")
    assert lines[0]["room_id"] == room_id and view[sign.id]["spec"]["text"] == "é\x1b"
    assert {"type": "event", "event": "CardChanged", "fields": {"card_id": sign.id}} in lines
    assert replies["walk"] is replies["edit"] is None and replies["near"][0]["id"] == sign.id
    assert "one JSON object" in replies[None] and "takes: text" in replies["key"]
    assert "must be a JSON object" in replies["type"] and "A call is one of" in replies["name"]
