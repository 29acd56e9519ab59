"""One QuickJS, in one WebAssembly instance: the build from quickjs-rs, driven by its exports.

A handle is the address of a JavaScript value in the instance. An export that can fail returns 0 on
success, and writes its handle to an address that it is given.
"""

import struct
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

import msgspec
import wasmtime
from wasmtime import TrapCode

from worldroom.worlds.behaviors.scripts import crossing, limits
from worldroom.worlds.behaviors.scripts.crossing import Exports, Trapped, arity, define_import

_EXPORTS = (
    *("call_function", "eval_code", "free_value", "get_index", "get_string", "last_exception"),
    *("new_error", "new_from_json", "new_function", "new_undefined", "qjs_alloc", "qjs_free"),
    *("qjs_last_len", "qjs_last_ptr", "run_gc", "set_memory_limit"),
)
_BUFFER_BYTES = 8192
_NO_LIMIT = 0x7ABCDEF1
"""wasmtime limits the memory. QuickJS's own limit is set to this only so that it can be found."""
_HOST_FAILED = -1
_BAD_DESCRIPTOR = 8
_EXPLAINING_FUEL = 5_000_000
_NEARLY_FULL = limits.MEMORY_BYTES - 2**20

Cause = Literal["error", "fuel", "memory", "stack", "output"]
Entry = Literal["begin", "drive", "explain"]
"""The prelude's functions."""
_ENTRIES: tuple[Entry, ...] = ("begin", "drive", "explain")

_running: ContextVar["Machine"] = ContextVar("running")


class Stopped(Exception):
    """A script did not come to its end."""

    def __init__(self, cause: Cause, text: str = "", line: int | None = None) -> None:
        super().__init__(cause, text, line)
        self.cause: Cause = cause
        self.text = text
        self.line = line


def configuration() -> wasmtime.Config:
    config = wasmtime.Config()
    config.consume_fuel = True
    config.max_wasm_stack = limits.STACK_BYTES
    # By default each instance reserves over 4 GiB of addresses.
    config.memory_reservation = limits.MEMORY_BYTES
    config.memory_reservation_for_growth = 0
    config.memory_guard_size = 64 * 1024
    config.memory_may_move = False
    return config


@dataclass(frozen=True, slots=True)
class _Layout:
    """Addresses and handles that are the same in every instance."""

    buffer: int
    slot: int
    undefined: int
    entries: dict[Entry, int]
    blocks: int
    """Where QuickJS counts its allocations."""


class Blueprint:
    """QuickJS as it is once the prelude has run. Any thread may make machines from it."""

    def __init__(self, engine: wasmtime.Engine, module: wasmtime.Module, prelude: str) -> None:
        self._engine, self._module = engine, module
        self._arities = {
            each.name: arity(each.type) for each in module.exports if each.name in _EXPORTS
        }
        self._linker = wasmtime.Linker(engine)
        crossing.never_free(engine, module, self._linker)
        for wanted in module.imports:
            if wanted.name in _IMPORTS:
                define_import(self._linker, wanted, _IMPORTS[wanted.name])
            elif isinstance(kind := wanted.type, wasmtime.FuncType) and wanted.name:
                # WASI and the module loader: no clock, entropy, environment, file or module.
                stub = _stub(wanted.name, bool(kind.results))
                self._linker.define_func(wanted.module, wanted.name, kind, stub)
        exports = self._instantiate()
        blank = exports.read(0, exports.size())
        self.layout = _run_prelude(exports, prelude)
        image = exports.read(0, exports.size())
        # Before the module's data there is only the stack, which is unused between calls.
        self._start = (len(blank) - len(blank.lstrip(b"\0"))) // 4096 * 4096
        self._image, self._size = image[self._start :].rstrip(b"\0"), len(image)

    def copy(self) -> Exports:
        exports = self._instantiate()
        exports.grow_to(self._size)
        exports.write(self._start, self._image)
        return exports

    def _instantiate(self) -> Exports:
        store = crossing.Store(self._engine)
        store.set_limits(memory_size=limits.MEMORY_BYTES)
        store.set_fuel(limits.CALL_FUEL)
        return Exports(store, self._linker.instantiate(store, self._module), self._arities)


