"""Scores answers inside the sandbox, since some of reasoning-gym's scorers run an answer as code.

Each answer gets a fork of this process. This process is the first of the sandbox, so no fork can signal it.
It reads pickles, and writes lines of JSON.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import os
import pickle
import resource
import select
import signal
import sys
import time
import traceback
import types
from typing import Any, NoReturn

# An answer that sleeps uses no CPU. It may take this many times its limit.
WAITING_ALLOWANCE = 3
MEMORY_BYTES = 2**30
MAX_TRACEBACK_LENGTH = 2000
MAX_OUTCOME_BYTES = 2**15
PR_SET_DUMPABLE = 4

KILLED = "its process was killed."


def main() -> None:
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    setup = pickle.load(requests)
    dataset = load_dataset(setup["package"], setup["modules"], setup["recipe"])
    if is_sandboxed():
        shield_from_forks()
    # Until here, stderr has said why a start failed.
    os.dup2(nowhere, 2)
    print("{}", file=replies)

    warmed_up = set()
    while requests.peek():
        request = pickle.load(requests)
        source = str(request["entry"]["metadata"].get("source_dataset"))
        if source not in warmed_up and request["is_own_entry"]:
            warmed_up.add(source)
            # Whatever a scorer imports on its first use, each fork would otherwise import again.
            score(dataset, None, request["entry"])
        before = what_forks_can_change()
        outcome = score_in_fork(dataset, request, setup["cpu_seconds"], [requests.fileno(), replies.fileno()])
        print(json.dumps({"outcome": outcome, "is_unchanged": what_forks_can_change() == before}), file=replies)


def is_sandboxed() -> bool:
    return os.getpid() == 1


def load_dataset(package: str, modules: list[str], recipe: bytes) -> Any:
    try:
        import_only(package, modules)
    except ImportError:
        # A release whose modules need more of each other only starts more slowly.
        for name in [name for name in sys.modules if name.partition(".")[0] == "reasoning_gym"]:
            del sys.modules[name]
        sys.path.append(os.path.dirname(package))
        importlib.import_module("reasoning_gym.utils")
    dataset_class, config = pickle.loads(recipe)
    return dataset_class(config=config)


def import_only(package: str, modules: list[str]) -> None:
    """Imports only these modules. The package and its categories would import every dataset, which takes seconds."""
    categories = {tuple(module.split(".")[1:2]) for module in modules if module.count(".") > 1}
    for parts in [(), *categories]:
        empty = types.ModuleType(".".join(["reasoning_gym", *parts]))
        empty.__path__ = [os.path.join(package, *parts)]
        sys.modules[empty.__name__] = empty
    # The package has a cycle of imports, which works only if it is entered at `coaching`.
    for module in ["reasoning_gym.coaching", "reasoning_gym.utils", *modules]:
        importlib.import_module(module)


def shield_from_forks() -> None:
    # The first process gets only the signals that it has a handler for.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Other processes of the same user can then neither trace this one nor open its descriptors.
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise OSError("The scorer cannot shield its memory.")


def what_forks_can_change() -> Any:
    """A fork may still lower this process's limits or leave files behind. The sandbox is then replaced."""
    if not is_sandboxed():
        return None
    limits = [resource.getrlimit(value) for name, value in vars(resource).items() if name.startswith("RLIMIT_")]
    scheduling = (os.getpriority(os.PRIO_PROCESS, 0), os.sched_getscheduler(0), os.sched_getaffinity(0))
    return limits, scheduling, os.stat("/tmp").st_ctime_ns, os.stat("/tmp").st_size


def score(dataset: Any, reply: str | None, entry: dict[str, Any]) -> dict[str, Any]:
    """With no reply, it scores the entry's own answer."""
    try:
        answer = entry["answer"] if reply is None else sys.modules["reasoning_gym.utils"].extract_answer(reply)
        if reply is not None and answer is None:
            return {"score": 0, "has_answer": False}
        return {"score": float(dataset.score_answer(answer, entry)), "has_answer": True}
    except BaseException:
        return {"fault": traceback.format_exc()[-MAX_TRACEBACK_LENGTH:]}


def score_in_fork(dataset: Any, request: dict[str, Any], cpu_seconds: int, private: list[int]) -> dict[str, Any]:
    reading, writing = os.pipe()
    fork = os.fork()
    if fork == 0:
        run_fork(dataset, request, cpu_seconds, writing, [reading, *private])
    os.close(writing)
    line = read_line(reading, WAITING_ALLOWANCE * cpu_seconds)
    os.close(reading)
    if line == b"":
        # The pipe closes just before the exit status is there to be read.
        time.sleep(0.05)
    ended, status = os.waitpid(fork, os.WNOHANG)
    end_forks(None if ended else fork)
    if line is None:
        return {"fault": "it ran out of time."}
    if line == b"" and ended and os.waitstatus_to_exitcode(status) == -signal.SIGKILL:
        return {"fault": KILLED}
    return read_outcome(line)


def run_fork(dataset: Any, request: dict[str, Any], cpu_seconds: int, writing: int, private: list[int]) -> NoReturn:
    try:
        for descriptor in private:
            os.close(descriptor)
        limit_resources(cpu_seconds)
        os.write(writing, json.dumps(score(dataset, request["reply"], request["entry"])).encode() + b"\n")
    finally:
        os._exit(0)


def limit_resources(cpu_seconds: int) -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: 0, resource.RLIMIT_NPROC: 0}
    if sys.platform == "linux":
        with open("/proc/self/statm") as sizes:
            limits[resource.RLIMIT_AS] = int(sizes.read().split()[0]) * resource.getpagesize() + MEMORY_BYTES
    pairs = {name: (value, value) for name, value in limits.items()}
    # The soft limit sends SIGXCPU, which tells it apart from a kill by the machine.
    pairs[resource.RLIMIT_CPU] = (cpu_seconds, cpu_seconds + 1)
    for name, pair in pairs.items():
        # This fails only if the limit is lower already.
        with contextlib.suppress(ValueError):
            resource.setrlimit(name, pair)


def read_line(descriptor: int, limit_seconds: float) -> bytes | None:
    """Returns None if the time runs out."""
    deadline = time.monotonic() + limit_seconds
    line = b""
    while not line.endswith(b"\n") and len(line) < MAX_OUTCOME_BYTES:
        if not select.select([descriptor], [], [], max(0, deadline - time.monotonic()))[0]:
            return None
        chunk = os.read(descriptor, MAX_OUTCOME_BYTES)
        if not chunk:
            break
        line += chunk
    return line


def end_forks(running_fork: int | None) -> None:
    """In the sandbox this also ends all that an answer has started, since every other process there is its doing."""
    with contextlib.suppress(ProcessLookupError):
        if is_sandboxed():
            os.kill(-1, signal.SIGKILL)
        elif running_fork is not None:
            os.kill(running_fork, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def read_outcome(line: bytes) -> dict[str, Any]:
    """The answer may have written this line itself, so nothing in it is taken on trust."""
    try:
        outcome = json.loads(line)
        if "fault" in outcome:
            return {"fault": str(outcome["fault"])[-MAX_TRACEBACK_LENGTH:]}
        value = float(outcome["score"])
    except Exception:
        return {"fault": "its process ended with no score."}
    if not 0 <= value <= 1:
        return {"fault": f"it gave {value}, which is not from 0 to 1."}
    return {"score": value, "has_answer": outcome.get("has_answer") is True}


if __name__ == "__main__":
    main()
