"""Scores with the environment's own rubric, and finds the failures that verifiers would log and score as 0."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import math
import sys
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
_is_in_reward = ContextVar("rollpool_is_in_reward", default=False)


def is_in_reward() -> bool:
    return _is_in_reward.get()


def notice_failures() -> None:
    """Changes the class, since a rubric may hold others anywhere, and may gain functions while it runs."""
    call_individual = vf.Rubric._call_individual_reward_func
    call_group = vf.Rubric._call_group_reward_func

    async def call_individual_watched(self: Any, func: Any, state: Any) -> Any:
        return await call_individual(self, _watched(self, func, [state], check_score), state)

    async def call_group_watched(self: Any, func: Any, states: list[Any]) -> Any:
        check = functools.partial(_check_scores, count=len(states))
        return await call_group(self, _watched(self, func, states, check), states)

    vf.Rubric._call_individual_reward_func = call_individual_watched
    vf.Rubric._call_group_reward_func = call_group_watched


def _watched(rubric: Any, func: Any, states: list[Any], check: Any) -> Any:
    async def watched(**arguments: Any) -> Any:
        token = _is_in_reward.set(True)
        try:
            value = func(**arguments)
            return check(await value if inspect.isawaitable(value) else value)
        except Exception as error:
            _failures.get([]).append(Failure(states, _name_of(func), _has_weight(rubric, func), error))
            return 0.0 if check is check_score else [0.0] * len(states)
        finally:
            _is_in_reward.reset(token)

    watched.__name__ = _name_of(func)
    # verifiers passes the arguments that the signature names.
    watched.__signature__ = signature_of(func)  # type: ignore[attr-defined]
    return watched


def _has_weight(rubric: Any, func: Any) -> bool:
    # A class that scores in its own way may make the reward from any metric.
    if _overrides(rubric, "score_group"):
        return True
    weights = [weight for one, weight in zip(rubric.funcs, rubric.weights) if one is func]
    return not weights or any(weights)


def _overrides(rubric: Any, method: str) -> bool:
    return not getattr(type(rubric), method).__module__.startswith("verifiers.")


def _name_of(func: Any) -> str:
    return getattr(func, "__name__", None) or repr(func)


def check_score(value: Any, lead: str = "it returned") -> float:
    try:
        score = float(value)
    except (TypeError, ValueError):
        score = math.nan
    if not math.isfinite(score):
        raise Refusal("REWARD_FAILED", f"{lead} {value!r:.200}, and not a finite number.")
    return score


def _check_scores(values: Any, count: int) -> list[float]:
    if not hasattr(values, "__len__") or len(values) != count:
        raise Refusal("REWARD_FAILED", f"it returned {values!r:.200}, and not one score for each of {count} rollouts.")
    return [check_score(value) for value in values]


@contextlib.contextmanager
def raising_failures() -> Iterator[None]:
    """An environment may use a rubric during the episode, which a failed reward then misleads with a 0."""
    failures: list[Failure] = []
    _failures.set(failures)
    yield
    for failure in failures:
        if failure.has_weight:
            raise failure.error
        print(f'The metric "{failure.name}" failed during an episode: {failure.error!r}', file=sys.stderr)


async def score(env: Any, states: list[Any]) -> list[dict[str, Any]]:
    """Returns a report for each state, as src/scoring/rubric/report.ts describes it."""
    failures: list[Failure] = []
    _failures.set(failures)
    # vf-eval scores even a lone rollout as a group, and a rubric's own class may override only that method.
    await (env.rubric.score_group if env.score_rollouts else env.rubric.dummy_score_group)(states)
    return [_report(state, [one for one in failures if _concerns(one, state, states)]) for state in states]


def _concerns(failure: Failure, state: Any, group: list[Any]) -> bool:
    """A rubric may score copies of the states, or states of its own making. One that fits none could concern any."""
    failed_ids = {one.get("trajectory_id") for one in failure.states}
    return state.get("trajectory_id") in failed_ids or failed_ids.isdisjoint(one.get("trajectory_id") for one in group)


def _report(state: Any, failures: list[Failure]) -> dict[str, Any]:
    metrics = state.get("metrics") or {}
    return {
        "reward": check_score(state.get("reward"), 'it set state["reward"] to'),
        "metrics": {str(name): _finite_or_none(value) for name, value in metrics.items()},
        "failures": [
            {"name": failure.name, "has_weight": failure.has_weight, "error": describe(failure.error)}
            for failure in failures
        ],
    }


def _finite_or_none(value: Any) -> float | None:
    try:
        return check_score(value)
    except Refusal:
        return None


def all_rubrics(rubric: Any) -> Iterator[Any]:
    yield rubric
    members = [*getattr(rubric, "rubrics", []), *(env.rubric for env in getattr(rubric, "env_map", {}).values())]
    for member in members:
        yield from all_rubrics(member)


def use_own_score_rollout(rubric: Any) -> None:
    """vf-eval never calls `score_rollout`. If a rubric has nothing else, that would make every reward 0."""
    if not _overrides(rubric, "score_rollout") or _overrides(rubric, "score_group"):
        return
    if rubric._get_reward_funcs():
        name = type(rubric).__name__
        print(f"{name}.score_rollout is not called, as under vf-eval. Override score_group instead.", file=sys.stderr)
        return

    async def score_each(states: list[Any]) -> None:
        await asyncio.gather(*map(rubric.score_rollout, states))

    rubric.score_group = score_each


def needs_whole_group(rubric: Any) -> bool:
    """Whether a rollout's score may depend on the other rollouts of its group."""
    return any(_overrides(one, "score_group") or any(map(one._is_group_func, one.funcs)) for one in all_rubrics(rubric))


def metric_names(rubric: Any) -> list[str]:
    return list(dict.fromkeys(rubric._get_reward_func_names()))


def metric_weights(rubric: Any) -> dict[str, float] | None:
    """None if a class scores in its own way, or if functions of one name have different weights."""
    weights: dict[str, float] = {}
    for one in all_rubrics(rubric):
        if _overrides(one, "score_group") or "score_group" in vars(one):
            return None
        for func, given in zip(one.funcs, one.weights):
            weight = _finite_or_none(given)
            if weight is None or weights.setdefault(_name_of(func), weight) != weight:
                return None
    return weights
