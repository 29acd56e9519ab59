"""Runs Synapse, and stops it when standard input closes, so that it dies with its parent."""

import gc
import os
import runpy
import signal
import threading


def _stop_when_orphaned() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    gc.disable()  # Synapse does so too once it has started, and collects by its own timer
    runpy.run_module("synapse.app.homeserver", run_name="__main__")
