"""Scores with the environment's own rubric, and finds the failures that verifiers would log and score as 0."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import verifiers as vf

from ..errors import Refusal, describe
from .signatures import signature_of


class Failure(NamedTuple):
    states: list[Any]
    name: str
    has_weight: bool
    error: BaseException


# The failures of the scoring that is under way in this task.
_failures: ContextVar[list[Failure]] = ContextVar("rollpool_failures")


def notice_failures() -> None:
    """Changes the class, since a rubric may hold others anywhere, and may gain functions while it runs."""
    call_individual = vf.Rubric._call_individual_reward_func
    call_group = vf.Rubric._call_group_reward_func

    async def call_individual_watched(self: Any, func: Any, state: Any) -> Any:
        return await call_individual(self, _watched(self, func, [state], _check_score), state)

    async def call_group_watched(self: Any, func: Any, states: list[Any]) -> Any:
        check = functools.partial(_check_scores, count=len(states))
        return await call_group(self, _watched(self, func, states, check), states)

    vf.Rubric._call_individual_reward_func = call_individual_watched
    vf.Rubric._call_group_reward_func = call_group_watched


def _watched(rubric: Any, func: Any, states: list[Any], check: Any) -> Any:
    async def watched(**arguments: Any) -> Any:
        try:
            value = func(**arguments)
            return check(await value if inspect.isawaitable(value) else value)
        except Exception as error:
            weights = [weight for one, weight in zip(rubric.funcs, rubric.weights) if one is func]
            _failures.get([]).append(Failure(states, _name_of(func), weights != [0], error))
            return 0.0 if check is _check_score else [0.0] * len(states)

    watched.__name__ = _name_of(func)
    # verifiers passes the arguments that the signature names.
    watched.__signature__ = signature_of(func)  # type: ignore[attr-defined]
    return watched


def _name_of(func: Any) -> str:
    return getattr(func, "__name__", None) or repr(func)


def _check_score(value: Any) -> float:
    try:
        score = float(value)
    except (TypeError, ValueError):
        score = math.nan
    if not math.isfinite(score):
        raise Refusal("REWARD_FAILED", f"it returned {value!r:.200}, and not a finite number.")
    return score


def _check_scores(values: Any, count: int) -> list[float]:
    if not hasattr(values, "__len__") or len(values) != count:
        raise Refusal("REWARD_FAILED", f"it returned {values!r:.200}, and not one score for each of {count} rollouts.")
    return [_check_score(value) for value in values]


async def score(env: Any, states: list[Any]) -> list[dict[str, Any]]:
    """Returns a report for each state, as src/scoring/rubric/report.ts describes it."""
    failures: list[Failure] = []
    _failures.set(failures)
    # vf-eval scores even a lone rollout as a group, and a rubric's own class may override only that method.
    await (env.rubric.score_group if env.score_rollouts else env.rubric.dummy_score_group)(states)
    return [_report(state, failures) for state in states]


def _report(state: Any, failures: list[Failure]) -> dict[str, Any]:
    own_failures = [failure for failure in failures if any(one is state for one in failure.states)]
    metrics = state.get("metrics") or {}
    return {
        "reward": _check_score(state.get("reward")),
        "metrics": {str(name): _finite_or_none(value) for name, value in metrics.items()},
        "failures": [
            {"name": failure.name, "has_weight": failure.has_weight, "error": describe(failure.error)}
            for failure in own_failures
        ],
    }


def _finite_or_none(value: Any) -> float | None:
    try:
        return _check_score(value)
    except Refusal:
        return None


def _all_rubrics(rubric: Any) -> Iterator[Any]:
    yield rubric
    members = [*getattr(rubric, "rubrics", []), *(env.rubric for env in getattr(rubric, "env_map", {}).values())]
    for member in members:
        yield from _all_rubrics(member)


def needs_whole_group(rubric: Any) -> bool:
    """Whether a rollout's score may depend on the other rollouts of its group."""
    for one in _all_rubrics(rubric):
        has_own_method = not type(one).score_group.__module__.startswith("verifiers.")
        if has_own_method or any(map(one._is_group_func, one.funcs)):
            return True
    return False


def metric_names(rubric: Any) -> list[str]:
    return list(dict.fromkeys(rubric._get_reward_func_names()))
