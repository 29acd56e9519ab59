"""Runs the module that its first argument names, and stops it when standard input closes, so that
it dies with its parent."""

import gc
import os
import runpy
import signal
import sys
import threading


def _stop_when_orphaned() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    gc.disable()  # while it starts: Synapse and our own commands each see to it from then on
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
