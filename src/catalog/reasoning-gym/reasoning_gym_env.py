"""A dataset of reasoning-gym. Its other half is src/env/python/reasoning-gym.ts."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import reasoning_gym
from reasoning_gym.composite import DatasetSpec
from reasoning_gym.factory import DATASETS
from reasoning_gym.utils import SYSTEM_PROMPTS
from rollpool_worker.adapter import Adapter
from rollpool_worker.channel import Call
from rollpool_worker.errors import Refusal
from rollpool_worker.json_view import to_json
from rollpool_worker.randomness import Randomness
from rollpool_worker.rows import Row, Split
from rollpool_worker.status import building
from rollpool_worker.suggest import suggest
from scorer_pool import Launch, ScorerPool, paths_to_show

# An entry is made when its row is read, and is needed again when its rollouts are scored.
CACHED_ENTRIES = 1024


def load_environment(settings: dict[str, Any]) -> Adapter:
    return ReasoningGymAdapter(settings)


class ReasoningGymAdapter(Adapter):
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._dataset = _create_dataset(settings)
        self._entry = functools.lru_cache(CACHED_ENTRIES)(self._make_entry)
        super().__init__({"train": Split(lambda: Entries(self._entry, settings["size"]), _view_of)})
        names = [member["name"] for member in settings.get("composite", [])]
        classes = [type(self._dataset), *(DATASETS[name][0] for name in names)]
        self._scorers = ScorerPool(self._dataset, [one.__module__ for one in classes], settings["scoreTimeoutMs"])

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "reasoning-gym",
            "system_prompt": self._settings.get("systemPrompt", SYSTEM_PROMPTS["default"]),
            "unconfined": self._settings["unconfined"],
            "paths_to_show": paths_to_show(),
        }

    async def start_scoring(self, call: Call, launch: Launch) -> None:
        await self._scorers.start(launch)

    async def score(self, call: Call, launch: Launch, row: Row, reply: str) -> dict[str, Any]:
        own = self._own_entry(row)
        given = {"question": row.get("question") or row.get("prompt"), "answer": row["answer"], "metadata": row["info"]}
        return await self._scorers.score(launch, reply, own or given, is_own_entry=own is not None)

    async def close(self, call: Call) -> None:
        await self._scorers.close()

    def _make_entry(self, position: int) -> Row:
        # A few datasets draw from the global generator, which would tie a row to those that were made before it.
        randomness = Randomness(self._settings["seed"] + position)
        with building():
            return randomness.begin(lambda: self._dataset[position], {})

    def _own_entry(self, row: Row) -> Row | None:
        """The dataset's entry holds what JSON cannot, such as tuples. It is None for a row that the caller made."""
        position = row["example_id"]
        if type(position) is int and 0 <= position < self._settings["size"]:
            own = _view_of(self._entry(position), position)
            if own["answer"] == row["answer"] and own["info"] == row["info"]:
                return self._entry(position)
        return None


class Entries(Sequence[Row]):
    """Makes each entry when it is asked for, so that a large dataset costs only the rows that are read."""

    def __init__(self, entry_at: Callable[[int], Row], size: int) -> None:
        self._entry_at = entry_at
        self._size = size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, position: Any) -> Any:
        return self._entry_at(position)

    def __iter__(self) -> Iterator[Row]:
        # Sequence's own would take a generator's IndexError for the end of the rows.
        return map(self._entry_at, range(self._size))


def _view_of(entry: Row, position: int) -> Row:
    return {
        "example_id": position,
        "question": entry["question"],
        "answer": to_json(entry["answer"]),
        "task": entry["metadata"].get("source_dataset"),
        "info": to_json(entry["metadata"]),
    }


def _create_dataset(settings: dict[str, Any]) -> Any:
    if "composite" in settings:
        name = "composite"
        for member in settings["composite"]:
            _check_names(member["name"], member["config"])
        config = {"datasets": [DatasetSpec(**member) for member in settings["composite"]]}
    else:
        name = settings["dataset"]
        config = settings.get("config", {})
        _check_names(name, config)
    try:
        return reasoning_gym.create_dataset(name, size=settings["size"], seed=settings["seed"], **config)
    except (AssertionError, TypeError, ValueError) as error:
        raise Refusal("INVALID_OPTIONS", f'reasoning-gym refuses the settings of "{name}": {error}') from None


def _check_names(name: str, config: dict[str, Any]) -> None:
    if name not in DATASETS:
        hint = suggest(name, DATASETS.keys() - {"composite"})
        raise Refusal("INVALID_OPTIONS", f'reasoning-gym has no dataset "{name}". {hint}')
    known = [field.name for field in dataclasses.fields(DATASETS[name][1])]
    for key in config:
        if key not in known:
            raise Refusal("INVALID_OPTIONS", f'The dataset "{name}" has no setting "{key}". {suggest(key, known)}')
    if "seed" in config and config["seed"] is None:
        raise Refusal("INVALID_OPTIONS", f'The seed of "{name}" cannot be null, or each worker would have other rows.')
