"""Calls a reward function as GRPOTrainer does, with one list for each argument."""

from __future__ import annotations

import asyncio
import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..errors import Refusal, describe
from ..json_view import to_columns
from ..randomness import Randomness
from .columns import Example, copy_containers
from .messages import Message, text_of, to_trl_completion
from .names import Reward
from .stand_ins import TrainerState, Unavailable

TRAINER_STATE = TrainerState()


class Member(NamedTuple):
    """One rollout of the group that is being scored."""

    example: Example
    prompt: list[Message]
    completion: list[Message]
    # The ids, or else the reason why there are none.
    completion_ids: list[int] | str
    environment: Any
    seed: int


@dataclass
class Outcome:
    """What one reward made of one rollout."""

    score: float | None = None
    error: BaseException | None = None
    reason: str | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)

    def to_json(self, state_columns: list[str]) -> dict[str, Any]:
        error = None if self.error is None else describe(self.error)
        columns = to_columns({name: value for name, value in self.extras.items() if name in state_columns})
        return {"score": self.score, "reason": self.reason, "error": error, "metrics": self.metrics, "columns": columns}


async def score_group(reward: Reward, members: list[Member]) -> list[Outcome]:
    try:
        return await _call(reward, members)
    except Exception as error:
        # A reward may change an environment, and would then give another score the second time.
        can_call_again = len(members) > 1 and members[0].environment is None and not isinstance(error, Refusal)
        return await _spare_the_others(reward, members, error) if can_call_again else _failed(members, error)


def outcome_of(value: Any) -> Outcome:
    if _has_reason(value):
        return replace(outcome_of(value["score"]), reason=value.get("reason"))
    if value is None:
        return Outcome()
    score = _finite_or_none(value)
    why = f"it returned {value!r:.200}, and not a finite number or None." if score is None else None
    return Outcome(score, None if why is None else Refusal("REWARD_FAILED", why))


def _has_reason(value: Any) -> bool:
    """Any other key would be lost, so a dict that has one is no score."""
    is_shaped = isinstance(value, dict) and "score" in value and value.keys() <= {"score", "reason"}
    return is_shaped and isinstance(value.get("reason"), (str, type(None)))


async def _spare_the_others(reward: Reward, members: list[Member], group_error: Exception) -> list[Outcome]:
    """Fails the completions that make the reward raise alone. The rest are scored together, as it may compare them."""
    alone = [await _call_or_fail(reward, [member]) for member in members]
    others = [member for member, [outcome] in zip(members, alone) if outcome.error is None]
    if len(others) == len(members):
        return _failed(members, group_error)
    together = iter(await _call_or_fail(reward, others) if others else [])
    return [next(together) if outcome.error is None else outcome for [outcome] in alone]


async def _call_or_fail(reward: Reward, members: list[Member]) -> list[Outcome]:
    # Each call gets the whole of the stall limit.
    await asyncio.sleep(0)
    try:
        return await _call(reward, members)
    except Exception as error:
        return _failed(members, error)


def _failed(members: list[Member], error: Exception) -> list[Outcome]:
    return [Outcome(error=error) for _ in members]


async def _call(reward: Reward, members: list[Member]) -> list[Outcome]:
    log = Log()
    unavailable_uses: list[Refusal] = []
    arguments = _arguments(members, unavailable_uses)
    arguments.update(trainer_state=TRAINER_STATE, log_metric=log.metric, log_extra=log.extra)
    randomness = Randomness(members[0].seed)
    try:
        returned = await randomness.call(reward.function, arguments)
        is_list = hasattr(returned, "__iter__") and not isinstance(returned, (str, bytes, dict, set))
        values = list(returned) if is_list else None
    finally:
        if unavailable_uses:
            raise unavailable_uses[0]
    if values is None or len(values) != len(members):
        why = f"it returned {returned!r:.200}, and not a list with one score for each of {len(members)} completions."
        raise Refusal("REWARD_FAILED", why)
    outcomes = [outcome_of(value) for value in values]
    log.add_to(outcomes)
    return outcomes


def _arguments(members: list[Member], unavailable_uses: list[Refusal]) -> dict[str, Any]:
    def column_of(example: Example, name: str) -> Any:
        if name not in example.lost:
            return copy_containers(example.columns.get(name))
        why = f'it reads the column "{name}", which JSON cannot hold, and the saved row is no longer in the dataset.'
        return Unavailable(why, unavailable_uses)

    def ids_of(ids: list[int] | str) -> Any:
        return Unavailable(f"it reads completion_ids, {ids}", unavailable_uses) if isinstance(ids, str) else list(ids)

    names = dict.fromkeys(name for member in members for name in member.example.columns)
    passed = [name for name in names if name not in ("prompt", "completion")]
    arguments = {name: [column_of(member.example, name) for member in members] for name in passed}
    arguments["prompts"] = [_prompt_of(member) for member in members]
    arguments["completions"] = [_completion_of(member) for member in members]
    arguments["completion_ids"] = [ids_of(member.completion_ids) for member in members]
    if members[0].environment is not None:
        arguments["environments"] = [member.environment for member in members]
    return arguments


def _prompt_of(member: Member) -> Any:
    return text_of(member.prompt[-1]) if member.example.is_text else copy_containers(member.prompt)


def _completion_of(member: Member) -> Any:
    if member.example.is_text:
        return "".join(text_of(message) for message in member.completion if message["role"] == "assistant")
    return to_trl_completion(member.completion)


def _finite_or_none(value: Any) -> float | None:
    try:
        number = math.nan if isinstance(value, (str, bytes)) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


class Log:
    """Takes what one call of a reward logs."""

    def __init__(self) -> None:
        self._metrics: dict[str, list[float]] = {}
        self._extras: dict[str, list[Any]] = {}

    def metric(self, name: str, value: float) -> None:
        self._metrics.setdefault(str(name), []).append(float(value))

    def extra(self, column: str, values: list[Any]) -> None:
        self._extras.setdefault(column, []).extend(values)

    def add_to(self, outcomes: list[Outcome]) -> None:
        """A metric is of the whole group, and so is an extra column that does not have one value for each rollout."""
        means = {name: _finite_or_none(sum(values) / len(values)) for name, values in self._metrics.items()}
        for index, outcome in enumerate(outcomes):
            outcome.metrics = means
            for name, values in self._extras.items():
                outcome.extras[name] = values[index] if len(values) == len(outcomes) else values
            logged = outcome.extras.get("reason")
            if outcome.reason is None and isinstance(logged, str):
                outcome.reason = logged
