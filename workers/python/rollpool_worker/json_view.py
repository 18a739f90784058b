"""Shows Python values as JSON, in the same way in every process."""

from __future__ import annotations

import dataclasses
import hashlib
import math
from collections.abc import Mapping
from typing import Any

# JavaScript would round a larger whole number.
MAX_EXACT_INTEGER = 2**53 - 1


def to_json(value: Any) -> Any:
    """Returns the nearest value that JSON can hold. What has none becomes text, which differs if the value does."""
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) <= MAX_EXACT_INTEGER else str(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted((to_json(item) for item in value), key=repr)
    return _object_to_json(value)


def _object_to_json(value: Any) -> Any:
    if isinstance(value, type):
        return repr(value)
    if dataclasses.is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    # These are the ways of pydantic, of NumPy and PyTorch, and of dates.
    for method in ("model_dump", "tolist", "isoformat"):
        if hasattr(value, method):
            return to_json(getattr(value, method)())
    name = type(value).__name__
    content = value.tobytes() if hasattr(value, "tobytes") else value
    if isinstance(content, (bytes, bytearray)):
        return f"<{name} {hashlib.sha256(content).hexdigest()[:32]}>"
    text = str(value)
    # An address differs from one process to the next.
    return f"<{name}>" if " at 0x" in text else text


def survives_json(value: Any) -> bool:
    """Whether the value is still equal to itself after a journey through JSON."""
    if type(value) is dict:
        return all(type(key) is str and survives_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(survives_json, value))
    return value is None or (type(value) in (str, bool, int, float) and to_json(value) == value)


def to_columns(values: Mapping[str, Any]) -> dict[str, Any]:
    """State columns, as src/env/python/state.ts takes them."""
    return {name: {"value": to_json(value), "is_exact": survives_json(value)} for name, value in values.items()}


def without_nulls(value: Any) -> Any:
    """A Hugging Face dataset gives each object every key that any other has, with None as its value."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value
