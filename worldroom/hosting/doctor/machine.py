"""The disk and the sound libraries. Every function blocks."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

import numpy as np

from worldroom.audio import devices, opus
from worldroom.audio.frames import rms
from worldroom.audio.panning import HrtfPanner
from worldroom.hosting.doctor.checks import Finding, counted, size_of
from worldroom.replication.voice.packets import FRAME_SAMPLES, SAMPLES_PER_S
from worldroom.storage.cache import MAX_CACHE_BYTES
from worldroom.worlds.errors import WorldroomError

LEAST_FREE_BYTES = 100 * 2**20
AMPLE_FREE_BYTES = 2 * MAX_CACHE_BYTES
_OR_ELSEWHERE = "or choose another folder with data_dir (WORLDROOM_DATA_DIR)."


def other_owner(folder: Path) -> int | None:
    """The user whose data it is, if this is root, who would leave files that they cannot open."""
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        for path in (folder / "devices", folder):
            with contextlib.suppress(OSError):
                return path.stat().st_uid or None
    return None


def check_disk(folder: Path) -> Finding:
    if owner := other_owner(folder):
        raise WorldroomError(
            f"{folder} belongs to user {owner}, and this is root. Run the check as "
            f"the host's own user: sudo -u '#{owner}' worldroom doctor"
        )
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        free = shutil.disk_usage(nearest).free
        if free < LEAST_FREE_BYTES:
            raise WorldroomError(
                f"The disk of {folder} has {size_of(free)} free, and a full one refuses every "
                f"edit. Make room, {_OR_ELSEWHERE}"
            )
        _write_a_journal(nearest)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise WorldroomError(
            f"Cannot write in {folder}: {cause}. Fix that, {_OR_ELSEWHERE}"
        ) from None
    notes = []
    if nearest == folder:
        _check_contents(folder)
        if os.name == "posix" and folder.stat().st_mode & 0o022:
            notes.append(f"Other users can replace its files. Run: chmod go-w {folder}")
    if free < AMPLE_FREE_BYTES:
        notes.append(f"The media cache alone may grow to {size_of(MAX_CACHE_BYTES)}. Make room.")
    return Finding(f"{folder} can be written, with {size_of(free)} free.", " ".join(notes))


def _write_a_journal(folder: Path) -> None:
    """SQLite locks and syncs, which some network file systems cannot."""
    with (
        tempfile.TemporaryDirectory(prefix=".doctor-", dir=folder) as scratch,
        contextlib.closing(sqlite3.connect(Path(scratch) / "trial")) as database,
    ):
        database.execute("CREATE TABLE trial AS SELECT randomblob(65536)")


def _check_contents(folder: Path) -> None:
    for pattern in ("login.json", "devices", "devices/*", "journals", "journals/*", "journals/*/*"):
        for path in folder.glob(pattern):
            if not os.access(path, os.R_OK | os.W_OK) and path.exists():
                raise WorldroomError(
                    f"This user cannot write {path}. A command run as root leaves such files. "
                    f"Give them back: sudo chown -R USER {folder}"
                )
    with contextlib.suppress(FileNotFoundError):
        if os.name == "posix" and _others_can_read(login := folder / "login.json"):
            raise WorldroomError(f"Other users can read the access token. Run: chmod 600 {login}")


def _others_can_read(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o004 and path.parent.stat().st_mode & 0o001)


def check_audio() -> Finding:
    try:
        _pass_a_tone_through_opus()
    except (OSError, ImportError) as error:
        raise WorldroomError(f"libopus does not load: {error}. Reinstall the av package.") from None
    only_for_text = "A host needs none. Only talking from `worldroom join --text` does."
    try:
        HrtfPanner().close()
        speakers, microphones = devices.speaker_names(), devices.microphone_names()
    except WorldroomError as error:
        return Finding("Opus works.", f"A host needs no more. {error}")
    found = f"{counted(len(speakers), 'output')} and {counted(len(microphones), 'microphone')}"
    advice = "" if speakers and microphones else f"A sound device is missing. {only_for_text}"
    return Finding(f"Opus and OpenAL work, with {found}.", advice)


def _pass_a_tone_through_opus() -> None:
    encoder, decoder = opus.Encoder(), opus.Decoder()
    seconds = np.arange(10 * FRAME_SAMPLES, dtype=np.float32) / SAMPLES_PER_S
    frames = (0.5 * np.sin(2 * np.pi * 440 * seconds)).astype(np.float32).reshape(10, -1)
    heard = [decoder.decode(encoder.encode(frame), FRAME_SAMPLES) for frame in frames]
    if not 0.7 < rms(heard[-1]) / rms(frames[-1]) < 1.3:
        raise WorldroomError("A tone does not come back through Opus. Reinstall the av package.")
