"""Makes the state of a rollout whose replies were made elsewhere, so that the rubric can score it."""

from __future__ import annotations

from typing import Any

import verifiers as vf
from verifiers.utils.message_utils import normalize_messages

from ..errors import Refusal
from .messages import Message, to_completion
from .policy import Policy


def keeps_no_state(env: Any) -> bool:
    """Whether a row and a transcript are all that this environment's rubric can be given."""
    return type(env) in (vf.SingleTurnEnv, vf.ToolEnv)


def has_every_step(given: dict[str, Any]) -> bool:
    """Whether a transcript's replies are its model calls, one for one. An environment may hide some, or write its own."""
    return len(given["steps"]) == sum(message["role"] == "assistant" for message in given["completion"])


async def _refuse_to_ask(question: dict[str, Any]) -> None:
    raise Refusal("ENV_ERROR", "No policy can be called while a rollout is only being scored.")


async def state_from_transcript(env: Any, row: dict[str, Any], model: str, given: dict[str, Any]) -> Any:
    """Runs none of the author's hooks or tools."""
    policy = Policy(_refuse_to_ask, model, {})
    state = await env.init_state(row, policy, model, {})
    state["prompt"] = normalize_messages(given["prompt"])
    state["completion"] = completion = normalize_messages(given["completion"])
    positions = [position for position, message in enumerate(completion) if message.role == "assistant"]
    steps = given["steps"] if has_every_step(given) else [{}] * len(positions)
    for position, step in zip(positions, steps):
        response = await policy.read(to_completion(_reply(given["completion"][position], step), model))
        env.increment_state_usage_from_response(state, response)
        state["trajectory"].append(
            {
                "prompt": [*state["prompt"], *completion[:position]],
                "completion": [completion[position]],
                "response": response,
                "tokens": None,
                "reward": step.get("reward"),
                "advantage": None,
                "is_truncated": response.message.is_truncated,
                "trajectory_id": state["trajectory_id"],
                "extras": {},
            }
        )
    state["is_completed"] = True
    state["is_truncated"] = any(step["is_truncated"] for step in state["trajectory"])
    return state


def _reply(message: Message, step: dict[str, Any]) -> dict[str, Any]:
    finish_reason = step.get("finish_reason") or message.get("finish_reason")
    return {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": step.get("usage")}


async def state_from_replies(env: Any, row: dict[str, Any], model: str, completion: list[Message]) -> Any:
    """Plays the episode with the completion's replies, for an environment whose score may depend on its steps."""
    replies = [message for message in completion if message["role"] == "assistant"]
    unused = iter(replies)

    async def next_reply(question: dict[str, Any]) -> dict[str, Any]:
        message = next(unused, None)
        if message is None:
            raise Refusal("LIMIT_EXCEEDED", "The completion has no more replies.")
        return _reply(message, {})

    state = await env.rollout(row, Policy(next_reply, model, {}), model, {"extra_body": {}})
    left_over = len(list(unused))
    if left_over and state.get("error") is None:
        why = f"The completion has {len(replies)} replies, but the episode ends at reply {len(replies) - left_over}."
        raise Refusal("INVALID_INPUT", why)
    return state
