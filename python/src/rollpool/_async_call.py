"""Reads one call of a connection from an event loop."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, Self

from ._connection import Call, Deliver, Message, result_of


class AsyncCall:
    """A call's items, and then its `result`. It starts when first read.

    It is cancelled when it is closed or dropped, and when the task that last read it is cancelled.
    """

    def __init__(self, start: Callable[[Deliver], Call]) -> None:
        self.result: Any = None
        self._start = start
        self._inbox: asyncio.Queue[Message] = asyncio.Queue()
        self._call: Call | None = None
        self._unwatch: Callable[[], object] = lambda: None
        self._has_ended = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if self._has_ended:
            raise StopAsyncIteration
        try:
            if self._call:
                self._call.want(1)
            else:
                self._call = self._start(_deliver_to(self._inbox))
            self._watch_current_task(self._call)
            message = await self._inbox.get()
        except BaseException:
            self.close()
            raise
        if message["type"] == "item":
            return message["data"]
        self.close()
        self.result = result_of(message)
        raise StopAsyncIteration

    def close(self) -> None:
        self._has_ended = True
        self._unwatch()
        if self._call:
            self._call.cancel()
        # Another task may be waiting for the next item.
        self._inbox.put_nowait({"type": "error", "code": "CANCELLED", "message": "The call was cancelled."})

    def __del__(self) -> None:
        if self._call:
            self._call.cancel()

    def _watch_current_task(self, call: Call) -> None:
        """A task may be cancelled between two items, while it waits for something else."""
        self._unwatch()
        if task := asyncio.current_task():

            def cancel_with(ended: asyncio.Task[Any]) -> None:
                if ended.cancelled():
                    call.cancel()

            task.add_done_callback(cancel_with)
            self._unwatch = lambda: task.remove_done_callback(cancel_with)


def _deliver_to(inbox: asyncio.Queue[Message]) -> Deliver:
    loop = asyncio.get_running_loop()

    def deliver(message: Message) -> None:
        # Once the loop has closed, nobody is left to read.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(inbox.put_nowait, message)

    return deliver
