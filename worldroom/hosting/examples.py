"""The repository's examples, which the demo runs as they are."""

import importlib.util
from pathlib import Path
from types import ModuleType

_PACKED = Path(__file__).with_name("packed_examples")
"""Where the build puts them in a wheel."""

FOLDER = _PACKED if _PACKED.is_dir() else Path(__file__).parents[2] / "examples"


def load(name: str) -> ModuleType:
    """`name` is a Python file's path within the examples."""
    spec = importlib.util.spec_from_file_location(f"example_{Path(name).stem}", FOLDER / name)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
