"""Scripts in the real sandbox, under a real director, with no peers."""

import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from worldroom import Refused
from worldroom.storage.quickjs import open_sandbox
from worldroom.worlds.behaviors import acts
from worldroom.worlds.behaviors.calls import CardEvent
from worldroom.worlds.behaviors.card_world import CardWorld
from worldroom.worlds.behaviors.director import Director
from worldroom.worlds.behaviors.effort import Effort
from worldroom.worlds.behaviors.library import Library, Repertoire
from worldroom.worlds.behaviors.scripts import limits
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.scene import floor_scene
from worldroom.worlds.sightings import Person
from worldroom.worlds.simulation import Simulation

FLOOR = prepare_ground(floor_scene(40))
COUNT = "function step(card, dt) { card.n = (card.n || 0) + 1 }"
START_S = 1_800_000_000


class Bench:
    """A director's stage. It does edits, and notes all acts."""

    def __init__(self, seed=0, **scripts):
        repertoire = Repertoire()
        self.sandbox = repertoire.sandbox = open_sandbox(None)
        self.world, self.library = Simulation(FLOOR), Library(repertoire)
        self.effort = Effort(self.power)
        self.director = Director(self, self.library, Random(seed), (None, "@host:x"))
        self.time, self.acts, self.faults, self.spent = START_S, [], {}, []
        self.run()
        for name, source in scripts.items():
            self.library.define(name, source)

    def wear(self, card_id, *names, **data):
        self.world.spawn(card_id, "@ada:x", {"behaviorModules": list(names or "S"), **data})

    def run(self, rounds=1):
        for _ in range(rounds):
            self.time += 0.05
            self.director.run_round(self.time)
            self.spent.append(self.sandbox._shares.spent)

    def tell(self, card_id, event):
        self.director.tell(self.world.cards[card_id], event)

    def __getitem__(self, card_id):
        spec = self.world.cards[card_id].spec
        return {key: value for key, value in spec.items() if key != "behaviorModules"}

    def said(self):
        return [act.text for act in self.acts if isinstance(act, acts.Say | acts.Log)]

    def people(self):
        return {"v1": Person("@ada:x", "Ada", (1, 2, 3), rotation=(0, 0, 0, 1))}

    def holder(self, card):
        return None

    def power(self, user_id):
        return {"@ada:x": 50, "@creator:x": math.inf}.get(user_id, -math.inf)

    def revise(self, card, spec, changes, stepping):
        self.world.revise(card, spec, changes.keys(), None)

    def carry_out(self, role, asked):
        self.acts += asked
        for act in asked:
            if isinstance(act, acts.Edit):
                card = self.world.cards[act.card_id]
                self.revise(card, card.spec | act.changes, act.changes, False)

    def report(self, role):
        self.faults[role.card.id] = role.fault


def after(body, hook="setup", rounds=1, **data):
    bench = Bench(S=f"function {hook}(card) {{\n{body}\n}}")
    bench.wear("a", **data)
    bench.run(rounds)
    return bench


# The card


@pytest.mark.parametrize("hook", ["setup", "step"])
def test_a_script_changes_its_card_freely_and_all_else_comes_back_exactly(hook):
    big = 2**63 + 1
    still = {"id": "mine", "__proto__": {"x": 1}, "one": 1.0, "none": None, "big": big, "é": "😀"}
    deep = {"list": [0, big, 2.0], "one": 1.0, "vector": [1.0, 2]}
    body = """
        card.keys = Object.keys(card).includes("id") + " " + card.id + " " + card.__proto__.x;
        JSON.stringify(card);
        card.one = 1; card.big += 0; card.flag = true; card.vector[1] = 3;
        card.deep.list.shift(); card.deep.added = {skipped: undefined, half: "😀".slice(0, 1)};
        delete card.old; card.older = undefined; card.never = undefined;
    """
    bench = after(body, hook, **still, deep=deep, flag=1, vector=[1.0, 2], old=1, older=[1])
    deep = deep | {"list": [big, 2], "added": {"half": "\ufffd"}}
    expected = still | {"deep": deep, "flag": True, "vector": [1.0, 3], "keys": "false a 1"}
    assert repr(bench["a"]) == repr(expected)


