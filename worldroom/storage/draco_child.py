"""The child of `draco_trial`. Runs as a script, which spares it the import of worldroom.

arguments  seconds of processor time, bytes of memory
stdin      (length:u32  stream)...
stdout     one byte when ready, then one for each stream decoded
"""

import contextlib
import signal
import sys

import DracoPy


def main() -> None:
    if sys.platform != "win32":
        import resource

        memory = int(sys.argv[2])
        with contextlib.suppress(ValueError, OSError):  # a lower limit holds, or this is macOS
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))
    while True:
        sys.stdout.buffer.write(b".")
        sys.stdout.buffer.flush()
        length = sys.stdin.buffer.read(4)
        if not length:
            return
        DracoPy.decode(sys.stdin.buffer.read(int.from_bytes(length, "little")))


if __name__ == "__main__":
    main()
