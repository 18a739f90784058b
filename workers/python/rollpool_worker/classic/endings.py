"""Tells an episode that ended from one that failed, where verifiers would score both."""

from __future__ import annotations

import asyncio
import sys
import time
from typing import Any

import verifiers as vf

from ..errors import Refusal

# A timer may fire this much before its time by the wall clock.
CLOCK_SLACK_SECONDS = 0.05


def notice_stray_timeouts() -> None:
    """verifiers takes any TimeoutError in an episode, such as a socket's, for the end of its own `timeout_seconds`."""
    mark_timed_out = vf.MultiTurnEnv.mark_timed_out

    def mark_timed_out_or_failed(self: Any, state: Any) -> None:
        mark_timed_out(self, state)
        error = sys.exc_info()[1]
        elapsed = time.time() - state["timing"].generation.start
        is_due = self.timeout_seconds is not None and elapsed + CLOCK_SLACK_SECONDS >= self.timeout_seconds
        if isinstance(error, asyncio.TimeoutError) and not is_due:
            state["error"] = error
        elif not state["trajectory"] and state.get("error") is None:
            state["error"] = Refusal("ENV_ERROR", "Its timeout_seconds passed before the policy's first reply.")

    vf.MultiTurnEnv.mark_timed_out = mark_timed_out_or_failed


def stop_condition(env: Any, state: Any) -> str:
    """Raises the error that ended the rollout, unless it was the policy's own."""
    error = state.get("error")
    if isinstance(error, vf.ToolParseError):
        return "tool_parse_error"
    if error is not None:
        raise error if isinstance(error, BaseException) else Refusal("ENV_ERROR", str(error))
    condition = state.get("stop_condition")
    # To verifiers, a single turn is a limit that has been reached.
    if condition is None or (condition == "max_turns_reached" and isinstance(env, vf.SingleTurnEnv)):
        return "completed"
    return str(condition)
