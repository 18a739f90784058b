from collections.abc import Callable, Generator, Mapping
from typing import Any, Generic, Self, TypeVar

from ._async_call import AsyncCall
from ._connection import Call
from ._errors import RollpoolError

Record = dict[str, Any]
Batches = TypeVar("Batches", Generator[Record, None, Any], AsyncCall)


class BaseFeed(Generic[Batches]):
    """A feed's position and policy version, however its batches are read."""

    def __init__(
        self, open_call: Callable[[str, Record, Callable[[Call], None]], Batches], options: Mapping[str, Any]
    ) -> None:
        saved = options.get("position") or {}
        self.position: Record | None = dict(saved) or None
        self._open_call: Callable[[str, Record, Callable[[Call], None]], Batches] = open_call
        self._options = options
        self._version: int = options.get("policy_version", saved.get("policy_version", 0))
        self._batches: Batches | None = None
        # The call is kept in a list so that its reader need not refer back to the feed, which can then be dropped.
        self._started: list[Call] = []
        self._closed = False

    def set_policy_version(self, version: int) -> None:
        """Says that the model server now has these weights. Groups that are then too far behind are cancelled."""
        if not isinstance(version, int) or version < self._version:
            raise RollpoolError("INVALID_OPTIONS", f"A policy version is a whole number of {self._version} or more.")
        self._version = version
        self.position = self.position and {**self.position, "policy_version": version}
        for call in self._started:
            call.tell({"policy_version": version})

    def _open(self) -> Batches:
        if not self._batches:
            # Unless the trainer has named a version, a resumed feed goes on from its record's.
            is_named = self._version > 0 or "policy_version" in self._options or not self._options.get("resume")
            options = {**self._options, "policy_version": self._version if is_named else None}
            self._batches = self._open_call("batches", options, self._started.append)
        return self._batches

    def _take(self, batch: Record) -> Record:
        self.position = batch.pop("position")
        if self.position:
            self._version = max(self._version, self.position["policy_version"])
        return batch

    def _close(self) -> None:
        self._closed = True
        if self._batches:
            self._batches.close()


class Feed(BaseFeed[Generator[Record, None, Any]]):
    """Batches for as long as it is iterated. Closing it, or leaving its `with`, cancels what is running."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Record:
        if self._closed:
            raise StopIteration
        return self._take(next(self._open()))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncFeed(BaseFeed[AsyncCall]):
    """`Feed` for `async for` and `async with`."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Record:
        if self._closed:
            raise StopAsyncIteration
        return self._take(await anext(self._open()))

    async def aclose(self) -> None:
        self._close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
