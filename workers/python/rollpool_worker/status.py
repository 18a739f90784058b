"""Shows the worker what this process is doing, even while it is blocked and after it has died.

The status is a few numbers in a file that both have open. src/env/python/status.ts reads them.
"""

from __future__ import annotations

import asyncio
import mmap
import resource
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

STATUS_DESCRIPTOR = 4

# The positions of the numbers.
RUNNING_CALL, CALLBACKS, IS_BUILDING, SAMPLES, WAITED_MS, MEMORY_BYTES = range(6)
FIELD_COUNT = 6

# What RUNNING_CALL holds in place of a call's id.
IDLE = 0
NO_CALL = -1

SAMPLE_SECONDS = 0.05
# A process that uses less than this share of a core is waiting for something, and not computing.
WAITING_CPU_SHARE = 0.1

# The call that started the running code. Tasks and callbacks inherit it.
current_call: ContextVar[int] = ContextVar("rollpool_call", default=NO_CALL)

_numbers: Any = [0.0] * FIELD_COUNT


def publish() -> None:
    """Starts keeping the status up to date."""
    global _numbers
    _numbers = memoryview(mmap.mmap(STATUS_DESCRIPTOR, 0)).cast("d")
    _note_each_callback()
    threading.Thread(target=_sample_usage, name="rollpool-status", daemon=True).start()


def withdraw() -> None:
    """Stops changing the status. A forked child shares the memory, and must not speak for its parent."""
    global _numbers
    _numbers = [0.0] * FIELD_COUNT


@contextmanager
def building() -> Iterator[None]:
    """Marks code that builds or reads a dataset, which may block for as long as it needs."""
    was_building = _numbers[IS_BUILDING]
    _numbers[IS_BUILDING] = 1
    try:
        yield
    finally:
        _numbers[CALLBACKS] += 1
        _numbers[IS_BUILDING] = was_building


def _note_each_callback() -> None:
    """Every step of every task passes through Handle._run, and asyncio has no public hook for that."""
    run = asyncio.Handle._run
    main_thread = threading.get_ident()

    def run_and_note(handle: Any) -> None:
        # An environment may run event loops of its own, on other threads or inside one of our callbacks.
        if _numbers[RUNNING_CALL] != IDLE or threading.get_ident() != main_thread:
            run(handle)
            return
        _numbers[RUNNING_CALL] = handle._context.get(current_call, NO_CALL)
        _numbers[CALLBACKS] += 1
        run(handle)
        # SystemExit skips this line, so the status still names the call that raised it.
        _numbers[RUNNING_CALL] = IDLE

    asyncio.Handle._run = run_and_note  # type: ignore[method-assign, assignment]


def _sample_usage() -> None:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    while True:
        cpu_before = time.process_time()
        started = time.monotonic()
        time.sleep(SAMPLE_SECONDS)
        elapsed = time.monotonic() - started
        if time.process_time() - cpu_before < WAITING_CPU_SHARE * elapsed:
            _numbers[WAITED_MS] += 1000 * elapsed
        _numbers[SAMPLES] += 1
        _numbers[MEMORY_BYTES] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
