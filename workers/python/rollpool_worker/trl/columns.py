"""Gives a rollout's row back the columns and the Python types that the dataset has."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..errors import Refusal
from ..json_view import survives_json
from ..rows import Row, Split, find_original, view_of
from .messages import Message

IMAGE_COLUMNS = ("image", "images")
EMPTY_PROMPT = [{"role": "user", "content": ""}]


class Example(NamedTuple):
    columns: Row
    # Whether a reward takes the prompt and the completion as text, and not as messages.
    is_text: bool
    # The columns whose Python values are lost, because a saved row is no longer in the dataset.
    lost: list[str]


class Examples:
    def __init__(self, datasets: dict[str, Iterable[Any]], resets_prompt: bool) -> None:
        """`resets_prompt` says that there is an environment, which lets a row go without a prompt."""
        self._resets_prompt = resets_prompt
        self.splits = {name: self._split(rows) for name, rows in datasets.items()}

    def find(self, view: Row, prompt: list[Message]) -> Example:
        """Each call returns a copy, so that the author's code cannot change the dataset."""
        original = find_original(self.splits.values(), view)
        if original is not None:
            return Example(copy_containers(original), isinstance(original.get("prompt"), str), [])
        columns = self._columns_from(view)
        # The rewards were written for the dataset's form of prompt, so a caller's row takes that form if it can.
        is_text = isinstance(self._first_row.get("prompt"), str) and _is_one_text(prompt)
        columns["prompt"] = prompt[0]["content"] if is_text else copy_containers(prompt)
        is_saved = "prompt" not in view and "question" not in view
        typed = [name for name, value in self._first_row.items() if name != "prompt" and not survives_json(value)]
        return Example(columns, is_text, typed if is_saved else [])

    def _split(self, rows: Iterable[Any]) -> Split:
        return Split(lambda: rows, self._view_of)

    def _view_of(self, row: Row, position: int) -> Row:
        for name in IMAGE_COLUMNS:
            if row.get(name) is not None and not (isinstance(row[name], list) and not row[name]):
                advice = 'Put each image in the prompt as an "image_url" part, and drop or rename the column.'
                raise Refusal("DATASET_FAILED", f'Row {position} has the column "{name}", which is not sent. {advice}')
        if row.get("prompt") is None:
            if not self._resets_prompt:
                names = ", ".join(map(str, row)) or "none"
                raise Refusal("DATASET_FAILED", f'Row {position} has no "prompt". Its columns: {names}.')
            row = {**row, "prompt": EMPTY_PROMPT}
        return view_of(row, position)

    @functools.cached_property
    def _first_row(self) -> Row:
        for split in self.splits.values():
            with contextlib.suppress(Exception):
                return split.first_row()
        return {}

    def _columns_from(self, view: Row) -> Row:
        """A view has most columns in `info`. The dataset's first row shows which of the others the module expects."""
        columns = copy_containers(view["info"])
        for name in ("answer", "question"):
            if view.get(name) is not None:
                columns[name] = copy_containers(view[name])
        for name, value in self._first_row.items():
            if name in view:
                columns.setdefault(name, copy_containers(view[name]))
            # JSON does not tell 1.0 from 1.
            if type(value) is float and type(columns.get(name)) is int:
                columns[name] = float(columns[name])
        return dict(columns)


def copy_containers(value: Any) -> Any:
    """Other objects are shared, since a column may hold one that cannot be copied."""
    if type(value) is dict:
        return {key: copy_containers(item) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(map(copy_containers, value))
    return value


def _is_one_text(prompt: list[Message]) -> bool:
    return len(prompt) == 1 and prompt[0]["role"] == "user" and isinstance(prompt[0].get("content"), str)
