import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldroom import Refused
from worldroom.worlds import ledger, undo
from worldroom.worlds.ledger import Ledger, Version, mark

VISIT = "a" * 16


def version(card, edit, save):
    spec = None if edit % 3 == 0 else {"n": edit, "at": save}
    return Version(card, mark(edit, VISIT, 1), "@a:x", spec, mark(save, VISIT, 2) if save else None)


versions = st.lists(
    st.builds(version, st.sampled_from("abc"), st.integers(1, 5), st.integers(0, 9))
)


def merged(some):
    book = Ledger()
    for each in some:
        book.merge(each)
    return book


@given(versions, st.randoms(use_true_random=False))
def test_merging_is_free_of_order_and_repeats_and_keeps_every_loser(some, rng):
    one, other = merged(some), merged(rng.sample(some * 2, len(some) * 2))
    assert sorted(one.snapshot(), key=repr) == sorted(other.snapshot(), key=repr)
    assert (one.digest, one.digests) == (other.digest, other.digests)
    assert {(v.card, v.edit) for v in one.snapshot()} == {(v.card, v.edit) for v in some}
    assert merged(one.current()).digest == one.digest and bool(one.digest) == bool(some)


def test_a_later_automatic_save_does_not_outrank_a_later_edit():
    assert merged([version("a", 2, 0), version("a", 1, 9)]).get("a") == version("a", 2, 0)


def test_recent_history_is_bounded():
    book = merged(version("a", number, 0) for number in range(1, ledger.MAX_RECENT + 100))
    assert len(book.recent()) == ledger.MAX_RECENT


def test_a_term_beyond_the_time_of_day_is_absurd():
    ledger.check_version(version("a", 1_800_000_000, 0), wall_s=1_800_000_001)
    for absurd in (version("a", 2**39, 0), version("a", 1, 2**39)):
        with pytest.raises(Refused, match="absurd"):
            ledger.check_version(absurd, wall_s=1_800_000_001)


def history(*steps):
    """Each step is (who, changes). The first makes the card, and None deletes it."""
    spec, made = None, []
    for minute, (who, changes) in enumerate(steps):
        keys = list(changes) if spec is not None and changes is not None else None
        spec = None if changes is None else (spec or {}) | changes
        made.append(Version("a", mark(1, VISIT, minute), "o", spec, None, who, minute, "", keys))
    return made


@pytest.mark.parametrize(
    ("steps", "since", "expected"),
    [
        ([("eve", {"a": 1}), ("ada", {"b": 2})], 0, None),
        ([("eve", {"a": 1}), ("eve", None)], 0, None),
        ([("ada", {"a": 1}), ("eve", None)], 0, {"a": 1}),
        ([("ada", {"a": 1}), ("eve", {"a": 2, "b": 2}), ("eve", None)], 0, {"a": 1}),
        ([("ada", {"a": 1}), ("eve", {"a": 2}), ("eve", {"a": 3})], 2, {"a": 2}),
        (
            [("ada", {"a": 1, "b": 1}), ("eve", {"a": 2, "b": 2}), ("ada", {"b": 3})],
            0,
            {"a": 1, "b": 3},
        ),
        ([("ada", {"a": None}), ("eve", {"a": 2})], 0, {"a": None}),
        ([("ada", {"a": 1}), ("eve", {"a": 2}), ("ada", None)], 0, None),
        ([("ada", {"a": 1}), ("eve", None), ("ada", {"c": 1})], 0, {"c": 1}),
    ],
)
def test_undo_takes_back_one_persons_changes_and_keeps_the_others(steps, since, expected):
    assert undo.without(history(*steps), "eve", since) == expected
