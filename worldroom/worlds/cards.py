"""Card specs: what makes one valid, and what it means. See docs/cards.md."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, cast

import msgspec
from msgspec.structs import replace

from worldroom.worlds import shown_keys, space
from worldroom.worlds.errors import Refused
from worldroom.worlds.sounds import Playback
from worldroom.worlds.space import Quat, Vec3

Spec: TypeAlias = dict[str, Any]
CARD_ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}\Z"
CardId: TypeAlias = Annotated[str, msgspec.Meta(pattern=CARD_ID_PATTERN)]

MAX_SPEC_BYTES = 32 * 1024
MAX_SPEC_VALUES = 4096
"""At any depth, lists and objects included. Parsed, `{}` takes 25 times its bytes."""
MAX_SPEC_DEPTH = 32
POSE_KEYS = ("translation", "rotation")
BUILD_KEYS = (
    *("shape", "scale", "body", "layers", "parent", "mass", "motion", "type", "pinned"),
    *("dataLocation", "dataSha256", "dataTranslation", "dataRotation", "dataScale"),
)
"""With the pose, these decide a card's colliders and where its parts are."""
KNOWN_KEYS = frozenset(
    (
        *POSE_KEYS,
        *BUILD_KEYS,
        *("name", "hidden", "global", "noSave", "voiceZone", "sound", "prefab"),
        *("behaviorModules", "color", "text", "textureLocation", "textureSha256", "light"),
        *("prompt", "editable", "link", "camera", "sitters"),
    )
)
"""All that is checked, simulated or shown. Any other key is the card's own data."""
NAME_PATTERN = r"^[A-Za-z][A-Za-z0-9_-]{0,47}\Z"
"""Of a behaviour or a prefab."""
MAX_BEHAVIORS = 16
TYPES = ("object", "3d", "2d", "text", "lighting")
SLAB_M = 0.03
"""How thick a picture or a panel of text is to the touch."""
SHAPES = ("box", "sphere", "cylinder", "capsule")
BODIES = ("static", "kinematic", "dynamic", "trigger")
MASS_KG = (0.001, 1e6)
MAX_MOTION_MPS = 10.0
MAX_SPIN_PER_S = 15.0
MAX_START_S = 1e11
"""A time in milliseconds is past this."""
MXC = re.compile(r"mxc://([A-Za-z0-9\[][A-Za-z0-9.\[\]:-]{0,254})/([A-Za-z0-9_-]{1,255})")
_SHA256 = re.compile(r"[0-9a-fA-F]{64}")
_CONTAINERS = (dict, list, tuple)


@dataclass(frozen=True, slots=True)
class Model:
    """A `3d` card's file, and its place in the card."""

    url: str
    sha256: str | None
    position: Vec3
    rotation: Quat
    scale: Vec3


@dataclass(frozen=True, slots=True)
class Motion:
    by: Vec3
    """There and back, in the parent's frame."""
    seconds: float
    spin: Vec3
    """Radians a second about the card's own axes."""


class Form(msgspec.Struct, frozen=True):
    """The part of a spec that the rules act on, with defaults filled in."""

    position: Vec3
    rotation: Quat
    scale: Vec3
    shape: str | None
    """As given. With a body and no model, none means a box."""
    body: str | None
    everywhere: bool
    saved: bool
    parent: str | None
    model: Model | None
    mass_kg: float | None
    motion: Motion | None
    voice: str | None
    sound: Playback | None
    behaviors: tuple[str, ...]
    """In the order in which they run."""
    pointable: bool
    pinned: bool
    slab: bool
    """A `2d` or `text` card with no shape."""

    def extent(self, scale: Vec3) -> Vec3:
        """The scale of its shape, given its own in the world."""
        return (scale[0], scale[1], SLAB_M) if self.slab else scale