@pytest.mark.parametrize(
    ("body", "told", "line"),
    [
        ("card.n += 1", "card.n is NaN", 2),
        ("card.f = () => 1", "card.f is a function", 2),
        ("card.a = {b: [1, 1 / 0]}", "card.a.b[1] is Infinity", None),
        ("card.a = [undefined]", "card.a[0] is undefined", None),
        ("card.a = {}; card.a.a = card.a", "card.a is nested over 32 deep, or holds itself", None),
        ("card.a = new Map()", "card.a is an object of type Map", None),
        ("card.a = 1n", "card.a is a bigint", None),
        ("card.a = 'x'.repeat(40000)", "32 KiB", None),
        ("card.a = 'x'.repeat(70000)", "64 KiB", None),
        ("card.translation = 'up'", "translation", None),
        ("card.id = 'b'", "id cannot be changed", 2),
        ("world.send('b', 'x', {n: NaN})", "arguments[2].n is NaN", 2),
        ("\nworld.after(-1, 'x')", "A timer takes", 3),
        ("world.edit('b')", "world.edit takes 2 arguments", 2),
        ("world.cards({behaviour: 'S'})", "name, behavior and under", 2),
        ("for (;;) world.say('x')", "200 things", 2),
        ("setTimeout(() => {}, 1)", "world.after", 2),
        ("Promise.resolve()", "world.after", 2),
        ("require('fs')", "require is not defined", 2),
        ("throw 'plain'", "plain", None),
        ("throw new Error('x'.repeat(1e5))", "Error: xxx", 2),
        ("throw {get message() { for (;;); }}", "cannot be read", None),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(body, told, line):
    bench = after(f"card.before = 1; world.say('early'); {body}")
    fault = bench.faults["a"]
    assert told in fault.message and len(fault.message) <= limits.MAX_MESSAGE
    assert (fault.line, bench["a"], bench.acts) == (line, {}, [])


@pytest.mark.parametrize(
    "statement",
    [
        "const y = card.a.b",
        "let {y} = card.a",
        "var y = missing",
        "if (card.a.b) {}",
        "if (false) {\n} else if (card.a.b) {}",
        "while (card.a[0]);",
        "switch (missing) {}",
        "for (const [a, b] of card.a ?? null);",
        "while (true) {}",
        "for (let i = 0; i >= 0; i++) {}",
        "if (true)\n  return card.a.b",
    ],
)
def test_an_error_has_its_own_line_in_any_statement(statement):
    fault = after(f"card.x = 1\n\n  {statement}").faults["a"]
    assert fault.line == 4 + statement.count("\n")


def test_statements_without_braces_keep_their_meaning():
    body = """
        card.path = ""
        for (const a of [0, 1])
          for (const b of [0, 1])
            if (a)
              if (b) card.path += "1"
              else card.path += "2"
            else if (b)
              while (card.path.length < 3) card.path += "3"
            else
              card.path += "4"
    """
    assert after(body)["a"] == {"path": "43321"}


@pytest.mark.parametrize("comment", ["", "// one `"])
def test_text_that_looks_like_code_is_left_alone(comment):
    text = "\nconst a = 1\nif (a) return a\n"
    assert after(f"{comment}\nconst text = `{text}`\ncard.t = text")["a"] == {"t": text}


def test_a_step_sees_its_true_card_whatever_changed_it_or_was_kept_from_before():
    source = """
        const shared = [], kept = {};
        function step(card, dt) {
          shared.push(1); kept[card.id]?.push("stray");
          card.seen = [...card.list, card.first?.length ?? 0, Math.round(dt * 100)];
          kept[card.id] = card.list;
          card.first ??= shared;
        }
        function on(card, event) { card.list.push(event.name) }
    """
    bench = Bench(S=source)
    bench.wear("a", list=[1])
    bench.run(3)
    assert bench["a"] == {"list": [1], "first": [1], "seen": [1, 1, 5]}
    bench.tell("a", CardEvent("message", name="x"))
    bench.time += 0.05
    bench.run()
    assert bench["a"]["seen"] == [1, "x", 1, 10]
    bench.time += 0.1
    bench.run()
    assert bench["a"]["seen"] == [1, "x", 1, 15]


def test_more_cards_than_a_script_keeps_at_hand_each_get_their_own_spec():
    bench = Bench(S="function step(card) { card.n += card.by }")
    for n in range(50):
        bench.wear(f"c{n}", n=0, by=n, ballast="x" * 7000)
    bench.run(3)
    assert [bench[f"c{n}"]["n"] for n in range(50)] == [3 * n for n in range(50)]


def test_a_card_that_was_kept_from_an_earlier_call_says_so():
    bench = after("globalThis.kept ??= card;\nkept.n = kept.id", "step", rounds=2)
    assert bench["a"] == {"n": "a"}
    assert "earlier call" in bench.faults["a"].message and bench.faults["a"].line == 3


# The world


def test_the_world_has_every_method_of_pythons_and_nothing_reaches_outside():
    body = """
        card.methods = Object.keys(world).sort();
        card.outside = ["fetch", "std", "os", "process", "performance", "host"]
          .filter((name) => name in globalThis);
    """
    names = [name for name in vars(CardWorld) if not name.startswith("_")]
    methods = sorted(name.replace("_r", "R") for name in names)
    assert after(body)["a"] == {"methods": methods, "outside": []}


def test_a_script_reads_the_world_and_its_events():
    source = """
        console.log("loaded", {a: [1]}, undefined);
        const on = (card, event) => {
          card.event = event;
          card.other = world.card("b");
          card.found = [world.card("none"), world.cards({name: "box"}).map((each) => each.id)];
          card.person = world.people().v1;
          card.hit = world.castRay([3, 9, 0], [0, -1, 0]);
          card.powers = ["@ada:x", "@creator:x", "@no:x"].map((id) => `${world.power(id)}`);
          card.times = [world.time, Date.now(), new Date().getTime(), new Date(5).getTime()];
          try { world.say(1) } catch (error) { card.caught = error.name }
          world.say("hello", event.visit);
        };
    """
    bench = Bench(S=source)
    bench.wear("a")
    spec = {"name": "box", "body": "static", "translation": [3, 1, 0]}
    bench.world.spawn("b", "@bob:x", spec)
    bench.world.step()
    bench.tell("a", CardEvent("use", "v1", "@ada:x", "b", "p", "n", "t", [1], (1, 2, 3), "f", "o"))
    bench.run()
    card, now_ms = bench["a"], math.floor(bench.time * 1000)
    keys = "type visit userId cardId part name text data position from to"
    told = ["use", "v1", "@ada:x", "b", "p", "n", "t", [1], [1, 2, 3], "f", "o"]
    assert card["event"] == dict(zip(keys.split(), told, strict=True))
    pose = {"position": [3, 1, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}
    assert card["other"] == {"id": "b", "owner": "@bob:x", "holder": None, **pose, "spec": spec}
    assert card["found"] == [None, ["b"]]
    assert card["person"].items() >= {"userId": "@ada:x", "position": [1, 2, 3]}.items()
    assert (card["hit"]["cardId"], card["hit"]["distance"]) == ("b", pytest.approx(7.5))
    assert card["powers"] == ["50", "Infinity", "-Infinity"]
    assert card["times"] == [bench.time, now_ms, now_ms, 5]
    assert card["caught"] == "Refused"
    assert bench.acts == [acts.Log('loaded {"a":[1]} undefined'), acts.Say("hello", "v1")]


def test_any_arguments_to_the_world_work_or_are_refused():
    source = """
        const odd = [null, "a", 1e308, [0, 1, 0], {name: [], behavior: {}, under: "a"}];
        function on(card, event) {
          for (const a of odd) for (const b of odd) for (const args of [[a], [a, b], [b, a, a]]) {
            try { world[event.name](...args) } catch (error) { card[error.name] = true }
          }
        }
    """
    methods = "power card cards castRay spawn edit delete throw send after every cancel say log "
    bench = Bench(S=source)
    for method in (methods + "place seat unseat travel").split():
        bench.wear(method)
        bench.tell(method, CardEvent("message", name=method))
    bench.world.spawn("a", "@ada:x", {})
    bench.carry_out = lambda role, asked: None
    bench.run(20)
    assert not bench.faults and not bench.director.cast.pending
    assert {key for card in bench.world.cards for key in bench[card]} == {"Refused"}


def test_each_call_sees_what_those_before_it_did():
    bench = Bench(S="function step() { world.edit('a', {n: world.card('a').spec.n + 1}) }")
    for card_id in "bac":
        bench.wear(card_id, n=0)
    bench.run(2)
    assert bench["a"] == {"n": 6}


def test_one_seed_gives_the_same_random_numbers():
    def draw(seed):
        bench = Bench(seed, S="Math.random(); function setup(card) { card.r = Math.random() }")
        for n in range(40):
            bench.wear(f"c{n}")
        bench.run()
        return [bench[card_id]["r"] for card_id in bench.world.cards]

    numbers = draw(1)
    assert numbers == draw(1) and not set(numbers) & set(draw(2))
    assert len(set(numbers)) == 40 and min(numbers) >= 0 and max(numbers) < 1


# Loading


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("\ufeff// é\r\n\r\nfunction step( {", "S, line 3: SyntaxError"),
        ("let a =\nconst b = 1", "S, line 2: SyntaxError"),
        ("// old Mac\r\rnull.x", "S, line 3: TypeError"),
        ("\nconst start = Date.now()", "S, line 2: The world and its clock"),
        ("\nworld.spawn({})", "S, line 2: The world and its clock"),
        ("\nwhile (Math.abs(1));", "S, line 2: It ran for too long"),
        ("\nnew ArrayBuffer(2e7)", "S, line 2: It filled"),
        ("function step() {}\nconst f = async () => 1", "S, line 2: A script cannot have async"),
        ("function step() {\nimport('fs') }", "S, line 2: A script cannot import"),
        ("import fs from 'fs'", "S, line 1: SyntaxError"),
        ("function* step() {}", "step cannot be a generator"),
        ("function Step() {}\nconst on = true", "S does nothing"),
        ("", "S does nothing"),
    ],
)
def test_a_script_that_cannot_start_is_refused_with_its_line(source, told):
    with pytest.raises(Refused, match=told):
        Bench(S=source)


def test_a_script_may_be_saved_in_any_way_and_use_any_words():
    source = (
        "\ufeff#!/usr/bin/env node\r\nconst log = {async: 'async ()', import: 1}; // import(\r\n"
    )
    bench = Bench(S=source + "let setup = (card) => { card.text = log.async + `\r\né` }")
    bench.wear("a")
    bench.run()
    assert bench["a"] == {"text": "async ()\né"}


# Limits

RUNAWAYS = {
    "throw": ("null.x", "TypeError"),
    "loop": ("for (;;) try { for (;;) Math.abs(1) } catch {}", "too long"),
    "native loop": ("const a = new Uint8Array(4e6); for (;;) a.indexOf(1)", "too long"),
    "questions": ("for (;;) try { world.cards() } catch {}", "too long"),
    "regex": ("/(a+)+b/.test('a'.repeat(60))", "too long"),
    "recursion": ("const f = () => f() + 1; f()", "too deeply"),
    "native recursion": ("JSON.parse('['.repeat(1e5))", "too deeply"),
    "one buffer": ("new ArrayBuffer(2e7)", "16 MB"),
    "many buffers": ("const a = []; for (;;) a.push(new ArrayBuffer(1e5))", "16 MB"),
    "output": ("world.say('x'.repeat(1e5))", "64 KiB"),
}


@pytest.mark.parametrize(("body", "told"), RUNAWAYS.values(), ids=RUNAWAYS)
def test_a_runaway_is_stopped_on_its_card_and_the_others_lose_nothing(body, told):
    head = "function step(card) {\ncard.n++; world.say(card.id);\n"
    bench = Bench(S=f"{head}if (card.bad && card.n == 2) {{ {body} }}\n}}")
    for card_id in "abc":
        bench.wear(card_id, n=0, bad=card_id == "b")
    bench.run(5)
    assert list(bench.faults) == ["b"]
    assert told in bench.faults["b"].message and bench.faults["b"].line == 3
    counts = [bench[card_id]["n"] for card_id in "abc"]
    assert counts == [bench.said().count(card_id) for card_id in "abc"]
    assert counts[1] == 1 and min(counts[0], counts[2]) >= 4


@pytest.mark.parametrize(
    "hoarding",
    [
        "hoard.push(new ArrayBuffer(1e6))",
        "for (let i = 0; i < 50; i++) hoard.push(new ArrayBuffer(4000))",
        "try { for (let i = 0; i < 50; i++) hoard.push(new ArrayBuffer(4000)) } catch {}",
    ],
)
def test_the_card_that_hoards_is_blamed_and_not_the_one_that_finds_memory_full(hoarding):
    source = f"""
        const hoard = [], notes = {{}};
        function step(card) {{
          card.n++; world.say(card.id); notes[card.id] = [card.n];
          if (card.bad) {{ {hoarding} }} else new ArrayBuffer(5e5);
        }}
    """
    bench = Bench(S=source)
    for card_id in "abc":
        bench.wear(card_id, n=0, bad=card_id == "b")
    bench.run(100)
    assert list(bench.faults) == ["b"] and "16 MB" in bench.faults["b"].message
    assert bench["a"]["n"] == bench.said().count("a") == bench["c"]["n"] == 100


def test_garbage_is_not_held_against_a_script():
    body = "const a = {data: new ArrayBuffer(3e5)}; a.self = a; card.n = (card.n ?? 0) + 1"
    bench = after(body, "step", rounds=150)
    assert not bench.faults and bench["a"] == {"n": 150}


def test_an_endless_loop_leaves_the_scripts_globals_to_its_other_cards():
    bench = Bench(S="let n = 0; function step(card) { card.n = ++n; while (card.bad); }")
    bench.wear("a")
    bench.run(3)
    bench.wear("b", bad=True)
    bench.run(3)
    assert list(bench.faults) == ["b"] and bench["a"]["n"] >= 6


def test_a_full_card_can_be_read_and_rewritten_within_one_calls_fuel():
    bench = after("card.list.reverse()", "step", list=[n + 0.5 for n in range(4000)])
    assert not bench.faults and bench["a"]["list"][0] == 3999.5


def test_an_answer_that_is_too_large_is_refused():
    bench = Bench(S="function setup() { world.cards() }")
    for n in range(5):
        bench.world.spawn(f"c{n}", "@ada:x", {"data": "x" * 30_000})
    bench.wear("a")
    bench.run()
    assert "128 KiB" in bench.faults["a"].message


@pytest.mark.parametrize(
    "tampering",
    [
        "JSON.stringify = JSON.parse = Object.keys = null; globalThis.world = 1",
        "Object.prototype.toJSON = () => 1; Object.prototype.get = () => 1",
        "String.prototype.toWellFormed = () => ({toJSON: () => undefined})",
        "Array.prototype[Symbol.iterator] = function* () { for (;;) yield 'x' }",
        "globalThis.Proxy = class { constructor() { throw 1 } }; globalThis.Error = null",
    ],
)
def test_a_script_that_tampers_harms_only_itself(tampering):
    source = f"function step(card) {{ {tampering}; card.text = {{a: 'b'}} }}"
    bench = Bench(A=source, B=COUNT)
    bench.wear("a", "A")
    bench.wear("b", "B")
    bench.run(3)
    assert bench["b"] == {"n": 3} and "b" not in bench.faults
    assert "a" in bench.faults or bench["a"] == {"text": {"a": "b"}}


# Sharing

HEAVY = "function step(card) { new Uint8Array(5e6).fill(1).fill(2); card.n = (card.n || 0) + 1 }"


def test_heavy_scripts_share_a_bounded_round_and_a_light_one_keeps_its_rate():
    bench = Bench(A=HEAVY, B=HEAVY, C=HEAVY, Z=COUNT)
    bench.wear("z", "Z")
    bench.run()
    crowds = {"A": 20, "B": 2, "C": 4}
    for name, count in crowds.items():
        for n in range(count):
            bench.wear(f"{name}{n}", name, n=0)
    bench.run(30)
    runs = {name: [bench[f"{name}{n}"]["n"] for n in range(crowds[name])] for name in crowds}
    assert not bench.faults and bench["z"] == {"n": 31}
    assert all(max(counts) - min(counts) <= 1 for counts in runs.values())
    totals = [sum(runs[name]) for name in crowds]
    assert min(totals) > 0.75 * max(totals)
    assert max(bench.spent) < 1.5 * limits.ROUND_FUEL + limits.CALL_FUEL
    assert sum(bench.spent[-20:]) < 21 * limits.ROUND_FUEL


def test_many_endless_loops_are_found_a_few_at_a_time():
    names = [f"A{n}" for n in range(8)]
    bench = Bench(**dict.fromkeys(names, "function step() { for (;;); }"), Z=COUNT)
    bench.wear("z", "Z")
    bench.run()
    for name in names:
        bench.wear(name, name)
    bench.run(8)
    assert list(bench.faults) == names and bench["z"] == {"n": 9}
    assert max(bench.spent) < 2.2 * limits.CALL_FUEL


def test_a_scripts_heavy_steps_starve_neither_its_events_nor_its_other_cards():
    bench = Bench(S=HEAVY + "function on(card) { card.told = true }")
    for n in range(10):
        bench.wear(f"c{n}")
    bench.wear("second", "Missing", "S")
    bench.run(3)
    bench.tell("c0", CardEvent("use"))
    bench.run(3)
    assert bench["second"]["n"] >= 1 and bench["c0"]["told"]


# Instances


def test_reloads_leave_one_instance_without_the_garbage_collector():
    bench, machines = Bench(), weakref.WeakSet()
    bench.wear("a")
    gc.disable()
    try:
        for n in range(10):
            ending = ["", "null.x", "(function f() { f() })()"][n % 3]
            bench.library.define("S", f"function step(card) {{ card.n = {n}; {ending} }}")
            machines.add(bench.library.find("S")._machine.exports._store)
            bench.run(2)
        assert len(machines) == 1 and bench["a"] == {"n": 9}
    finally:
        gc.enable()


def test_two_hundred_saved_scripts_are_loaded_over_several_rounds_and_all_run():
    bench = Bench()
    for n in range(200):
        bench.library.note_saved(f"S{n}", COUNT)
        bench.wear(f"c{n}", f"S{n}")
    bench.run()
    assert 0 < len(bench.sandbox._runners) < 200
    bench.run(8)
    assert all(bench[f"c{n}"]["n"] >= 3 for n in range(200))
    assert sum(runner.memory_bytes for runner in bench.sandbox._runners) < 200 * 2 * 2**20


def test_the_largest_script_starts_afresh_when_a_worlds_scripts_hold_too_much(monkeypatch):
    monkeypatch.setattr(limits, "WORLD_MEMORY_BYTES", 8 * 2**20)
    source = (
        "let n = 0, kept; function step(card) { card.n = ++n; kept ??= new ArrayBuffer(card.b) }"
    )
    bench = Bench(A=source, B=source)
    bench.wear("a", "A", b=8_000_000)
    bench.wear("b", "B", b=1)
    bench.run(25)
    assert bench["a"]["n"] < bench["b"]["n"] == 25 and not bench.faults


def test_worlds_on_several_threads_do_not_meet():
    def count(by):
        source = f"card.n = world.card('a').spec.n + {by}"
        return after(source, "step", rounds=100, n=0)["a"]["n"]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count, (1, 2, 3))) == [100, 200, 300]


def test_an_error_of_the_hosts_comes_out_whole_and_the_script_cannot_catch_it():
    bench = Bench(S="function step(card) { try { world.people() } catch {} card.n = 1 }")
    bench.wear("a")
    bench.people = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        bench.run()
    assert bench["a"] == {}
    del bench.people
    bench.run()
    assert bench["a"] == {"n": 1}
