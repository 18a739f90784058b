"""TRL calls a plain function with no event loop running, so many run a loop of their own, as with `asyncio.run`."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

_spare_loop: asyncio.AbstractEventLoop | None = None


@contextmanager
def outside_event_loop() -> Iterator[None]:
    """Hides the running task and its loop, which the code in the block keeps from turning in any case."""
    global _spare_loop
    loop = asyncio._get_running_loop()
    task = asyncio.current_task() if loop else None
    if loop is None or task is None:
        # The environment is still loading.
        yield
        return
    if _spare_loop is None or _spare_loop.is_closed():
        _spare_loop = asyncio.new_event_loop()
    # These are the functions that asyncio exports for other implementations of its loops and tasks.
    asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    asyncio.set_event_loop(_spare_loop)
    try:
        yield
    finally:
        asyncio.set_event_loop(loop)
        asyncio._set_running_loop(loop)
        asyncio._enter_task(loop, task)
