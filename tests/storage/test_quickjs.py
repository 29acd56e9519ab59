"""Compiling the sandbox, and the copy on disk. A tiny module stands in where any would do."""

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import wasmtime

from worldroom import WorldroomError
from worldroom.storage import quickjs
from worldroom.worlds.behaviors.scripts.machine import configuration


def compiled(folder, name="f", config=None):
    wasm = bytes(wasmtime.wat2wasm(f'(module (func (export "{name}")))'))
    module = quickjs._compile(wasmtime.Engine(config or configuration()), wasm, folder)
    assert [each.name for each in module.exports] == [name]
    return list((folder / "compiled").glob("*"))


def test_a_private_copy_is_kept_reused_and_replaced_for_another_build(tmp_path):
    [path] = compiled(tmp_path)
    written = path.stat()
    assert stat.S_IMODE(written.st_mode) == 0o600
    assert compiled(tmp_path) == [path] and path.stat().st_ino == written.st_ino
    [other] = compiled(tmp_path, "g")
    assert other != path


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:900] + b"?" + data[901:]])
def test_a_damaged_copy_is_compiled_again(tmp_path, damage):
    [path] = compiled(tmp_path)
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert compiled(tmp_path) == [path] and path.read_bytes() == whole


def test_a_copy_that_would_burn_no_fuel_is_not_used(tmp_path):
    [path] = compiled(tmp_path, config=wasmtime.Config())
    unmetered = path.read_bytes()
    assert compiled(tmp_path) == [path] and path.read_bytes() != unmetered


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "compiled").write_text("a file is in the way")
    assert compiled(tmp_path) == []


def test_threads_share_one_compilation_and_no_sandbox():
    with ThreadPoolExecutor(3) as pool:
        sandboxes = list(pool.map(quickjs.open_sandbox, [None] * 3))
    assert len(set(sandboxes)) == 3 and len({each._blueprint for each in sandboxes}) == 1


def test_a_broken_install_is_named(monkeypatch):
    monkeypatch.setattr(quickjs, "_blueprint", None)
    monkeypatch.setattr(quickjs.Path, "read_bytes", lambda _: b"not WebAssembly")
    with pytest.raises(WorldroomError, match="reinstall"):
        quickjs.open_sandbox(None)
