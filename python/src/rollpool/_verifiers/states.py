"""Turns a rollout's result into a verifiers state, from which verifiers makes the output that its release has."""

from collections.abc import Mapping, Sequence
from typing import Any

import verifiers as vf
from verifiers.types import Response, RolloutTiming

from .._client import Record
from .failures import to_exception
from .messages import to_messages, to_tools
from .policy import Policy
from .rows import info_of
from .turns import Turn, with_whole_replies

# The state columns that are made here, and need not be asked of a worker.
LOCAL_COLUMNS = frozenset(
    {"example_id", "prompt", "completion", "answer", "info", "reward", "advantage", "metrics", "error", "timing"}
    | {"is_completed", "is_truncated", "stop_condition", "tool_defs", "trajectory", "trajectory_id"}
    | {"model", "sampling_args"}
)
# An output has these as the environment left them, where a result has rollpool's form of them.
OUTPUT_COLUMNS = ("answer", "info", "stop_condition")


def worker_columns(asked: Sequence[str]) -> list[str]:
    return [*OUTPUT_COLUMNS, *(name for name in asked if name not in LOCAL_COLUMNS)]


def to_state(input: Mapping[str, Any], result: Record, policy: Policy) -> Any:
    error, usage = result["error"], result["token_usage"]["policy"]
    prompt = to_messages(result["prompt"])
    trajectory, turns = _trajectory(result, policy)
    messages = with_whole_replies([*prompt, *to_messages(result["completion"])], turns)
    state = vf.State(result["state"])
    # A verifiers environment's state always has a stop condition, and has no `info` if its row had none.
    is_classic = state.get("stop_condition") is not None
    state.update(
        example_id=input.get("example_id", result["example_id"]),
        prompt=prompt,
        completion=messages[len(prompt) :],
        answer=state.get("answer") if is_classic else input.get("answer"),
        info=_with_route(state.get("info"), info_of(input)) if is_classic else info_of(input),
        reward=_as_float(result["reward"]),
        advantage=_as_float(result["advantage"]),
        metrics={name: float(value) for name, value in result["metrics"].items() if value is not None},
        error=error and (policy.cause_of(error) or to_exception(error)),
        timing=_timing(result["timing"]),
        is_completed=True,
        is_truncated=result["is_truncated"] or any(step["is_truncated"] for step in trajectory),
        stop_condition="has_error" if error else state.get("stop_condition") or result["stop_condition"],
        tool_defs=to_tools(result["tools"]),
        trajectory=trajectory,
        trajectory_id=trajectory[0]["trajectory_id"] if trajectory else result["id"],
        model=policy.model,
        sampling_args=policy.sampling_args,
    )
    if usage:
        state["usage"] = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
    return state


def _with_route(info: Any, given: Any) -> Any:
    """A member of an EnvGroup never sees its own `env_id`, which verifiers puts back for the harness."""
    route = given.get("env_id") if isinstance(given, dict) else None
    return info if route is None else {**(info or {}), "env_id": route}


def _as_float(score: float | None) -> float | None:
    """JSON has turned 1.0 into 1, and a tensor of those would hold integers."""
    return None if score is None else float(score)


def _trajectory(result: Record, policy: Policy) -> tuple[list[Record], list[Turn]]:
    steps: list[Record] = []
    turns = []
    prompt = to_messages(result["prompt"])
    contexts: dict[str | None, list[Any]] = {}
    for recorded in result["trajectory"]:
        # A step holds what it adds to the same actor's previous one.
        actor = recorded.get("actor")
        kept = contexts.get(actor, prompt)[: recorded["kept_messages"]]
        context = contexts[actor] = [*kept, *to_messages([*recorded["messages"], recorded["reply"]])]
        if turn := policy.turns.take(context):
            turns.append(turn)
        step = turn.step if turn else _step_without_tokens(context, recorded, result["id"], policy.model)
        steps.append(
            {
                **step,
                "trajectory_id": (steps[0] if steps else step)["trajectory_id"],
                "reward": _as_float(result["reward"] if recorded["reward"] is None else recorded["reward"]),
                "advantage": _as_float(recorded["advantage"]),
                "extras": {},
            }
        )
    return steps, turns


def _step_without_tokens(context: list[Any], recorded: Record, id: str, model: str) -> Record:
    """For a reply that the client gave no response for, as when it raised on an empty one."""
    *prompt, reply = context
    is_truncated = recorded["finish_reason"] == "length"
    message = {
        **reply.model_dump(),
        "finish_reason": "length" if is_truncated else "stop",
        "is_truncated": is_truncated,
    }
    return {
        "prompt": prompt,
        "completion": [reply],
        "response": Response(id="", created=0, model=model, usage=recorded["usage"], message=message),
        "tokens": None,
        "is_truncated": is_truncated,
        "trajectory_id": id,
    }


def _timing(timing: Record) -> Any:
    def between(from_ms: float, to_ms: float) -> Record:
        return {"start": (timing["started_at"] + from_ms) / 1000, "end": (timing["started_at"] + to_ms) / 1000}

    def spans(kind: str, name: str) -> list[Record]:
        found = [span for span in timing["spans"] if (span["kind"], span["name"]) == (kind, name)]
        return [between(span["start_ms"], span["start_ms"] + span["duration_ms"]) for span in found]

    scored_at = next((span["start_ms"] for span in timing["spans"] if span["kind"] == "scoring"), timing["total_ms"])
    return RolloutTiming(
        start_time=timing["started_at"] / 1000,
        setup=next(iter(spans("env", "setup")), between(0, 0)),
        generation=between(0, scored_at),
        scoring=between(scored_at, timing["total_ms"]),
        model={"spans": spans("model", "policy")},
        env={"spans": spans("env", "step")},
    )
