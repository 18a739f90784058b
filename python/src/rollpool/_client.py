from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from queue import SimpleQueue
from typing import Any, Self, TypedDict, Unpack

from ._address import Address
from ._base_client import BaseClient, listed
from ._connection import Call, Connection, Message, Request, result_of
from ._feed import Feed
from ._options import BatchOptions, CallOptions, EvaluateOptions, RunOptions, Selection

Record = dict[str, Any]
Completion = str | Sequence[Mapping[str, object]]


class Outputs(TypedDict):
    rollouts: list[Record]
    metadata: Record


class Client(BaseClient):
    """A hosted environment. It connects when first used, and again after a cut. Threads may share one."""

    def run_group(self, inputs: Iterable[Mapping[str, object]], **options: Unpack[CallOptions]) -> list[Record]:
        """One rollout for each input, in order: run on one worker, and scored together."""
        rollouts: list[Record] = _finish(self._call("run_group", {"inputs": listed(inputs), **options}))[1]
        return rollouts

    def score(
        self, inputs: Iterable[Mapping[str, object]], completions: Iterable[Completion], **options: Unpack[RunOptions]
    ) -> Outputs:
        """Scores completions that were made elsewhere, one for each input."""
        args = {"inputs": listed(inputs), "completions": listed(completions), **options}
        outputs: Outputs = _finish(self._call("score", args))[1]
        return outputs

    def evaluate(self, **options: Unpack[EvaluateOptions]) -> Outputs:
        """Runs a group for each selected row."""
        groups, metadata = _finish(self.stream(**options))
        return {"rollouts": [rollout for group in groups for rollout in group["rollouts"]], "metadata": metadata}

    def stream(self, **options: Unpack[EvaluateOptions]) -> Generator[Record, None, Record]:
        """Yields the groups of `evaluate`, and returns its metadata. Closing it cancels the rest."""
        return self._call("evaluate", options)

    def batches(self, *, batch_size: int, **options: Unpack[BatchOptions]) -> Feed:
        """A trainer's feed: batches of exactly `batch_size` rollouts, in whole groups."""
        return Feed(self._call, {**options, "batch_size": batch_size})

    def get_dataset(self, **selection: Unpack[Selection]) -> list[Record]:
        """The selected rows, with their answers."""
        return [row for page in _finish(self._call("get_dataset", selection))[0] for row in page]

    def close(self) -> None:
        """Cancels whatever is running, and ends the pool if `load` started one."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(
        self, op: str, given: Mapping[str, Any], on_start: Callable[[Call], None] | None = None
    ) -> Generator[Any, None, Any]:
        request = self._request(op, given)
        connection = self._connect()
        connection.wait_until_open()
        return self._read(connection, request, on_start)

    def _read(
        self, connection: Connection, request: Request, on_start: Callable[[Call], None] | None
    ) -> Generator[Any, None, Any]:
        """Yields the call's items and returns its result. Leaving early, as on Ctrl-C, cancels it.

        It is a method so that a stream keeps its client, and so its pool, alive.
        """
        inbox: SimpleQueue[Message] = SimpleQueue()
        call = connection.start(request, inbox.put)
        try:
            if on_start:
                on_start(call)
            while (message := inbox.get())["type"] == "item":
                yield message["data"]
                call.want(1)
        finally:
            call.cancel()
        return result_of(message)


def _reopen(address: Address) -> Client:
    """The pickles of release 0.1.0 name this function."""
    return Client(address.url, token_var=address.token_var)


def _finish(call: Generator[Any, None, Any]) -> tuple[list[Any], Any]:
    items = []
    try:
        while True:
            items.append(next(call))
    except StopIteration as stop:
        return items, stop.value
    finally:
        call.close()
