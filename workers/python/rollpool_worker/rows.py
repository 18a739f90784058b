"""A dataset's rows stay in Python. The worker gets a view of each as JSON, which it hashes and records.

A view cannot tell 1.0 from 1, or hold a date. So when the worker sends one back to be played, the row is looked up.
"""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .errors import Refusal
from .json_view import to_json, without_nulls
from .seeding import seeded_build
from .status import building

Row = dict[str, Any]

# A view has these at its top. Every other column goes into its `info`.
OWN_COLUMNS = ("example_id", "prompt", "answer", "info")
# A search for one row reads at most this far ahead in a stream, which may have no end.
MAX_READ_AHEAD = 100_000


class Stream:
    """Keeps the rows that an iterable has given, since it may give them only once."""

    def __init__(self, rows: Iterable[Any]) -> None:
        self._unread = iter(rows)
        self._read: list[Any] = []

    def __len__(self) -> int:
        return len(self._read)

    def __getitem__(self, position: int) -> Any:
        """Python's own iteration calls this with 0, 1, 2 and so on, until it raises IndexError."""
        missing = min(position + 1 - len(self._read), MAX_READ_AHEAD)
        if missing > 0:
            with building():
                self._read.extend(itertools.islice(self._unread, missing))
        return self._read[position]


class Split:
    def __init__(self, builder: Callable[[], Iterable[Any]], view: Callable[[Row, int], Row] | None = None) -> None:
        """`view` takes a row and its position, in place of `view_of`."""
        self.is_first = True
        self._builder = builder
        self._view = view or view_of
        self._rows: Any = None
        self._failure: Exception | None = None
        self._positions_by_id: dict[Any, list[int]] = {}
        self._rows_indexed = 0

    @property
    def is_built(self) -> bool:
        return self._rows is not None

    def build(self) -> None:
        if self.is_built:
            return
        with building(), seeded_build(self.is_first):
            rows: Any = self._builder()
        if isinstance(rows, (str, Mapping)) or not isinstance(rows, Iterable):
            why = f"A dataset must be a list of rows, or one split of a Dataset (got {type(rows).__name__})."
            raise Refusal("DATASET_FAILED", why)
        self._rows = rows if hasattr(rows, "__len__") and hasattr(rows, "__getitem__") else Stream(rows)

    def views(self) -> Iterator[Row]:
        self.build()
        for position, row in enumerate(self._rows):
            if not isinstance(row, Mapping):
                raise Refusal("DATASET_FAILED", f"Row {position} must be a dict (got {type(row).__name__}).")
            yield self._view(dict(row), position)

    def first_row(self) -> Row:
        self.build()
        return dict(self._rows[0])

    def find(self, view: Row) -> Row | None:
        """Returns the row that has this view. A row that is being scored again comes without its prompt."""
        # An input that the caller made must run even if the dataset cannot be built here.
        if self._failure is None:
            try:
                self.build()
            except Exception as error:
                self._failure = error
        if not self.is_built:
            return None
        for position in self._likely_positions(view["example_id"]):
            with contextlib.suppress(IndexError):
                row = dict(self._rows[position])
                own_view = self._view(row, position)
                if all(own_view[key] == view[key] for key in OWN_COLUMNS if key in view) and "question" not in view:
                    return row
        return None

    def _likely_positions(self, example_id: Any) -> Iterator[int]:
        # Most ids are positions, and then no index is needed.
        if isinstance(example_id, int) and example_id >= 0:
            yield example_id
        with building():
            for position in range(self._rows_indexed, len(self._rows)):
                own_id = _id_of(self._rows[position], position)
                if own_id != position:
                    self._positions_by_id.setdefault(own_id, []).append(position)
        self._rows_indexed = len(self._rows)
        yield from self._positions_by_id.get(example_id, [])


def find_original(splits: Iterable[Split], view: Row) -> Row | None:
    for split in sorted(splits, key=lambda one: not one.is_built):
        row = split.find(view)
        if row is not None:
            return row
    return None


def view_of(row: Row, position: int) -> Row:
    """The row in rollpool's form, with the prompt as OpenAI's chat API takes it."""
    info = _read_info(row.get("info"))
    for name, value in row.items():
        if name not in OWN_COLUMNS:
            info[f"{name}_column" if name in info else str(name)] = to_json(value)
    task = row.get("task")
    return {
        "example_id": _id_of(row, position),
        "prompt": without_nulls(to_json(row.get("prompt"))),
        "answer": to_json(row.get("answer")),
        "task": task if isinstance(task, str) and not task.startswith("{") else None,
        "info": info,
    }


def _id_of(row: Row, position: int) -> Any:
    example_id = to_json(row.get("example_id"))
    return example_id if type(example_id) in (int, float, str) and example_id != "" else position


def _read_info(info: Any) -> Row:
    """verifiers lets `info` be JSON text."""
    if isinstance(info, str):
        with contextlib.suppress(ValueError):
            parsed = json.loads(info)
            info = parsed if isinstance(parsed, dict) else info
    view = to_json(info)
    if isinstance(view, dict):
        return view
    return {} if view is None else {"info": view}