def read_form(spec: Spec) -> Form:
    """Raises Refused, naming the key, unless the whole spec is valid."""
    check_json(spec)
    for key in ("hidden", "global", "noSave", "pinned", "editable"):
        if not isinstance(spec.get(key), bool | None):
            raise Refused(f"A card's {key} must be true or false.")
    if not isinstance(spec.get("name"), str | None):
        raise Refused("A card's name must be text.")
    if (prefab := spec.get("prefab")) is not None and not _is_name(prefab):
        raise Refused("A card's prefab must be the name of one, such as 'door'.")
    kind, shape = _choice(spec, "type", TYPES), _choice(spec, "shape", SHAPES)
    model, slab = _model(spec) if kind == "3d" else None, kind in ("2d", "text") and not shape
    _file(spec, "textureLocation", "textureSha256", "upload_picture")
    shown_keys.check(spec)
    walkable = "walk" in _layers(spec.get("layers")) and (shape or model or slab)
    return Form(
        position=_position(spec, "translation"),
        rotation=_rotation(spec, "rotation"),
        scale=_scale(spec, "scale"),
        shape=shape,
        body=_choice(spec, "body", BODIES) or ("static" if walkable else None),
        everywhere=bool(spec.get("global")),
        saved=not spec.get("noSave"),
        parent=_parent(spec.get("parent")),
        model=model,
        mass_kg=_mass(spec.get("mass")),
        motion=_motion(spec.get("motion")),
        voice=_choice(spec, "voiceZone", ("private", "stage")),
        sound=_sound(spec.get("sound")),
        behaviors=_behaviors(spec.get("behaviorModules")),
        pointable=spec.get("layers") is None or "pointer" in spec["layers"],
        pinned=bool(spec.get("pinned")),
        slab=slab,
    )


def with_pose(form: Form, spec: Spec) -> Form:
    """The form of a spec that differs from the last in nothing but its pose and its own data."""
    return replace(
        form, position=_position(spec, "translation"), rotation=_rotation(spec, "rotation")
    )


def differing_keys(old: Spec, new: Spec) -> list[str]:
    return [key for key in old | new if (key in old, old.get(key)) != (key in new, new.get(key))]


def plain(value: object) -> Any:
    """A copy of valid JSON, as it would come back."""
    return msgspec.json.decode(msgspec.json.encode(value))


def checked_value(key: object, value: object) -> Any:
    """A copy of what is to be put in a spec. Raises Refused."""
    if type(key) is str and type(value) in (int, float) and abs(cast(float, value)) < 2**53:
        return value
    try:
        check_json({key: value})
    except Refused as refusal:
        raise Refused(f"{key!r:.60} cannot be set. {refusal.reason}") from None
    return plain(value)


def check_size(spec: Spec) -> None:
    """For a spec whose values are each valid. It is quick for a small one."""
    if len(msgspec.json.encode(spec)) > 2 * MAX_SPEC_VALUES:  # a value takes two bytes or more
        check_json(spec)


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
    if (
        isinstance(value, (list, tuple))
        and len(value) == count
        and all(map(space.is_number, value))
    ):
        return list(map(float, value))
    return None


def _position(spec: Spec, key: str) -> Vec3:
    if (value := spec.get(key)) is None:
        return space.ORIGIN
    if (found := _numbers(value, 3)) and -space.BOUND_M <= min(found) <= max(
        found
    ) <= space.BOUND_M:
        return (found[0], found[1], found[2])
    raise Refused(f"A card's {key} must be three numbers within ±{space.BOUND_M:.0f} m.")


def _rotation(spec: Spec, key: str) -> Quat:
    if (value := spec.get(key)) is None:
        return space.UPRIGHT
    if angles := _numbers(value, 3):
        return space.from_euler(*angles)
    if (parts := _numbers(value, 4)) and 1e-9 < (length := math.hypot(*parts)) < math.inf:
        return (parts[0] / length, parts[1] / length, parts[2] / length, parts[3] / length)
    raise Refused(f"A card's {key} must be a quaternion [x, y, z, w] or three Euler angles.")


def _scale(spec: Spec, key: str) -> Vec3:
    if (value := spec.get(key)) is None:
        return (1.0, 1.0, 1.0)
    found = _numbers([value] * 3 if space.is_number(value) else value, 3)
    if found and min(found) > 0:
        return (found[0], found[1], found[2])
    raise Refused(f"A card's {key} must be three positive numbers, or one.")


def _choice(spec: Spec, key: str, choices: tuple[str, ...]) -> str | None:
    value = spec.get(key)
    if value is None or (isinstance(value, str) and value in choices):
        return value
    raise Refused(f"A card's {key} must be one of: {', '.join(choices)}.")


