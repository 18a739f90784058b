import warnings
from collections.abc import Callable, Generator, Mapping
from typing import Any, Generic, Self, TypeVar, Unpack

from ._async_call import AsyncCall
from ._connection import Call
from ._errors import RollpoolError
from ._options import FeedChanges

Record = dict[str, Any]
Batches = TypeVar("Batches", Generator[Record, None, Any], AsyncCall)


class BaseFeed(Generic[Batches]):
    """A feed's position, policy version and steering, however its batches are read."""

    def __init__(
        self, open_call: Callable[[str, Record, Callable[[Call], None]], Batches], options: Mapping[str, Any]
    ) -> None:
        saved = options.get("position") or {}
        self.position: Record | None = dict(saved) or None
        self._open_call: Callable[[str, Record, Callable[[Call], None]], Batches] = open_call
        self._options = options
        named = options.get("policy_version")
        self._version: int = saved.get("policy_version", 0) if named is None else named
        # Only the host can read the version that a run directory was saved with.
        self._starts_from_record = bool(options.get("resume")) and named is None and not saved
        self._batches: Batches | None = None
        # The call is kept in a list so that its reader need not refer back to the feed, which can then be dropped.
        self._started: list[Call] = []
        self._early_changes: list[Record] = []
        self._early_versions: list[int] = []
        self._closed = False

    def set_policy_version(self, version: int) -> None:
        """Says that the model server now has these weights. Groups that are then too far behind are cancelled."""
        if not isinstance(version, int) or version < self._version:
            raise RollpoolError("INVALID_OPTIONS", f"A policy version is a whole number of {self._version} or more.")
        self._version = version
        self.position = self.position and {**self.position, "policy_version": version}
        if not self._batches:
            self._early_versions.append(version)
        for call in self._started:
            call.tell({"policy_version": version})

    def _send_changes(self, given: FeedChanges) -> Batches | None:
        """Returns the call that makes the changes, or None if they wait for the feed to start."""
        changes = _for_host(given)
        if self._closed or not all(call.is_open for call in self._started):
            raise RollpoolError("CLOSED", "The feed has ended, so it cannot be steered.")
        if not self._started:
            self._early_changes.append(changes)
            return None
        return self._open_call("steer", {"call": self._started[0].id, "changes": changes}, lambda _: None)

    def _note_steering(self, position: Record | None) -> None:
        """Only the steering is taken, since the host may have gone on to a batch that has not been read yet."""
        if self.position and position and "steering" in position:
            self.position = {**self.position, "steering": position["steering"]}

    def _open(self) -> Batches:
        if not self._batches:
            options = {**self._options, "early_changes": self._early_changes or None}
            if self._starts_from_record:
                options["early_versions"] = self._early_versions or None
            else:
                options["policy_version"] = self._version
            self._batches = self._open_call("batches", options, self._started.append)
        return self._batches

    def _take(self, batch: Record) -> Record:
        self.position = batch.pop("position")
        if self.position:
            self._version = max(self._version, self.position["policy_version"])
        for notice in batch.pop("notices", []):
            warnings.warn(f"{notice['code']}: {notice['message']}", stacklevel=3)
        return batch

    def _close(self) -> None:
        self._closed = True
        if self._batches:
            self._batches.close()


def _for_host(given: FeedChanges) -> Record:
    changes: Record = {name: value for name, value in given.items() if value is not None}
    if not isinstance(changes.get("model", ""), str):
        raise RollpoolError("INVALID_OPTIONS", "steer takes a model's name. Its server stays the same.")
    if "retire" in changes:
        if isinstance(changes["retire"], str | int | Mapping):
            raise RollpoolError("INVALID_OPTIONS", "retire must be a list of tasks. Put a single one in a list.")
        # A whole rollout may be given, and only its name need travel.
        changes["retire"] = [
            {key: task.get(key) for key in ("source", "example_id")} if isinstance(task, Mapping) else task
            for task in changes["retire"]
        ]
    return changes


class Feed(BaseFeed[Generator[Record, None, Any]]):
    """Batches for as long as it is iterated. Closing it, or leaving its `with`, cancels what is running."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Record:
        if self._closed:
            raise StopIteration
        return self._take(next(self._open()))

    def steer(self, **changes: Unpack[FeedChanges]) -> None:
        """Changes ratios, sampling and the model's name, and retires tasks. If it raises, nothing has changed."""
        if call := self._send_changes(changes):
            try:
                next(call)
            except StopIteration as answer:
                self._note_steering(answer.value)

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

    async def steer(self, **changes: Unpack[FeedChanges]) -> None:
        """Changes ratios, sampling and the model's name, and retires tasks. If it raises, nothing has changed."""
        if call := self._send_changes(changes):
            await anext(call, None)
            self._note_steering(call.result)

    async def aclose(self) -> None:
        self._close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
