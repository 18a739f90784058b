"""The calls that the worker makes for each rollout: reset, answer, score and release."""

from __future__ import annotations

import asyncio
import re
from contextlib import ExitStack
from typing import Any

from ..adapter import Adapter
from ..channel import Call
from ..json_view import to_columns
from ..plain_calls import outside_event_loop
from ..randomness import Randomness
from ..rows import Row
from .columns import Example, Examples
from .episode import Episode, Tool, methods_of, tools_of
from .messages import Message
from .names import Names, invalid
from .schemas import tool_definition
from .scoring import Member, Outcome, outcome_of, score_group
from .stand_ins import SavedEnvironment


class TrlAdapter(Adapter):
    def __init__(self, names: Names) -> None:
        self._names = names
        self._examples = Examples(names.datasets, resets_prompt=names.environment_factory is not None)
        super().__init__(self._examples.splits)
        self._episodes: dict[int, Episode] = {}
        # As in TRL, one instance is made at the start to find the tools, and instances are used again.
        first = names.environment_factory() if names.environment_factory else None
        self._idle = [] if first is None else [first]
        self._environment_class = type(first)
        methods = methods_of(first)
        if names.environment_factory and "reset" not in methods:
            raise invalid(f"environment_factory returned {type(first).__name__}, which has no method reset.")
        self._has_own_reward = "get_reward" in methods
        if not names.rewards and not self._has_own_reward:
            raise invalid("The module needs reward_funcs, or an environment_factory whose class has get_reward.")
        self._tool_definitions = _define([*names.tools, *tools_of(first)])

    def describe(self) -> dict[str, Any]:
        rewards = [{"name": one.name, "weight": one.weight, "is_async": one.is_async} for one in self._names.rewards]
        return {
            "kind": "trl",
            "rewards": rewards,
            "own_reward": self._environment_class.__name__ if self._has_own_reward else None,
            "has_environment": self._names.environment_factory is not None,
            "tools": self._tool_definitions,
            "max_iterations": self._names.max_tool_calling_iterations,
        }

    async def reset(
        self, call: Call, rollout: int, row: Row, prompt: list[Message], seed: int, columns: list[str]
    ) -> dict[str, Any]:
        example = self._examples.find(row, prompt)
        environment = self._take_environment()
        episode = self._episodes[rollout] = Episode(environment, [*self._names.tools, *tools_of(environment)], seed)
        if "prompt" in row or "question" in row:
            prompt = await episode.reset(example.columns, prompt)
        elif example.lost and environment is not None:
            raise invalid(f'The saved row is no longer in the dataset, and JSON cannot hold its "{example.lost[0]}".')
        else:
            await episode.reset_to(example.columns, prompt)
        return {"prompt": prompt, "columns": _attributes(environment, columns)}

    async def answer(self, call: Call, rollout: int, calls: list[dict[str, str]], columns: list[str]) -> dict[str, Any]:
        episode = self._episodes[rollout]
        answers = await episode.answer(calls)
        return {"answers": answers, "columns": _attributes(episode.environment, columns)}

    async def score(
        self, call: Call, rewards: list[int], rows: list[Row], rollouts: list[dict[str, Any]], columns: list[str]
    ) -> dict[str, Any]:
        """Runs these rewards together. The position after the last of `reward_funcs` stands for `get_reward`."""
        keys_read: list[str] = []
        members = self._members(rows, rollouts, keys_read)
        episodes = [self._episodes.get(rollout["id"]) for rollout in rollouts]
        with ExitStack() as stack:
            for episode in filter(None, episodes):
                stack.enter_context(episode.in_use())
            scored = await asyncio.gather(*(self._run_reward(position, members) for position in rewards))
        outcomes = [[outcome.to_json(columns) for outcome in of_reward] for of_reward in scored]
        return {"outcomes": outcomes, "keys_read": list(dict.fromkeys(keys_read))}

    def release(self, call: Call, rollout: int) -> None:
        episode = self._episodes.pop(rollout, None)
        if episode and episode.is_reusable:
            self._idle.append(episode.environment)

    def _take_environment(self) -> Any:
        factory = self._names.environment_factory
        if factory is None:
            return None
        if self._idle:
            return self._idle.pop()
        with outside_event_loop():
            return factory()

    def _members(self, rows: list[Row], rollouts: list[dict[str, Any]], keys_read: list[str]) -> list[Member]:
        examples: dict[int, Example] = {}
        members = []
        for rollout in rollouts:
            row = rollout["row"]
            if row not in examples:
                example = self._examples.find(rows[row], rollout["prompt"])
                # Tool calls and observations can be shown only as messages.
                is_plain = self._names.environment_factory is None and not self._names.tools
                examples[row] = example._replace(is_text=example.is_text and is_plain)
            transcript = (rollout["prompt"], rollout["completion"], rollout["completion_ids"])
            members.append(
                Member(examples[row], *transcript, self._environment_of(rollout, keys_read), rollout["seed"])
            )
        return members

    def _environment_of(self, rollout: dict[str, Any], keys_read: list[str]) -> Any:
        if self._names.environment_factory is None:
            return None
        if rollout["saved_state"] is not None:
            return SavedEnvironment(self._environment_class, rollout["saved_state"], keys_read)
        return self._episodes[rollout["id"]].environment

    async def _run_reward(self, position: int, members: list[Member]) -> list[Outcome]:
        if position < len(self._names.rewards):
            return await score_group(self._names.rewards[position], members)
        return [await _own_reward(member) for member in members]


async def _own_reward(member: Member) -> Outcome:
    try:
        return outcome_of(await Randomness(member.seed).call(member.environment.get_reward, {}))
    except Exception as error:
        return Outcome(error=error)


def _define(tools: list[Tool]) -> list[dict[str, Any]]:
    names = [tool.__name__ for tool in tools]
    for name in names:
        if names.count(name) > 1:
            raise invalid(f'Two tools have the name "{name}". A decorator needs functools.wraps to keep a name.')
        if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
            raise invalid(f'The tool "{name}" needs a name of 1 to 64 letters, digits, _ or -.')
    return [tool_definition(tool) for tool in tools]


def _attributes(environment: Any, names: list[str]) -> dict[str, Any]:
    """The environment's attributes are the rollout's state."""
    if environment is None:
        return {}
    return to_columns({name: getattr(environment, name) for name in names if hasattr(environment, name)})
