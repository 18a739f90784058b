import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NotRequired, TypedDict

from ._errors import RollpoolError

Result = Mapping[str, Any]

# Keeps rewards that differ only by rounding from being scaled up to real advantages.
MIN_DEVIATION = 1e-6


class Sample(TypedDict):
    token_ids: list[int]
    loss_mask: list[int]
    logprobs: list[float]
    reward: float | None
    advantage: float | None
    rollout_id: NotRequired[str]
    actor: str | None
    steps: list[int]
    forked_at: int | None


def to_samples(
    result: Result | Iterable[Result], *, scale_advantages: bool = False, mask_truncated: bool = False
) -> list[Sample]:
    """One sample for each unbroken stretch of an actor's steps, from the ids that the server used.

    `result` is one rollout or several. `scale_advantages` divides each advantage by the standard deviation of its
    group's rewards, and needs whole groups. `mask_truncated` gives a truncated rollout's samples a mask of zeros.
    """
    rollouts: list[Result] = [result] if isinstance(result, Mapping) else list(result)
    groups: defaultdict[str | None, list[Result]] = defaultdict(list)
    for rollout in rollouts:
        groups[rollout.get("group_id")].append(rollout)
    samples = []
    for rollout in rollouts:
        for sample in _samples_of(rollout):
            if not isinstance(result, Mapping):
                sample["rollout_id"] = rollout["id"]
            if scale_advantages and sample["advantage"]:
                sample["advantage"] /= _deviation(groups[rollout.get("group_id")], sample["actor"]) + MIN_DEVIATION
            if mask_truncated and rollout.get("is_truncated"):
                sample["loss_mask"] = [0] * len(sample["token_ids"])
                sample["logprobs"] = [0.0] * len(sample["token_ids"])
            samples.append(sample)
    return samples


def _samples_of(rollout: Result) -> list[Sample]:
    samples: list[Sample] = []
    latest: dict[str | None, Sample] = {}
    for index, step in enumerate(rollout["trajectory"]):
        where = f"Step {index} of the rollout {rollout['id']}"
        if not (tokens := step["tokens"]):
            raise RollpoolError("INVALID_INPUT", f"{where} has no token ids. Run with return_tokens.")
        kept, prompt, completion = tokens["kept_tokens"], tokens["prompt_ids"], tokens["completion_ids"]
        actor = step.get("actor")
        before = latest[actor]["token_ids"] if actor in latest else []
        if kept > len(before) or len(completion) != len(tokens["completion_logprobs"]):
            raise RollpoolError("INVALID_INPUT", f"{where} has tokens that do not fit together. Pass it unchanged.")
        if actor not in latest or kept < len(before):
            outcome = _outcome(rollout, actor)
            # What an earlier sample has trained on is only context here.
            latest[actor] = {
                "token_ids": before[:kept],
                "loss_mask": [0] * kept,
                "logprobs": [0.0] * kept,
                "reward": outcome["reward"],
                "advantage": outcome["advantage"],
                "actor": actor,
                "steps": [],
                "forked_at": kept if actor in latest else None,
            }
            samples.append(latest[actor])
        sample = latest[actor]
        sample["token_ids"] += prompt + completion
        sample["loss_mask"] += [0] * len(prompt) + [1] * len(completion)
        sample["logprobs"] += [0.0] * len(prompt) + tokens["completion_logprobs"]
        sample["steps"].append(index)
    return samples


def _outcome(rollout: Result, actor: str | None) -> Result:
    """What holds the reward and the advantage of an actor."""
    return rollout.get("actors", {}).get(actor) or rollout


def _deviation(group: list[Result], actor: str | None) -> float:
    """The sample standard deviation of an actor's rewards in a group, in which at least one advantage is not 0."""
    outcomes = [_outcome(rollout, actor) for rollout in group]
    advantages = [outcome["advantage"] for outcome in outcomes if outcome["advantage"] is not None]
    size = sum(abs(outcome["reward"] or 0) for outcome in outcomes)
    # The advantages of a whole group add up to 0, but for rounding.
    if len(advantages) < 2 or abs(sum(advantages)) > 1e-9 * size:
        raise RollpoolError(
            "INVALID_INPUT",
            f"scale_advantages needs whole groups, and the group of {group[0]['id']} lacks a rollout. "
            "Pass all of a batch's rollouts at once.",
        )
    return math.sqrt(sum(advantage**2 for advantage in advantages) / (len(advantages) - 1))