class Machine:
    """Its memory is freed with the last reference to it."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.exports = blueprint.copy()
        self.broken = False
        """It has trapped, or is full, and must not be entered again."""
        self._layout = blueprint.layout
        self._answer: Callable[[bytes], bytes] | None = None
        self._failure: BaseException | None = None
        """From within a call to the host, which cannot raise through WebAssembly."""
        self._interrupted = False
        self._uncounted = 0
        self.refuel()

    def refuel(self) -> None:
        self._uncounted, self._interrupted = 0, False
        self.exports.set_fuel(limits.CALL_FUEL + limits.GRACE_FUEL)

    def burn(self, fuel: int) -> None:
        left = self.exports.fuel() - fuel
        self._uncounted += max(-left, 0)
        self.exports.set_fuel(left)

    def burnt(self) -> int:
        """Since it was last refuelled."""
        return limits.CALL_FUEL + limits.GRACE_FUEL - self.exports.fuel() + self._uncounted

    def blocks(self) -> int:
        """How many allocations are alive. This build does not know their sizes."""
        return self.exports.word(self._layout.blocks)

    def collect_garbage(self) -> None:
        """Between calls."""
        self.refuel()
        try:
            self.exports.call("run_gc")
        except Trapped:
            self.broken = True

    def evaluate(self, source: str, answer: Callable[[bytes], bytes]) -> None:
        """As strict global code. Raises Stopped."""
        data = source.encode(errors="replace")
        self._enter(lambda: self._give("eval_code", data), answer)

    def enter(self, entry: Entry, answer: Callable[[bytes], bytes]) -> None:
        """`answer` is given each message that the prelude sends, as JSON, and returns JSON.
        Raises Stopped, or what `answer` raised."""
        self._enter(lambda: self._apply(entry, self._layout.undefined), answer)

    def _enter(self, work: Callable[[], int | None], answer: Callable[[bytes], bytes]) -> None:
        assert not self.broken
        token = _running.set(self)
        self._answer, trap = answer, None
        try:
            try:
                if (handle := work()) is not None and self._failure is None:
                    self.exports.call("free_value", handle)
                    return
            except Trapped as trapped:
                self.broken, trap = True, trapped.with_traceback(None)
            self._answer = None
            raise self._diagnose(trap)
        finally:
            self._answer = self._failure = None
            _running.reset(token)

    def _diagnose(self, trap: Trapped | None) -> BaseException:
        if isinstance(self._failure, Trapped):
            trap = self._failure
        elif self._failure is not None and not isinstance(self._failure, Stopped):
            return self._failure
        interrupted, full = self._interrupted, self.exports.size() >= _NEARLY_FULL
        told = self._explain(trap is not None)
        text, line = told or ("It failed, and its error cannot be read.", None)
        if isinstance(self._failure, Stopped):
            return Stopped(self._failure.cause, self._failure.text, line if trap else None)
        if interrupted or (trap and trap.code is TrapCode.OUT_OF_FUEL):
            return Stopped("fuel", line=line)
        if trap and trap.code in (TrapCode.STACK_OVERFLOW, TrapCode.MEMORY_OUT_OF_BOUNDS):
            return Stopped("stack", line=line)
        # With no room for an error, QuickJS throws null.
        if text.endswith("out of memory") or (full and (trap or not told or text == "null")):
            self.broken = True
            return Stopped("memory", line=line)
        return Stopped("error", "The JavaScript engine failed." if trap else text, line)

    def _explain(self, trapped: bool) -> tuple[str, int | None] | None:
        """After a trap the script's frames are still in place, so a new error knows its line."""
        burnt = self.burnt()
        self.exports.set_fuel(_EXPLAINING_FUEL + limits.GRACE_FUEL)
        try:
            if trapped:
                error = self._give("new_error", b"trap")
            else:
                error = self._result(self.exports.call("last_exception", self._layout.slot))
            if error is None or (told := self._apply("explain", error)) is None:
                return None
            data = self._text(told)
            for handle in (error, told):
                self.exports.call("free_value", handle)
            text, line = msgspec.json.decode(data, type=tuple[str, int])
            return text[: limits.MAX_MESSAGE], line if 0 < line < 2**31 else None
        except (Trapped, Stopped, ValueError, msgspec.DecodeError):
            self.broken = True
            return None
        finally:
            used = _EXPLAINING_FUEL + limits.GRACE_FUEL - self.exports.fuel()
            self.refuel()
            self.burn(burnt + used)

    def _called(self, arguments: int, count: int) -> int:
        if self._answer is None or self._failure is not None or count != 1:
            return _HOST_FAILED
        try:
            answer = self._answer(self._text(self.exports.word(arguments)))
            if (made := self._give("new_from_json", answer)) is None:
                raise Stopped("memory")
        except BaseException as error:
            self._failure, self.broken = error, True
            self._uncounted -= self.exports.fuel()
            self.exports.set_fuel(0)  # so that the script cannot catch it and go on
            return _HOST_FAILED
        return made

    def _apply(self, entry: Entry, argument: int) -> int | None:
        layout = self._layout
        self.exports.write(layout.buffer, struct.pack("<I", argument))
        function, this = layout.entries[entry], layout.undefined
        status = self.exports.call("call_function", function, this, layout.buffer, 1, layout.slot)
        return self._result(status)

    def _give(self, export: str, data: bytes) -> int | None:
        exports, large = self.exports, len(data) > _BUFFER_BYTES or export == "eval_code"
        address = exports.call("qjs_alloc", len(data) + 1) if large else self._layout.buffer
        if not address:
            raise Trapped(TrapCode.ALLOCATION_TOO_LARGE)
        exports.write(address, data)
        handle = self._result(exports.call(export, address, len(data), self._layout.slot))
        if large:
            exports.call("qjs_free", address, len(data) + 1)
        return handle

    def _result(self, status: int) -> int | None:
        return None if status else self.exports.word(self._layout.slot)

    def _text(self, handle: int) -> bytes:
        exports = self.exports
        if exports.call("get_string", handle):
            return b""
        if (length := exports.call("qjs_last_len")) > limits.MAX_OUT_BYTES:
            raise Stopped("output")
        return exports.read(exports.call("qjs_last_ptr"), length)


