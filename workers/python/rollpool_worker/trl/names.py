"""Reads GRPOTrainer's names from a module, and refuses those that rollpool cannot honour."""

from __future__ import annotations

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from ..errors import Refusal

DATASETS = {"eval": "eval_dataset", "train": "train_dataset"}
# In TRL these two belong to GRPOConfig. They change a rollout's reward, so they must never be missed.
CONFIG_NAMES = ("reward_weights", "max_tool_calling_iterations")


class Reward(NamedTuple):
    name: str
    function: Callable[..., Any]
    weight: float
    is_async: bool


class Names(NamedTuple):
    datasets: dict[str, Any]
    rewards: list[Reward]
    environment_factory: Callable[[], Any] | None
    tools: list[Callable[..., Any]]
    max_tool_calling_iterations: int | None


def has_trl_names(module: ModuleType) -> bool:
    names = (*DATASETS.values(), "reward_funcs", "environment_factory")
    return any(getattr(module, name, None) is not None for name in names)


def read_names(module: ModuleType, args: dict[str, Any]) -> Names:
    if args:
        why = f"A module with GRPOTrainer's names takes no arguments (got {', '.join(args)})."
        raise Refusal("INVALID_OPTIONS", why)
    if getattr(module, "rollout_func", None) is not None:
        raise invalid("rollout_func needs a trainer, so rollpool cannot run it. Use environment_factory or tools.")
    _refuse_unread_config(module)
    return Names(_datasets(module), _rewards(module), _factory(module), _tools(module), _iterations(module))


def invalid(why: str) -> Refusal:
    return Refusal("INVALID_ENV", why)


def _refuse_unread_config(module: ModuleType) -> None:
    configs = {name: value for name, value in vars(module).items() if type(value).__name__ == "GRPOConfig"}
    for variable, config in configs.items():
        for name in CONFIG_NAMES:
            if getattr(config, name, None) is not None and not hasattr(module, name):
                raise invalid(f"rollpool does not read a GRPOConfig. Add the line: {name} = {variable}.{name}")


def _datasets(module: ModuleType) -> dict[str, Any]:
    datasets = {}
    for split, name in DATASETS.items():
        rows = getattr(module, name, None)
        if isinstance(rows, (str, Mapping)) or callable(rows):
            raise invalid(f"{name} must be a list of rows, or one split of a Dataset (got {type(rows).__name__}).")
        if rows is not None:
            datasets[split] = rows
    if not datasets:
        example = "If reset gives the whole prompt, empty rows will do: train_dataset = [{}] * 100"
        raise invalid(f"The module needs train_dataset or eval_dataset at its top level. {example}")
    return datasets


def _rewards(module: ModuleType) -> list[Reward]:
    given = getattr(module, "reward_funcs", None)
    # `from reward_funcs import accuracy` inside a package binds the name to that module.
    if given is None or isinstance(given, ModuleType):
        given = []
    functions = list(given) if isinstance(given, (list, tuple)) else [given]
    for function in functions:
        if isinstance(function, str) or any(kind.__name__ == "PreTrainedModel" for kind in type(function).__mro__):
            model = f'"{function}"' if isinstance(function, str) else type(function).__name__
            raise invalid(f"reward_funcs has the reward model {model}. Give a function that calls the model instead.")
        if not callable(function):
            raise invalid(f"reward_funcs must be a function or a list of functions (got {type(function).__name__}).")
    weights = _weights(getattr(module, "reward_weights", None), len(functions))
    return [_reward(function, weight) for function, weight in zip(functions, weights)]


def _weights(given: Any, count: int) -> list[float]:
    if given is None:
        return [1.0] * count
    weights = given.tolist() if hasattr(given, "tolist") else given
    is_list = isinstance(weights, (list, tuple)) and len(weights) == count
    if not is_list or not all(isinstance(one, numbers.Real) and math.isfinite(one) for one in weights):
        raise invalid(
            f"reward_weights must have a finite number for each of {count} reward_funcs (got {given!r:.200})."
        )
    return [float(weight) for weight in weights]


def _reward(function: Callable[..., Any], weight: float) -> Reward:
    inner: Any = function
    while isinstance(inner, functools.partial):
        inner = inner.func
    is_async = inspect.iscoroutinefunction(inner) or inspect.iscoroutinefunction(inner.__call__)
    return Reward(str(getattr(inner, "__name__", type(inner).__name__)), function, weight, is_async)


def _factory(module: ModuleType) -> Callable[[], Any] | None:
    factory = getattr(module, "environment_factory", None)
    if isinstance(factory, Mapping):
        raise invalid("environment_factory cannot be a dict. Give each environment a file, and mix them in a plan.")
    if factory is not None and not callable(factory):
        raise invalid(f"environment_factory must be a class or a function (got {type(factory).__name__}).")
    return factory


def _tools(module: ModuleType) -> list[Callable[..., Any]]:
    tools = getattr(module, "tools", None)
    # `import tools` gives the module this name too.
    if tools is None or isinstance(tools, ModuleType):
        return []
    if not isinstance(tools, (list, tuple)) or not all(map(inspect.isroutine, tools)):
        raise invalid(f"tools must be a list of functions (got {tools!r:.200}).")
    return list(tools)


def _iterations(module: ModuleType) -> int | None:
    limit = getattr(module, "max_tool_calling_iterations", None)
    if limit is not None and (type(limit) is not int or limit < 0):
        raise invalid(f"max_tool_calling_iterations must be None or a whole number, 0 or more (got {limit!r:.200}).")
    return limit
