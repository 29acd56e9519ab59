"""The cards that a scene's bodies become."""

from msgspec.structs import replace

from worldroom.worlds.cards import Form, Spec
from worldroom.worlds.ground import Ground
from worldroom.worlds.scene import SceneBody

OWNER = "scene"
FIXED_KEYS = ("body", "shape", "scale", "parent", "type", "motion")
"""The file decides these."""
_PREFIX = "scene-"
_MAX_NAME = 200


def is_scenes(card_id: str) -> bool:
    return card_id.startswith(_PREFIX)


def id_of(ground: Ground, node: int) -> str:
    """The same for every host and every upload of the file."""
    return f"{_PREFIX}{ground.sha256[:12]}-{node}"


def bodies_by_id(ground: Ground) -> dict[str, SceneBody]:
    return {id_of(ground, body.node): body for body in ground.bodies}


def plain_name(name: str) -> str:
    return name[:_MAX_NAME].encode(errors="replace").decode()


def first_spec(body: SceneBody) -> Spec:
    return {
        "name": plain_name(body.name),
        "body": body.kind,
        "translation": [round(float(coordinate), 4) for coordinate in body.position],
        "rotation": [round(float(part), 5) for part in body.rotation],
    }


def as_in_file(form: Form, body: SceneBody) -> Form:
    return replace(
        form,
        body=body.kind,
        shape=None,
        scale=(1.0, 1.0, 1.0),
        parent=None,
        model=None,
        slab=False,
        motion=None,
        mass_kg=form.mass_kg or body.mass_kg,
    )
