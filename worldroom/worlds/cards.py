"""Card specs: what makes one valid, and what it means. See docs/cards.md."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import msgspec

from worldroom.worlds import space
from worldroom.worlds.errors import Refused
from worldroom.worlds.space import Quat, Vec3

Spec: TypeAlias = dict[str, Any]
CARD_ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}\Z"
CardId: TypeAlias = Annotated[str, msgspec.Meta(pattern=CARD_ID_PATTERN)]

MAX_SPEC_BYTES = 32 * 1024
MAX_SPEC_VALUES = 4096
"""At any depth, lists and objects included. Parsed, `{}` takes 25 times its bytes."""
MAX_SPEC_DEPTH = 32
POSE_KEYS = ("translation", "rotation")
SHAPES = ("box", "sphere", "cylinder", "capsule")
BODIES = ("static", "kinematic", "dynamic")
_CONTAINERS = (dict, list, tuple)


@dataclass(frozen=True, slots=True)
class Form:
    """The part of a spec that the rules act on, with defaults filled in."""

    position: Vec3
    rotation: Quat
    scale: Vec3
    shape: str
    body: str | None
    everywhere: bool
    saved: bool


def read_form(spec: Spec) -> Form:
    """Raises Refused, naming the key, unless the whole spec is valid."""
    check_json(spec)
    for key in ("hidden", "global", "noSave"):
        if not isinstance(spec.get(key), bool | None):
            raise Refused(f"A card's {key} must be true or false.")
    if not isinstance(spec.get("name"), str | None):
        raise Refused("A card's name must be text.")
    return Form(
        position=_position(spec.get("translation")),
        rotation=_rotation(spec.get("rotation")),
        scale=_scale(spec.get("scale")),
        shape=_choice(spec, "shape", SHAPES) or "box",
        body=_choice(spec, "body", BODIES),
        everywhere=bool(spec.get("global")),
        saved=not spec.get("noSave"),
    )


def check_json(spec: object) -> None:
    """Raises Refused unless `spec` is a JSON object that would come back as it is."""
    if not isinstance(spec, dict):
        raise Refused("A card's spec must be a JSON object, such as {'shape': 'box'}.")
    # The host writes a settled pose into the spec, which must not push it past a limit.
    data = {key: value for key, value in spec.items() if key not in POSE_KEYS}
    _check_values(data)
    _check_values({key: spec[key] for key in POSE_KEYS if key in spec})
    try:
        size = len(msgspec.json.encode(data))
    except (UnicodeError, TypeError) as error:
        raise Refused(f"A card holds only plain JSON: {error}. Convert that value.") from None
    if size > MAX_SPEC_BYTES:
        raise Refused(
            f"A card may hold {MAX_SPEC_BYTES // 1024} KiB of JSON. "
            "Split its data over several cards."
        )


def _check_values(data: Spec) -> None:
    """Counting bounds this walk, for shared or cyclic input too."""
    waiting: list[tuple[object, int]] = [(data, 1)]
    count = 0
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, _CONTAINERS):
            if depth > MAX_SPEC_DEPTH:
                raise Refused(f"A card's data may be nested {MAX_SPEC_DEPTH} deep. Flatten it.")
            if (count := count + len(value)) > MAX_SPEC_VALUES:
                raise Refused(
                    f"A card may hold {MAX_SPEC_VALUES:,} values, in {MAX_SPEC_BYTES // 1024} KiB "
                    "of JSON. Split its data over several cards, or pack it into text."
                )
            if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
                raise Refused("The keys in a card's data must be text.")
            children = value.values() if isinstance(value, dict) else value
            waiting += [(child, depth + 1) for child in children]
        elif not (value is None or isinstance(value, (str, bool)) or space.is_number(value)):
            found = repr(value) if isinstance(value, float) else f"this {type(value).__name__}"
            raise Refused(f"A card holds only JSON with finite numbers, not {found}. Convert it.")


def _numbers(value: object, count: int) -> list[float] | None:
    if isinstance(value, list | tuple) and len(value) == count and all(map(space.is_number, value)):
        return [float(number) for number in value]
    return None


def _position(value: object) -> Vec3:
    if value is None:
        return space.ORIGIN
    if (found := _numbers(value, 3)) and space.in_bounds(point := (found[0], found[1], found[2])):
        return point
    raise Refused(f"A card's translation must be three numbers within ±{space.BOUND_M:.0f} m.")


def _rotation(value: object) -> Quat:
    if value is None:
        return space.UPRIGHT
    if angles := _numbers(value, 3):
        return space.from_euler(*angles)
    if (parts := _numbers(value, 4)) and 1e-9 < (length := math.hypot(*parts)) < math.inf:
        return (parts[0] / length, parts[1] / length, parts[2] / length, parts[3] / length)
    raise Refused("A card's rotation must be a quaternion [x, y, z, w] or three Euler angles.")


def _scale(value: object) -> Vec3:
    if value is None:
        return (1.0, 1.0, 1.0)
    found = _numbers([value] * 3 if space.is_number(value) else value, 3)
    if found and min(found) > 0:
        return (found[0], found[1], found[2])
    raise Refused("A card's scale must be three positive numbers, or one.")


def _choice(spec: Spec, key: str, choices: tuple[str, ...]) -> str | None:
    value = spec.get(key)
    if value is None or (isinstance(value, str) and value in choices):
        return value
    raise Refused(f"A card's {key} must be one of: {', '.join(choices)}.")
