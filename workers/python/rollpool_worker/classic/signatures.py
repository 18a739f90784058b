"""verifiers works out the signature of each stop condition and reward on every call, which is a third of its time."""

from __future__ import annotations

import functools
import inspect
from types import MethodType, SimpleNamespace
from typing import Any

import verifiers.rubrics.rubric
import verifiers.utils.async_utils

_remembered_signature = functools.lru_cache(maxsize=4096)(inspect.signature)


def signature_of(func: Any) -> inspect.Signature:
    # Any other callable may be unhashable, or equal to one that has another signature.
    is_plain = inspect.isfunction(func) or isinstance(func, MethodType)
    return _remembered_signature(func) if is_plain and not hasattr(func, "__signature__") else inspect.signature(func)


def remember_signatures() -> None:
    """Changes `inspect` only as those two modules see it."""
    for module in (verifiers.rubrics.rubric, verifiers.utils.async_utils):
        module.inspect = SimpleNamespace(**{**vars(inspect), "signature": signature_of})
