"""Reward functions for TRL. A failure is None, and never 0."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from ._address import TOKEN_VAR
from ._client import Client, Record
from ._environment import HostedEnvironment
from ._errors import PASSING, RollpoolError, log, patiently
from ._options import RunOptions
from ._rows import host_row, text_of

# What TRL passes beside the dataset's columns, and columns that are no part of a task.
NOT_COLUMNS = {"completion_ids", "environments", "environment", "seed"}
Completions = Sequence[str | Sequence[Record]]
LogMetric = Callable[[str, float], object]
LOG_NAME = "rollpool"


def episode_reward(
    completions: Completions,
    environments: Sequence[object] | None = None,
    log_metric: LogMetric | None = None,
    **_: object,
) -> list[float | None]:
    """Ends each episode of an `environment_factory`, and gives its rubric's reward.

    It is no `get_reward` method, since that is not shown the model's last words, which a rubric may read.
    """
    if environments is None:
        raise RollpoolError("INVALID_OPTIONS", "episode_reward needs an environment_factory. Or use reward_func(url).")
    rewards: list[float | None] = []
    for environment, completion in zip(environments, completions, strict=True):
        if not isinstance(environment, HostedEnvironment):
            rewards.append(None)
            continue
        rewards.append(environment._finish(_last_words(completion)))
        _log_scores(log_metric, LOG_NAME, environment._factory.name, environment.reward, environment.metrics)
    return rewards


def _log_scores(
    log_metric: LogMetric | None,
    name: str,
    source: str | None,
    reward: float | None,
    metrics: Mapping[str, float | None],
) -> None:
    """Logs one episode. TRL takes the mean of what is logged under a name, so a None is left out of it."""
    if log_metric is None:
        return
    prefix = f"{name}/{source}" if source else name
    scores = {"reward": reward, "failed": float(reward is None)}
    scores.update({f"metrics/{metric}": value for metric, value in metrics.items()})
    for key, value in scores.items():
        if value is not None:
            log_metric(f"{prefix}/{key}", value)


def _last_words(completion: str | Sequence[Record]) -> str | None:
    if isinstance(completion, str):
        return completion
    last = completion[-1] if completion else {}
    return text_of(last) if last.get("role") == "assistant" and not last.get("tool_calls") else None


class RewardFunc:
    """A class and not a closure, so that it pickles."""

    def __init__(self, client: Client, name: str, wait_s: float, options: RunOptions) -> None:
        self.__name__ = name
        self._client = client
        self._wait_s = wait_s
        self._options = options

    def __call__(
        self, prompts: Sequence[object], completions: Completions, log_metric: LogMetric | None = None, **more: object
    ) -> list[float | None]:
        if not completions:
            return []
        columns: Mapping[str, Sequence[Any]] = {
            name: values
            for name, values in more.items()
            if name not in NOT_COLUMNS and isinstance(values, list) and len(values) == len(prompts)
        }
        rows = [
            host_row({"prompt": prompt, **{name: values[at] for name, values in columns.items()}}) or {}
            for at, prompt in enumerate(prompts)
        ]
        try:
            rollouts = patiently(lambda: self._client.score(rows, completions, **self._options), self._wait_s)[
                "rollouts"
            ]
        except RollpoolError as error:
            if error.code not in PASSING:
                raise
            log.warning("%d completions get no reward: %s", len(rows), error)
            for row in rows:
                _log_scores(log_metric, self.__name__, row.get("source"), None, {})
            return [None] * len(rows)
        if errors := [rollout["error"] for rollout in rollouts if rollout["error"]]:
            log.warning("%d completions get no reward. The first: %s", len(errors), errors[0]["message"])
        for rollout in rollouts:
            _log_scores(log_metric, self.__name__, rollout["source"], rollout["reward"], rollout["metrics"])
        return [rollout["reward"] for rollout in rollouts]


def reward_func(
    url: str, *, name: str = LOG_NAME, token_var: str = TOKEN_VAR, wait_s: float = 120, **options: Unpack[RunOptions]
) -> RewardFunc:
    """Scores a batch of completions with a hosted environment's rubric. TRL logs it under `name`."""
    return RewardFunc(Client(url, token_var=token_var), name, wait_s, options)
