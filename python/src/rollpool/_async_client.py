import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, Unpack

from ._async_call import AsyncCall
from ._base_client import BaseClient, listed
from ._client import Completion, Outputs, Record
from ._connection import Call, Deliver
from ._feed import AsyncFeed
from ._options import BatchOptions, CallOptions, EvaluateOptions, RunOptions, Selection


class AsyncStream:
    """The groups of an evaluation. Closing it, or leaving its `async with`, cancels the rest."""

    def __init__(self, call: AsyncCall) -> None:
        self._call = call

    @property
    def metadata(self) -> Record | None:
        """None until the loop over the groups has ended."""
        metadata: Record | None = self._call.result
        return metadata

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Record:
        group: Record = await anext(self._call)
        return group

    async def aclose(self) -> None:
        self._call.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class AsyncClient(BaseClient):
    """`Client` for asyncio. Cancelling a task cancels its call. Tasks may share one, on any number of event loops."""

    async def run_group(self, inputs: Iterable[Mapping[str, object]], **options: Unpack[CallOptions]) -> list[Record]:
        """One rollout for each input, in order: run on one worker, and scored together."""
        rollouts: list[Record] = (await _finish(self._call("run_group", {"inputs": listed(inputs), **options})))[1]
        return rollouts

    async def score(
        self, inputs: Iterable[Mapping[str, object]], completions: Iterable[Completion], **options: Unpack[RunOptions]
    ) -> Outputs:
        """Scores completions that were made elsewhere, one for each input."""
        args = {"inputs": listed(inputs), "completions": listed(completions), **options}
        outputs: Outputs = (await _finish(self._call("score", args)))[1]
        return outputs

    async def evaluate(self, **options: Unpack[EvaluateOptions]) -> Outputs:
        """Runs a group for each selected row."""
        groups, metadata = await _finish(self._call("evaluate", options))
        return {"rollouts": [rollout for group in groups for rollout in group["rollouts"]], "metadata": metadata}

    def stream(self, **options: Unpack[EvaluateOptions]) -> AsyncStream:
        """The groups of `evaluate`, for `async for`."""
        return AsyncStream(self._call("evaluate", options))

    def batches(self, *, batch_size: int, **options: Unpack[BatchOptions]) -> AsyncFeed:
        """A trainer's feed: batches of exactly `batch_size` rollouts, in whole groups."""
        return AsyncFeed(self._call, {**options, "batch_size": batch_size})

    async def get_dataset(self, **selection: Unpack[Selection]) -> list[Record]:
        """The selected rows, with their answers."""
        return [row async for page in self._call("get_dataset", selection) for row in page]

    async def aclose(self) -> None:
        """Cancels whatever is running, and ends the pool if `load_async` started one."""
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._close))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _call(self, op: str, given: Mapping[str, Any], on_start: Callable[[Call], None] | None = None) -> AsyncCall:
        request = self._request(op, given)

        def start(deliver: Deliver) -> Call:
            call = self._connect().start(request, deliver)
            if on_start:
                on_start(call)
            return call

        return AsyncCall(start)


async def _finish(call: AsyncCall) -> tuple[list[Any], Any]:
    items = [item async for item in call]
    return items, call.result