def _host_call(_name: int, _length: int, _this: int, count: int, arguments: int) -> int:
    return _running.get()._called(arguments, count)


def _host_interrupt() -> int:
    """QuickJS asks now and then. A yes throws an error that no script can catch."""
    machine = _running.get(None)
    if machine is None or machine.exports.fuel() > limits.GRACE_FUEL:
        return 0
    machine._interrupted = True
    return 1


_IMPORTS: dict[str | None, Callable[..., int]] = {
    "host_call": _host_call,
    "host_interrupt": _host_interrupt,
}


def _stub(name: str, has_result: bool) -> Callable[..., int | None]:
    def called(*_: int) -> int | None:
        if (machine := _running.get(None)) is not None:
            machine.burn(2 * limits.CROSSING_FUEL)
        return (_BAD_DESCRIPTOR if name.startswith("fd_") else 0) if has_result else None

    return called


def _run_prelude(exports: Exports, prelude: str) -> _Layout:
    buffer, slot = exports.call("qjs_alloc", _BUFFER_BYTES), exports.call("qjs_alloc", 4)

    def put(data: bytes) -> tuple[int, int]:
        exports.write(address := exports.call("qjs_alloc", len(data)), data)
        return address, len(data)

    def result(export: str, *arguments: int) -> int:
        if exports.call(export, *arguments, slot):
            raise wasmtime.WasmtimeError(f"the prelude failed in {export}")
        return exports.word(slot)

    exports.call("set_memory_limit", _NO_LIMIT)
    # Through eval, its frames have another file name than the script's.
    start = result("eval_code", *put(b"(0, eval)(%b)" % msgspec.json.encode(prelude)))
    undefined, host = exports.call("new_undefined"), exports.call("new_function", *put(b"host"))
    exports.write(buffer, struct.pack("<I", host))
    listed = result("call_function", start, undefined, buffer, 1)
    entries = {name: result("get_index", listed, index) for index, name in enumerate(_ENTRIES)}
    return _Layout(buffer, slot, undefined, entries, _find_blocks(exports))


def _find_blocks(exports: Exports) -> int:
    """QuickJS keeps three numbers in a row: its allocations, 8 bytes for each, and its limit."""
    memory, limit, at = exports.read(0, exports.size()), struct.pack("<I", _NO_LIMIT), 8
    while (at := memory.find(limit, at + 1)) > 0:
        count, size = struct.unpack_from("<II", memory, at - 8)
        if count and size == 8 * count:
            return at - 8
    raise wasmtime.WasmtimeError("this is not the expected build of QuickJS")
