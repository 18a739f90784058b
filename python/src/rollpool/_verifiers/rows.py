"""Between verifiers' inputs and a pool's rows, which keep every other column in `info`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from datasets import Dataset

from .._client import Record
from .._errors import RollpoolError
from .messages import to_chat

# An `info` key with one of these names would mean something else as a column.
NEVER_COLUMNS = frozenset({"example_id", "prompt", "answer", "info", "task"})


def info_of(input: Mapping[str, Any]) -> Any:
    info = input.get("info", {})
    return json.loads(info) if isinstance(info, str) else info


def to_row(input: Mapping[str, Any], has_sources: bool) -> Record:
    """The pool moves other columns into `info` itself, except these two, which it would take for its own labels."""
    row = {**input, "info": info_of(input) or {}}
    if isinstance(row.get("prompt"), list):
        row["prompt"] = [to_chat(message) for message in row["prompt"]]
    if "source" in row and not has_sources:
        row["info"] = {**row["info"], "source": row.pop("source")}
    if not isinstance(row.get("task"), str | None):
        row["info"] = {**row["info"], "task": row.pop("task")}
    return row


def to_dataset(rows: Sequence[Record]) -> Any:
    """A row does not say which keys of its `info` were columns, so each key that can be a column is both."""
    filled = [{name: value for name, value in row.items() if value not in (None, {})} for row in rows]
    columns = {name: [row.get(name) for row in filled] for name in _keys_of(filled)}
    # verifiers sorts and groups by this.
    if not all(isinstance(row["example_id"], int) for row in rows):
        columns["example_id"] = list(range(len(rows)))
    if not _survives_arrow(columns.get("answer", [])):
        raise RollpoolError("INVALID_INPUT", "A Dataset cannot hold answers of several types. Make them all text.")

    infos = [row["info"] for row in rows]
    for name in _keys_of(infos):
        values = [info.get(name) for info in infos]
        is_free = name not in NEVER_COLUMNS and name not in columns
        if is_free and all(name in info for info in infos) and _survives_arrow(values):
            columns[name] = values
    if "info" in columns:
        columns["info"] = infos if _survives_arrow(infos) else list(map(json.dumps, infos))
    return Dataset.from_dict(columns)


def _keys_of(dicts: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(name for one in dicts for name in one))


def _survives_arrow(values: list[Any]) -> bool:
    """Arrow gives every dict the keys of all the others, and refuses a key that has several types."""
    try:
        return bool(Dataset.from_dict({"values": values}).to_dict()["values"] == values)
    except (TypeError, ValueError, OverflowError):
        return False
