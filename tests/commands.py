"""Running the real `worldroom` command."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE
from dataclasses import dataclass


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.status == 0, self.stderr
        [line] = self.stdout.splitlines()
        return json.loads(line)

    @property
    def complaint(self):
        """The one line of a clean failure."""
        assert (self.status, self.stdout) == (1, ""), self
        [line] = self.stderr.splitlines()
        return line


@dataclass
class Service:
    process: asyncio.subprocess.Process
    ready: dict

    async def finished(self):
        stdout, stderr = await asyncio.wait_for(self.process.communicate(), 40)
        return Result(self.process.returncode, stdout.decode(), stderr.decode())

    async def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return await self.finished()


class Shell:
    """A user with a data folder of their own."""

    def __init__(self, data_dir, program=(sys.executable, "-m", "worldroom"), **env):
        self.data_dir = data_dir
        self._program = program
        self._env = {"WORLDROOM_DATA_DIR": str(data_dir), **env}

    async def spawn(self, *arguments):
        return await asyncio.create_subprocess_exec(
            *self._program,
            *map(str, arguments),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=os.environ | self._env,
            cwd=self.data_dir.parent,
        )

    async def run(self, *arguments, stdin=b""):
        process = await self.spawn(*arguments)
        try:
            stdout, stderr = await asyncio.wait_for(process.communicate(stdin), 90)
        finally:
            await _end(process)
        return Result(process.returncode, stdout.decode(), stderr.decode())

    async def log_in(self, account):
        arguments = ("login", account.user_id, "--homeserver", account.homeserver, "--token-stdin")
        assert (await self.run(*arguments, stdin=account.access_token.encode())).status == 0

    @contextlib.asynccontextmanager
    async def service(self, *arguments):
        process = await self.spawn(*arguments, "--json")
        try:
            line = await asyncio.wait_for(process.stdout.readline(), 90)
            assert line, (await process.stderr.read()).decode()
            yield Service(process, json.loads(line))
        finally:
            await _end(process)


async def _end(process):
    if process.returncode is None:
        process.kill()
        await process.communicate()
