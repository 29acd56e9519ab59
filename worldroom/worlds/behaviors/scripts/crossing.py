"""Calls into and out of WebAssembly, through wasmtime's C interface.

This is the one module that uses what is private to wasmtime-py. Its public calls look up types each
time, and cost twenty times as much. Here every parameter and result is an i32, which `Exports` and
`define_import` check once.
"""

import atexit
import ctypes
import struct
import sys
from collections.abc import Callable
from ctypes import PYFUNCTYPE, addressof, c_size_t, c_uint64, c_void_p
from typing import Any

import wasmtime
from wasmtime import _ffi

_MAX_VALUES = 5
_VALUE_BYTES = ctypes.sizeof(_ffi.wasmtime_val_raw_t)
_LAYOUTS = [struct.Struct("<" + f"I{_VALUE_BYTES - 4}x" * n) for n in range(_MAX_VALUES + 1)]
_CAPACITY = c_size_t(_MAX_VALUES)
_Values = ctypes.c_char * (_VALUE_BYTES * _MAX_VALUES)
_read_word = struct.Struct("<I").unpack_from
_write_result = struct.Struct("<i").pack_into
_Callback = ctypes.CFUNCTYPE(c_size_t, c_void_p, c_void_p, c_void_p, c_size_t)
_callbacks: list[object] = []
"""C holds their addresses for as long as the process lasts."""


def _bind(name: str, result: Any, *parameters: Any) -> Any:
    """These keep the GIL. Winning it back from a busy thread would take 5 ms a call."""
    return PYFUNCTYPE(result, *parameters)((name, _ffi.dll))


_call = _bind("wasmtime_func_call_unchecked", c_void_p, *[c_void_p] * 3, c_size_t, c_void_p)
_get_fuel = _bind("wasmtime_context_get_fuel", c_void_p, c_void_p, c_void_p)
_set_fuel = _bind("wasmtime_context_set_fuel", c_void_p, c_void_p, c_uint64)
_data_size = _bind("wasmtime_memory_data_size", c_size_t, c_void_p, c_void_p)


class Trapped(Exception):
    """The instance was stopped in the middle of something, and cannot be relied on again."""

    def __init__(self, code: wasmtime.TrapCode | None) -> None:
        super().__init__(code)
        self.code = code


class Store(wasmtime.Store):
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():  # as in `never_free`
            self.close()


def never_free(*parts: wasmtime.Engine | wasmtime.Module | wasmtime.Linker) -> None:
    """As Python exits, wasmtime-py's modules go first, and freeing would print tracebacks."""
    for part in parts:
        atexit.register(part._consume)


def arity(kind: object) -> int:
    """How many parameters a function has. Raises TypeError unless it deals only in i32."""
    if isinstance(kind, wasmtime.FuncType):
        types = {*map(str, kind.params), *map(str, kind.results)}
        if types <= {"i32"} and len(kind.params) <= _MAX_VALUES and len(kind.results) <= 1:
            return len(kind.params)
    raise TypeError("This function does not deal only in i32.")


def define_import(
    linker: wasmtime.Linker, wanted: wasmtime.ImportType, answer: Callable[..., int]
) -> None:
    """`answer` must not raise."""
    kind = wanted.type
    layout = _LAYOUTS[arity(kind)]
    assert isinstance(kind, wasmtime.FuncType) and kind.results

    def called(_env: int, _caller: int, address: int, _count: int) -> int:
        values = _Values.from_address(address)
        _write_result(values, 0, answer(*layout.unpack_from(values)))
        return 0

    _callbacks.append(callback := _Callback(called))
    module, name = wanted.module.encode(), (wanted.name or "").encode()
    define = _bind(
        "wasmtime_linker_define_func_unchecked",
        *(c_void_p, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, *[c_void_p] * 4),
    )
    if define(linker.ptr(), module, len(module), name, len(name), kind.ptr(), callback, None, None):
        raise wasmtime.WasmtimeError(f"{wanted.name} cannot be defined")


class Exports:
    """One instance's functions, fuel and memory. The memory must be one that never moves."""

    def __init__(
        self, store: wasmtime.Store, instance: wasmtime.Instance, arities: dict[str, int]
    ) -> None:
        """`arities` are of the functions that will be called, each from `arity`."""
        exported: Any = instance.exports(store)
        self._store = store
        self._exported = exported
        self._context = ctypes.cast(store._context(), c_void_p)
        self._functions = {
            name: (c_void_p(addressof(exported[name]._func)), _LAYOUTS[count].pack_into)
            for name, count in arities.items()
        }
        self._memory = addressof(exported["memory"]._memory)
        self._view = memoryview(b"")
        """Of as much memory as there was when its size was last asked."""
        self._fuel, self._trap = c_uint64(), c_void_p()
        self._fuel_at, self._trap_at = addressof(self._fuel), c_void_p(addressof(self._trap))

    def call(self, name: str, *arguments: int) -> int:
        """Raises Trapped. From a function that has no result, what it returns means nothing."""
        function, pack = self._functions[name]
        pack(values := _Values(), 0, *arguments)
        if error := _call(self._context, function, values, _CAPACITY, self._trap_at):
            _ffi.wasmtime_error_delete(ctypes.cast(error, ctypes.POINTER(_ffi.wasmtime_error_t)))
            raise Trapped(None)
        if trap := self._trap.value:
            self._trap.value = None
            pointer = ctypes.cast(trap, ctypes.POINTER(_ffi.wasm_trap_t))
            raise Trapped(wasmtime.Trap._from_ptr(pointer).trap_code)
        result: int = _read_word(values)[0]
        return result

    def fuel(self) -> int:
        _get_fuel(self._context, self._fuel_at)
        return self._fuel.value

    def set_fuel(self, fuel: int) -> None:
        _set_fuel(self._context, fuel if fuel > 0 else 0)

    def size(self) -> int:
        """Of the memory, in bytes. It never shrinks."""
        size: int = _data_size(self._context, self._memory)
        if size != len(self._view):
            buffer = self._exported["memory"].get_buffer_ptr(self._store)
            self._view = memoryview(buffer).cast("B")
        return size

    def grow_to(self, size: int) -> None:
        memory = self._exported["memory"]
        memory.grow(self._store, (size - self.size()) // memory.page_size(self._store))

    def word(self, address: int) -> int:
        if address + 4 > len(self._view):
            self._reach(address + 4)
        value: int = _read_word(self._view, address)[0]
        return value

    def read(self, address: int, length: int) -> bytes:
        if (end := address + length) > len(self._view):
            self._reach(end)
        return self._view[address:end].tobytes()

    def write(self, address: int, data: bytes) -> None:
        if (end := address + len(data)) > len(self._view):
            self._reach(end)
        self._view[address:end] = data

    def _reach(self, end: int) -> None:
        if end > self.size():
            raise Trapped(wasmtime.TrapCode.MEMORY_OUT_OF_BOUNDS)
