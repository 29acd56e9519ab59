"""Users' own steps, and the gaze."""

import math

import pytest

from models import boxes_scene
from walkers import FLOOR, run, standing_in
from worldroom import Refused
from worldroom.replication import poses
from worldroom.replication.allowance import Allowance
from worldroom.replication.avatar import Avatar
from worldroom.replication.effects import WalkEnded
from worldroom.replication.viewer import Limits
from worldroom.worlds import space
from worldroom.worlds.ground import prepare_ground
from worldroom.worlds.physics import Physics
from worldroom.worlds.scene import floor_scene
from worldroom.worlds.walking.pipeline import BUILT_IN, MAX_OWN_STEPS, Pipeline


def add(walker, step, before="collide", name="mine"):
    """Returns the list that its failures go to."""
    failures = []
    walker.pipeline.add(name, step, before, lambda name, error: failures.append(error))
    return failures


def wind(move):
    move.position = space.add(move.position, (2 * move.seconds, 0, 0))


def ghost(move):
    wind(move)
    move.end()


@pytest.mark.parametrize(("step", "x"), [(wind, 1.7), (ghost, 4)])
def test_a_step_meets_walls_unless_it_ends_the_pipeline(step, x):
    walker, solid = standing_in(boxes_scene([FLOOR, ((2, 0, -9), (3, 3, 9))]))
    assert not add(walker, step)
    assert run(walker, solid, 120)[-1] == pytest.approx((x, 0, 0), abs=0.01)
    walker.pipeline.remove("mine")
    assert run(walker, solid, 60)[-1] == pytest.approx((x, 0, 0), abs=0.01)


def test_a_walk_arrives_in_a_side_wind():
    walker, solid = standing_in(floor_scene(100))
    add(walker, wind)
    walker.head_for((0, 0, 5))
    run(walker, solid, 200)
    assert walker.journey.over and walker.journey.problem is None


def test_a_step_that_holds_someone_up_stores_no_speed_for_the_fall():
    def lift(move):
        move.position = (0, move.start[1] + move.seconds, 0)

    walker, solid = standing_in(floor_scene(100))
    add(walker, lift)
    assert run(walker, solid, 300)[-1][1] == pytest.approx(5, abs=0.01)
    walker.pipeline.remove("mine")
    assert 4.8 < run(walker, solid, 6)[-1][1] < 5


@pytest.mark.parametrize("before", ["wait", "collide", None])
def test_no_step_outruns_the_hosts_speed_check(before):
    def teleport(move):
        move.position = (900, 900, 900)

    walker, solid = standing_in(floor_scene(100))
    add(walker, teleport, before)
    limits, track = Limits(0, Allowance(1, 1, 0)), [walker.position, *run(walker, solid, 1200)]
    assert all(limits.allow_move(track[n], track[n + 3], n / 60) for n in range(0, 1198, 3))
    assert track[-1][0] > 150


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("position", bad) for bad in [(math.nan, 0, 0), (0, 9e3, 0), (1, 2), None, "123"]],
        *[("yaw", bad) for bad in [math.inf, None, 10**400]],
        ("positon", (1, 0, 0)),
    ],
)
def test_a_step_that_fails_is_reported_once_removed_and_leaves_no_trace(field, value):
    def spoil(move):
        move.position = (5, 5, 5)
        move.end()
        setattr(move, field, value)

    walker, solid = standing_in(floor_scene(100))
    failures = add(walker, spoil)
    walker.head_for((3, 0, 0))
    assert run(walker, solid, 30)[-1] == pytest.approx((1.5, 0, 0), abs=0.01)
    assert len(failures) == 1 and field in str(failures[0])
    assert walker.pipeline.names == BUILT_IN


def test_a_step_may_remove_itself_and_the_next():
    def once(move):
        walker.pipeline.remove("once")
        walker.pipeline.remove("wind")

    walker, solid = standing_in(floor_scene(100))
    failures = [add(walker, once, name="once"), add(walker, wind, name="wind")]
    assert run(walker, solid, 30)[-1] == pytest.approx((0, 0, 0), abs=0.001)
    assert failures == [[], []]


def test_steps_that_cannot_work_are_refused():
    async def later(move): ...

    pipeline = Pipeline()
    for name, step, before, words in [
        ("fall", wind, None, "already"),
        (wind, wind, None, "needs a name"),
        ("a", later, None, "not async"),
        ("a", None, None, "plain function"),
        ("a", wind, "swim", "There are: wait, sit"),
    ]:
        with pytest.raises(Refused, match=words):
            pipeline.add(name, step, before, print)
    with pytest.raises(Refused, match="not a step that you added"):
        pipeline.remove("collide")
    for number in range(MAX_OWN_STEPS):
        pipeline.add(str(number), wind, None, print)
    with pytest.raises(Refused, match="Remove one"):
        pipeline.add("more", wind, None, print)


def stepped(avatar, ticks):
    ground = prepare_ground(floor_scene(20))
    solid = Physics(ground.mesh)
    for _ in range(ticks):
        avatar.step(ground, solid, False)


def euler_yxz(avatar):
    x, y, z, w = rotation = poses.rotation_of(avatar.pose)
    turn = math.atan2(2 * (x * y + w * z), 1 - 2 * (x * x + z * z))
    return space.yaw_of(rotation), math.asin(2 * (w * x - y * z)), turn


def test_the_head_turns_to_a_point_while_walking_and_the_body_when_still():
    avatar = Avatar([])
    avatar.looking_at = (-3, 1.6 + 5, -7)
    avatar.walker.head_for((0, 0, -9))
    stepped(avatar, 61)
    assert avatar.position == pytest.approx((0, 0, -3), abs=0.01)
    assert euler_yxz(avatar) == pytest.approx((0, math.pi / 4, math.atan2(3, 4)), abs=0.01)
    avatar.walker.head_for(None)
    stepped(avatar, 30)
    assert euler_yxz(avatar) == pytest.approx((math.atan2(3, 4), math.pi / 4, 0), abs=0.01)


def test_with_no_host_someone_who_falls_out_of_the_world_still_comes_back():
    out = []
    avatar = Avatar(out)
    avatar.walker.place((30, 0, 0), 0)
    avatar.walker.head_for((1, 0, 0))
    stepped(avatar, 400)
    assert avatar.position == pytest.approx((0, 0, 0), abs=0.01)
    assert out == [WalkEnded("You fell out of the world, and go back to where people start.")]
