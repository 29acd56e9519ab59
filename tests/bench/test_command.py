"""`worldroom bench`, on all its real parts. No figure that depends on speed is judged."""

import asyncio
import contextlib
import signal

import psutil
import pytest
from PIL import Image

from commands import Shell
from waiting import until

PROMISED = [
    "host_cores",
    "floor_cores",
    "pose_age_p99_ms",
    "tick_p99_ms",
    "down_bytes_per_s",
    "host_rss_mb",
]


async def test_it_runs_a_crowd_and_its_baselines_and_plots_them(data_dir):
    shell = Shell(data_dir, WORLDROOM_CONFIG="no such file", WORLDROOM_RELAY_ONLY="true")
    plot = data_dir.parent / "Ma foule à moi.PNG"
    ran = await shell.run(
        "bench", "--sweep", 2, "--seconds", 1, "--baselines", "--plot", plot, "--json"
    )
    figures = ran.json
    assert (figures["peers"], figures["problems"], figures["voice_delivered"]) == (2, [], 1)
    assert all(figures[key] > 0 for key in (*PROMISED, "own_links_cores", "voice_delay_p99_ms"))
    [mesh] = figures["mesh"]
    assert mesh["peers"] == 2 and mesh["cores"] > 0 and mesh["down_bytes_per_s"] > 0
    assert Image.open(plot).width > 1000 and not data_dir.exists()
    assert len(ran.stderr.splitlines()) == 2, ran.stderr


@pytest.mark.parametrize("whom", ["bench", "host"])
async def test_an_interruption_or_a_dead_host_leaves_no_child_and_no_file(data_dir, tmp_path, whom):
    (scratch := tmp_path / "scratch").mkdir()
    process = await Shell(data_dir, TMPDIR=str(scratch)).spawn("bench", "--peers", 1)

    def host_with_a_link():
        for child in psutil.Process(process.pid).children():
            with contextlib.suppress(psutil.Error):  # a library's own short-lived child
                if "host" in child.cmdline() and child.net_connections("udp"):
                    return child

    try:
        host = await until(host_with_a_link, 90)
        children = psutil.Process(process.pid).children()
        host.kill() if whom == "host" else process.send_signal(signal.SIGINT)
        stdout, stderr = await asyncio.wait_for(process.communicate(), 60)
    finally:
        if process.returncode is None:
            process.kill()
    assert (process.returncode, stdout) == (whom == "host", b"") and b"Traceback" not in stderr
    assert (b"The host stopped" in stderr) == (whom == "host")
    assert not any(child.is_running() for child in children) and not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("--peers", 257), 2, "256"),
        (("--seconds", "nan"), 2, "300"),
        (("--sweep", "25,many"), 2, "25,50,100"),
        (("--plot", "nowhere/crowd.png"), 1, "Cannot write"),
    ],
)
async def test_a_wrong_call_is_refused_before_anything_runs(data_dir, arguments, status, words):
    ran = await Shell(data_dir).run("bench", *arguments)
    [line] = ran.stderr.splitlines()
    assert ran.status == status and words in line
