"""A failed rollout in verifiers' terms. Its reward is None, which verifiers' mean already leaves out."""

import functools
import re
from typing import Any

import verifiers as vf
from verifiers.utils.metric_utils import PassAtKMetric

from .._client import Record
from .._errors import RollpoolError


@functools.cache
def leave_failures_out_of_pass_rates() -> None:
    """verifiers' pass@k raises on None, and `generate` takes no other. Now a row with a failure is never counted."""
    add_output = PassAtKMetric.add_output

    def add_if_scored(metric: Any, output: Record) -> None:
        if output.get("reward", 0) is not None:
            add_output(metric, output)

    PassAtKMetric.add_output = add_if_scored


def to_exception(error: Record) -> Exception:
    """Its class decides whether `max_retries` applies, and its cause has the code and the traceback."""
    exception: Exception = _kind_of(error)(error["message"])
    exception.__cause__ = RollpoolError(error["code"], error.get("stack") or error["message"])
    return exception


def _kind_of(error: Record) -> Any:
    if error["code"] == "SANDBOX_FAILED":
        return vf.SandboxError
    named = re.search(r"\b(\w+Error)\b", error["message"])
    kind = getattr(vf.errors, named[1], None) if named and error["code"] != "REWARD_FAILED" else None
    return kind or (vf.ModelError if error["code"].startswith("MODEL_") else vf.Error)
