"""What `pip install` gives someone who has no checkout."""

import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import aiohttp

from commands import Shell

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


async def test_a_wheel_built_from_the_source_archive_runs_the_demo_with_its_viewer(
    tmp_path, data_dir
):
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    [archive] = tmp_path.glob("*.tar.gz")
    options = ("--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-index")
    run(sys.executable, "-m", "pip", "wheel", *options, "-w", tmp_path, archive)
    [wheel] = tmp_path.glob("*.whl")

    # The dependencies are borrowed from this environment; worldroom itself is not.
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", *options, wheel)
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = run(python, "-c", "import worldroom; print(worldroom.__file__)", cwd=tmp_path)
    assert where.startswith(str(packages))

    shell = Shell(data_dir, program=[tmp_path / "env" / "bin" / "worldroom"], PATH="/nonexistent")
    async with shell.service("demo", "--no-open") as demo, aiohttp.ClientSession() as http:
        base = demo.ready["url"].split("#")[0]
        page = await (await http.get(base)).text()
        script = await http.get(base + re.search(r'<script[^>]* src="([^"]+)"', page)[1])
        viewer = re.search(r"enter-[\w-]+\.js", await script.text())[0]
        viewer = await http.get(f"{base}assets/{viewer}")
        assert viewer.status == 200 and len(await viewer.read()) > 100_000
        static = packages / "worldroom" / "hosting" / "static"
        for name in ("draco.js", "draco.wasm", "basis.js", "basis.wasm"):
            [path] = static.glob(f"decoders/*/{name}")
            served = await http.get(base + path.relative_to(static).as_posix())
            assert await served.read() == path.read_bytes()
        assert (await demo.stop()).status == 0