def _layers(value: object) -> list[str]:
    if value is None:
        return []
    if isinstance(value, list | tuple) and all(isinstance(layer, str) for layer in value):
        return list(value)
    raise Refused("A card's layers must be a list of names, such as ['walk'].")


def _is_name(value: object) -> bool:
    return isinstance(value, str) and re.match(NAME_PATTERN, value) is not None


def _behaviors(value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    names: Sequence[Any] = value if isinstance(value, list | tuple) else [None]
    if len(names) <= MAX_BEHAVIORS and all(map(_is_name, names)):
        return tuple(dict.fromkeys(names))
    raise Refused(
        f"A card's behaviorModules must be a list of up to {MAX_BEHAVIORS} names, such as ['Spin']."
    )


def _parent(value: object) -> str | None:
    if value is None or (isinstance(value, str) and re.match(CARD_ID_PATTERN, value)):
        return value
    raise Refused("A card's parent must be the id of another card.")


def _file(spec: Spec, url_key: str, hash_key: str, upload: str) -> tuple[str, str | None] | None:
    if (url := spec.get(url_key)) is None:
        return None
    if not (isinstance(url, str) and MXC.fullmatch(url)):
        raise Refused(
            f"A card's {url_key} must be an mxc:// URL, and nothing else is fetched. "
            f"Upload the file with client.{upload}."
        )
    sha256 = spec.get(hash_key)
    if sha256 is not None and not (isinstance(sha256, str) and _SHA256.fullmatch(sha256)):
        raise Refused(f"A card's {hash_key} must be 64 hex digits, or left out.")
    return url, sha256 and sha256.lower()


def _model(spec: Spec) -> Model | None:
    if (file := _file(spec, "dataLocation", "dataSha256", "upload_model")) is None:
        return None
    return Model(
        *file,
        _position(spec, "dataTranslation"),
        _rotation(spec, "dataRotation"),
        _scale(spec, "dataScale"),
    )


def _mass(value: object) -> float | None:
    if value is None or (space.is_number(value) and MASS_KG[0] <= value <= MASS_KG[1]):
        return value
    raise Refused(f"A card's mass must be a number of kg from {MASS_KG[0]} to {MASS_KG[1]:,.0f}.")


def _sound(value: object) -> Playback | None:
    if value is None:
        return None
    fields: Spec = value if isinstance(value, dict) else {"url": value}
    url, volume, start = fields.get("url"), fields.get("volume", 1), fields.get("start")
    if not (isinstance(url, str) and MXC.fullmatch(url)):
        raise Refused(
            "A card's sound needs an mxc:// URL, and nothing else is fetched. "
            "Upload the file with client.upload_sound."
        )
    loop = fields.get("loop", start is None)
    known = fields.keys() <= {"url", "volume", "loop", "start"}
    if not (known and isinstance(loop, bool) and space.is_number(volume) and 0 <= volume <= 1):
        raise Refused("A card's sound takes url, volume from 0 to 1, loop and start.")
    if not (loop if start is None else space.is_number(start) and 0 <= start <= MAX_START_S):
        raise Refused(
            "A card's sound must loop or have a start, in seconds by the world's clock, "
            "as in {'url': url, 'start': world.time + 0.5}."
        )
    return Playback(url, volume, loop, start)


def _motion(value: object) -> Motion | None:
    if value is None:
        return None
    fields = value if isinstance(value, dict) else {"by": None}
    by, spin = (_numbers(fields.get(key, space.ORIGIN), 3) for key in ("by", "spin"))
    seconds = fields.get("seconds", 10)
    known = fields.keys() <= {"by", "seconds", "spin"}
    if not (known and by and spin and space.is_number(seconds) and 0.1 <= seconds <= 86_400):
        raise Refused(
            "A card's motion takes by and spin, each three numbers, and seconds from 0.1 to "
            "86,400, as in {'by': [0, 3, 0], 'seconds': 8}."
        )
    if math.hypot(*by) * math.pi / seconds > MAX_MOTION_MPS or math.hypot(*spin) > MAX_SPIN_PER_S:
        raise Refused(
            f"A card's motion may reach {MAX_MOTION_MPS:.0f} m/s and {MAX_SPIN_PER_S:.0f} radians "
            "a second. Give it more seconds, or less spin."
        )
    return Motion((by[0], by[1], by[2]), seconds, (spin[0], spin[1], spin[2]))
