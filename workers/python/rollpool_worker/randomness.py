"""Gives a rollout its own state of the global random generators, so that interleaved games repeat from their seeds."""

from __future__ import annotations

import inspect
import random
import sys
import types
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

from .plain_calls import outside_event_loop


class Randomness:
    """Covers `random`, and NumPy's global generator if that has been imported."""

    def __init__(self, seed: int) -> None:
        self._seed = seed % 2**32
        self._states: dict[Any, Any] = {}

    def begin(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        """Calls a function. If it gives something to await, that must be passed to `finish`."""
        with self._in_use(), outside_event_loop():
            return function(**arguments)

    async def finish(self, value: Any) -> Any:
        return await self._step_through(value) if inspect.isawaitable(value) else value

    async def call(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        return await self.finish(self.begin(function, arguments))

    @types.coroutine
    def _step_through(self, awaitable: Any) -> Generator[Any, Any, Any]:
        """Does what `await` does, and gives the generators back whenever other rollouts can run."""
        steps = _as_coroutine(awaitable)
        resume: Callable[[Any], Any] = steps.send
        value = None
        while True:
            try:
                with self._in_use():
                    waiting_for = resume(value)
            except StopIteration as end:
                return end.value
            try:
                value = yield waiting_for
                resume = steps.send
            except BaseException as error:
                value = error
                resume = steps.throw

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        generators: list[tuple[Any, Any, Any]] = [(random.seed, random.getstate, random.setstate)]
        if numpy := sys.modules.get("numpy.random"):
            generators.append((numpy.seed, numpy.get_state, numpy.set_state))
        shared_states = [get_state() for _, get_state, _ in generators]
        for seed, _, set_state in generators:
            if set_state in self._states:
                set_state(self._states[set_state])
            else:
                seed(self._seed)
        try:
            yield
        finally:
            for (_, get_state, set_state), shared_state in zip(generators, shared_states):
                self._states[set_state] = get_state()
                set_state(shared_state)


async def _as_coroutine(awaitable: Any) -> Any:
    return await awaitable
