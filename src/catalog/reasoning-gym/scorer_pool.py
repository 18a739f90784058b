"""Sends answers to sandboxed scorers, and decides whose fault it is when one gives no score."""

from __future__ import annotations

import asyncio
import contextlib
import glob
import json
import os
import pickle
import signal
import sys
import sysconfig
from asyncio.subprocess import PIPE
from typing import Any, TypedDict

import reasoning_gym
import scorer_process
from rollpool_worker.errors import Refusal
from rollpool_worker.rows import Row

# A scorer takes one answer at a time, so that no answer can reach the process of another.
MAX_SCORERS = 8
# Another scorer starts once none has come free for this long.
PATIENCE_SECONDS = 0.5
START_SECONDS = 300
# A scorer keeps an answer's time limit itself. This much later, the scorer is taken to be stuck.
GRACE_SECONDS = 60

INTERPRETER = os.path.realpath(sys.executable)
PACKAGE = os.path.realpath(os.path.dirname(reasoning_gym.__file__))
SCRIPT = os.path.realpath(scorer_process.__file__)


class Launch(TypedDict):
    """How to start a program in the sandbox, as in src/sandbox/sandbox.ts."""

    prefix: list[str]
    cwd: str
    env: dict[str, str]


def paths_to_show() -> list[str]:
    """What a scorer needs in order to run. A whole prefix would be too much, since it may be a home or a project."""
    libraries = [os.path.join(sys.base_prefix, "lib"), sysconfig.get_path("stdlib")]
    return [INTERPRETER, SCRIPT, PACKAGE, *map(os.path.realpath, libraries), *_package_folders()]


def _package_folders() -> list[str]:
    """The folders of the import path that hold installed packages."""
    folders = [os.path.realpath(folder) for folder in sys.path]
    return [folder for folder in folders if glob.glob(os.path.join(glob.escape(folder), "*.dist-info"))]


class Scorer:
    """One running scorer_process.py."""

    def __init__(self, process: Any) -> None:
        self._process = process

    @classmethod
    async def start(cls, launch: Launch, setup: dict[str, Any]) -> Scorer:
        variables = {
            **launch["env"],
            "PYTHONPATH": os.pathsep.join(_package_folders()),
            "PYTHONHASHSEED": os.environ["PYTHONHASHSEED"],
            # A process with threads cannot safely fork.
            "OPENBLAS_NUM_THREADS": "1",
        }
        command = [*launch["prefix"], INTERPRETER, "-S", "-B", SCRIPT]
        pipes: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        scorer = cls(await asyncio.create_subprocess_exec(*command, cwd=launch["cwd"], env=variables, **pipes))
        if await scorer.ask(setup, START_SECONDS) is None:
            output = (await scorer._process.stderr.read()).decode(errors="replace").strip()
            raise Refusal("SANDBOX_FAILED", f"The scorer of reasoning-gym did not start. {output[-2000:]}".strip())
        return scorer

    async def ask(self, request: dict[str, Any], limit_seconds: float) -> dict[str, Any] | None:
        """Returns None if the scorer gave no reply, and has then been stopped. Pickles only ever go in."""
        line = b""
        try:
            self._process.stdin.write(pickle.dumps(request))
            with contextlib.suppress(asyncio.TimeoutError):
                line = await asyncio.wait_for(self._process.stdout.readline(), limit_seconds)
        finally:
            if not line.endswith(b"\n"):
                await self.stop()
        return json.loads(line) if line.endswith(b"\n") else None

    async def stop(self) -> None:
        if self._process.returncode is None:
            # Process.kill may take a dead process's exit status away from asyncio, which then logs a warning.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)
        await self._process.wait()


class ScorerPool:
    def __init__(self, dataset: Any, modules: list[str], timeout_ms: int) -> None:
        self._cpu_seconds = -(-timeout_ms // 1000)
        self._setup = {
            "package": PACKAGE,
            "modules": modules,
            "recipe": pickle.dumps((type(dataset), dataset.config)),
            "cpu_seconds": self._cpu_seconds,
        }
        self._idle: list[Scorer] = []
        # This counts those that are starting or busy too.
        self._count = 0
        # Before Python 3.10 these would need a running loop, but reasoning-gym does not run there.
        self._next_in_line = asyncio.Lock()
        self._came_free = asyncio.Event()

    async def start(self, launch: Launch) -> None:
        self._give_back(await self._take(launch))

    async def score(self, launch: Launch, reply: str, entry: Row, is_own_entry: bool) -> dict[str, Any]:
        """A caller's entry is trusted no more than a reply is."""
        request = {"reply": reply, "entry": entry, "is_own_entry": is_own_entry}
        outcome = await self._attempt(launch, request)
        if "score" in outcome:
            return {**outcome, "broke_scorer": False}
        # The reply is to blame only if the same scorer can cope with the row's own answer.
        control = await self._attempt(launch, {**request, "reply": None})
        if "score" in control:
            return {"score": 0, "has_answer": True, "broke_scorer": True}
        raise Refusal("ENV_ERROR", f"The scorer fails even on the row's own answer: {control['fault']}")

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().stop()

    async def _attempt(self, launch: Launch, request: dict[str, Any]) -> dict[str, Any]:
        """A process that was killed gets a second chance, since the machine may have done that."""
        outcome = await self._ask(launch, request)
        return await self._ask(launch, request) if outcome.get("fault") == scorer_process.KILLED else outcome

    async def _ask(self, launch: Launch, request: dict[str, Any]) -> dict[str, Any]:
        scorer = await self._take(launch)
        reusable = None
        try:
            reply = await scorer.ask(request, scorer_process.WAITING_ALLOWANCE * self._cpu_seconds + GRACE_SECONDS)
            if reply is None:
                return {"fault": scorer_process.KILLED}
            if reply["is_unchanged"]:
                reusable = scorer
            else:
                await scorer.stop()
            return reply["outcome"]
        finally:
            self._give_back(reusable)

    async def _take(self, launch: Launch) -> Scorer:
        async with self._next_in_line:
            while not self._idle and self._count > 0:
                self._came_free.clear()
                try:
                    await asyncio.wait_for(self._came_free.wait(), PATIENCE_SECONDS)
                except TimeoutError:
                    if self._count < MAX_SCORERS:
                        break
            if self._idle:
                return self._idle.pop()
            self._count += 1
            # The line waits for this start, or a slow one would set off all the others.
            try:
                return await Scorer.start(launch, self._setup)
            except BaseException:
                self._count -= 1
                raise

    def _give_back(self, scorer: Scorer | None) -> None:
        """None stands for a scorer that has ended."""
        if scorer is None:
            self._count -= 1
        else:
            self._idle.append(scorer)
        self._came_free.set()
