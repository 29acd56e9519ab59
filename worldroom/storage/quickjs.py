"""Compiling QuickJS, and keeping the result."""

import contextlib
import hashlib
import platform
import threading
from importlib import metadata, resources
from pathlib import Path
from typing import TYPE_CHECKING

from worldroom.storage.folders import write_private
from worldroom.worlds.behaviors.calls import Sandbox
from worldroom.worlds.errors import WorldroomError

if TYPE_CHECKING:
    import wasmtime

    from worldroom.worlds.behaviors.scripts.machine import Blueprint

_DIGEST_BYTES = 32

_lock = threading.Lock()
_blueprint: "Blueprint | None" = None


def open_sandbox(data_dir: Path | None) -> Sandbox:
    """Blocks. Raises WorldroomError. With no folder, nothing is read from or kept on disk."""
    global _blueprint
    try:
        # Only a host that has scripts loads wasmtime.
        from worldroom.worlds.behaviors.scripts.sandbox import ScriptSandbox

        with _lock:
            _blueprint = _blueprint or _prepare(data_dir)
    except Exception as error:
        raise WorldroomError(
            f"This host cannot run scripts, since its sandbox did not start ({error!s:.200}). "
            "Its operator can reinstall worldroom, with wasmtime and quickjs-rs."
        ) from error
    return ScriptSandbox(_blueprint)


def _prepare(data_dir: Path | None) -> "Blueprint":
    import wasmtime

    from worldroom.worlds.behaviors import scripts
    from worldroom.worlds.behaviors.scripts.machine import Blueprint, configuration

    engine = wasmtime.Engine(configuration())
    wasm = metadata.distribution("quickjs-rs").locate_file("quickjs_rs/_guest.wasm")
    module = _compile(engine, Path(str(wasm)).read_bytes(), data_dir)
    prelude = (resources.files(scripts) / "prelude.js").read_text(encoding="utf-8")
    return Blueprint(engine, module, prelude)


def _compile(engine: "wasmtime.Engine", wasm: bytes, data_dir: Path | None) -> "wasmtime.Module":
    """The copy is machine code that wasmtime runs unchecked, so it starts with its SHA-256.
    wasmtime itself refuses one made with other settings, or for another processor."""
    import wasmtime

    if data_dir is None:
        return wasmtime.Module(engine, wasm)
    versions = (metadata.version("wasmtime"), hashlib.sha256(wasm).hexdigest()[:16])
    path = data_dir / "compiled" / f"quickjs-{'-'.join(versions)}-{platform.machine()}"
    with contextlib.suppress(OSError, wasmtime.WasmtimeError):
        kept = path.read_bytes()
        if hashlib.sha256(code := kept[_DIGEST_BYTES:]).digest() == kept[:_DIGEST_BYTES]:
            return wasmtime.Module.deserialize(engine, code)
    module = wasmtime.Module(engine, wasm)
    with contextlib.suppress(OSError, WorldroomError):
        code = bytes(module.serialize())
        write_private(path, hashlib.sha256(code).digest() + code)
        for other in set(path.parent.glob("quickjs-*")) - {path}:
            other.unlink()
    return module
