"""One rollout's environment and tools."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import Refusal
from ..randomness import Randomness
from ..rows import Row
from .columns import copy_containers
from .messages import Message, checked_parts, is_parts, parse_arguments, with_observation, without_observation

Tool = Callable[..., Any]


def methods_of(environment: Any) -> dict[str, Tool]:
    """The public functions of the environment's class, in alphabetical order."""
    members = inspect.getmembers(type(environment), inspect.isfunction)
    return {name: getattr(environment, name) for name, _ in members if not name.startswith("_")}


def tools_of(environment: Any) -> list[Tool]:
    return [method for name, method in methods_of(environment).items() if name not in ("reset", "get_reward")]


class Episode:
    def __init__(self, environment: Any, tools: list[Tool], seed: int) -> None:
        """`environment` is None in a module that has only `tools`."""
        self.environment = environment
        self._randomness = Randomness(seed)
        self._seed = seed
        self._tools = {tool.__name__: tool for tool in tools}
        self._unfinished_calls = 0

    @property
    def is_reusable(self) -> bool:
        """An environment whose code is still running, or was cut short, may be in any state."""
        return self.environment is not None and self._unfinished_calls == 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._unfinished_calls += 1
        yield
        # An exception skips this line.
        self._unfinished_calls -= 1

    async def reset(self, columns: Row, prompt: list[Message]) -> list[Message]:
        """Returns the prompt with the first observation."""
        return with_observation(prompt, await self._observe(columns))

    async def reset_to(self, columns: Row, saved_prompt: list[Message]) -> None:
        """Resets for a replay, whose prompt has the first observation already."""
        observation = await self._observe(columns)
        prompt = without_observation(saved_prompt, observation)
        if columns.get("prompt", prompt) not in (prompt, prompt[-1].get("content")):
            # `reset` was not given the prompt that it had in the run, which is known only now.
            own_prompt = prompt[-1].get("content") if isinstance(columns["prompt"], str) else prompt
            observation = await self._observe({**columns, "prompt": own_prompt})
        if with_observation(prompt, observation) != saved_prompt:
            why = "What reset returns differs when replayed, so a score would be of another episode."
            raise Refusal("REPLAY_DIVERGED", f"{why} Make it depend only on the row and the global random generator.")

    async def answer(self, calls: list[dict[str, str]]) -> list[dict[str, Any]]:
        """Runs the plain tools in order, and then the async ones together."""
        with self.in_use():
            begun = [self._begin(call["name"], call["arguments"]) for call in calls]
            return await asyncio.gather(*(self._finish(call["name"], one) for call, one in zip(calls, begun)))

    async def _observe(self, columns: Row) -> Any:
        if self.environment is None:
            return None
        self._randomness = Randomness(self._seed)
        with self.in_use():
            return await self._randomness.call(self.environment.reset, copy_containers(columns))

    def _begin(self, name: str, text: str) -> Any:
        if name not in self._tools:
            return ToolFailure("tool_not_found", f"Tool {name} not found.")
        arguments = parse_arguments(text)
        if arguments is None:
            return ToolFailure("invalid_args", f"The arguments for {name} are not a JSON object.")
        try:
            return self._randomness.begin(self._tools[name], arguments)
        except Exception as error:
            return ToolFailure("execution_error", str(error))

    async def _finish(self, name: str, begun: Any) -> dict[str, Any]:
        try:
            result = await self._randomness.finish(begun)
        except Exception as error:
            result = ToolFailure("execution_error", str(error))
        if isinstance(result, ToolFailure):
            return {"content": str({"error": result.message}), "refusal": vars(result)}
        if is_parts(result) and result:
            return {"content": checked_parts(result, f'The output of the tool "{name}"'), "refusal": None}
        return {"content": str(result), "refusal": None}


class ToolFailure:
    """The model is shown this, and the rollout goes on. The kinds are those of a session's refusals."""

    def __init__(self, kind: str, message: str) -> None:
        self.kind = kind
        self.message = message
