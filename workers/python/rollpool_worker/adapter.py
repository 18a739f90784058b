"""What every kind of Python environment offers the worker."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from typing import Any

from .channel import Call
from .rows import Row, Split, find_original
from .status import building

# A page of rows ends once it has about this many characters.
MAX_PAGE_LENGTH = 2**22


class Adapter:
    """Fits one framework's environments to the worker. Each method that takes a Call is one that the worker can call."""

    def __init__(self, splits: dict[str, Split]) -> None:
        """The keys of `splits` are "eval" and "train"."""
        self.splits = splits
        if "eval" in splits and "train" in splits:
            splits["train"].is_first = False
        self._cursors: dict[int, Iterator[Row]] = {}
        self._cursor_ids = itertools.count(1)
        self._latest_view: Row | None = None
        self._latest_original: Row | None = None

    def describe(self) -> dict[str, Any]:
        """What the worker needs in order to make a definition. Its `kind` picks the other half of this adapter."""
        raise NotImplementedError

    def original_row(self, view: Row) -> Row | None:
        """The dataset's own row for what the worker sent, or None if the worker's caller made that row."""
        # The rollouts of a group come one after another, and share their row.
        if view != self._latest_view:
            self._latest_original = find_original(self.splits.values(), view)
            self._latest_view = copy.deepcopy(view)
        return self._latest_original and dict(self._latest_original)

    def build_split(self, call: Call, split: str) -> None:
        self.splits[split].build()

    def open_rows(self, call: Call, split: str) -> int:
        cursor = next(self._cursor_ids)
        self._cursors[cursor] = self.splits[split].views()
        return cursor

    def read_rows(self, call: Call, cursor: int, count: int) -> list[Row]:
        """Returns no rows only at the end."""
        rows: list[Row] = []
        length = 0
        with building():
            for row in itertools.islice(self._cursors[cursor], count):
                rows.append(row)
                length += len(str(row))
                if length > MAX_PAGE_LENGTH:
                    break
        return rows

    def close_rows(self, call: Call, cursor: int) -> None:
        del self._cursors[cursor]

    async def close(self, call: Call) -> None:
        """Runs once, before the process ends."""
