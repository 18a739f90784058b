"""TRL leaves a completion out only if every reward function gives None. If one does, it counts that as 0."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ._environment import HostedEnvironment
from ._errors import RollpoolError
from ._rewards import episode_reward

Rewards = Sequence[float | None]


class Leader:
    """Remembers which completions of the latest batch failed. These are classes and not closures, so that they pickle."""

    def __init__(self, function: Callable[..., Rewards]) -> None:
        self.__name__ = _name_of(function)
        self._function = function
        self._completions: object = None
        self._failed: list[bool] = []

    def __call__(self, **batch: Any) -> Rewards:
        rewards = self._function(**batch)
        self._completions = batch["completions"]
        self._failed = [reward is None for reward in rewards]
        if self._function is episode_reward:
            # It also gives None for an environment of the trainer's own, which has not failed.
            hosted = [isinstance(environment, HostedEnvironment) for environment in batch["environments"]]
            self._failed = [failed and is_hosted for failed, is_hosted in zip(self._failed, hosted, strict=True)]
        return rewards

    def mask(self, completions: object, rewards: Rewards) -> Rewards:
        if completions is not self._completions:
            raise RollpoolError("INVALID_OPTIONS", "Give the trainer fail_together's functions in the order given.")
        return [None if failed else reward for failed, reward in zip(self._failed, rewards, strict=True)]


class Follower:
    def __init__(self, leader: Leader, function: Callable[..., Any]) -> None:
        self.__name__ = _name_of(function)
        self._leader = leader
        self._function = function

    def __call__(self, **batch: Any) -> Any:
        return self._leader.mask(batch["completions"], self._function(**batch))


class AsyncFollower(Follower):
    async def __call__(self, **batch: Any) -> Rewards:
        return self._leader.mask(batch["completions"], await self._function(**batch))


def fail_together(hosted: Callable[..., Rewards], *others: Callable[..., Any]) -> list[Callable[..., Any]]:
    """GRPOTrainer's `reward_funcs`, in which the others give None wherever `hosted` fails, so that TRL leaves it out.

    `hosted` is `episode_reward` or a `reward_func`. Each function keeps its name and its place in `reward_weights`.
    """
    for function in (hosted, *others):
        if not callable(function) or hasattr(function, "forward"):
            advice = "Give each as an argument of its own, and call a reward model from a function."
            raise RollpoolError("INVALID_OPTIONS", f"fail_together takes reward functions. {advice}")
    leader = Leader(hosted)
    return [leader, *((AsyncFollower if _is_async(other) else Follower)(leader, other) for other in others)]


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return _unwrapped(function.func) if isinstance(function, functools.partial) else function


def _name_of(function: Callable[..., Any]) -> str:
    inner = _unwrapped(function)
    return getattr(inner, "__name__", type(inner).__name__)


def _is_async(function: Callable[..., Any]) -> bool:
    inner = _unwrapped(function)
    return inspect.iscoroutinefunction(inner) or inspect.iscoroutinefunction(type(inner).__call__)
