"""A saved rollout has lost most of its state. These find out whether the rubric needs what was lost."""

from __future__ import annotations

from typing import Any

import verifiers as vf

from ..json_view import to_json
from .rubrics import is_in_reward

# The keys of a state that are complete without running the environment. JudgeRubric keeps its cache in the last one.
KNOWN_KEYS = frozenset(
    [*vf.State.INPUT_FIELDS, "input", "task", "advantage", "stop_condition", "usage", "token_usage", "judge_response"]
)
# Every state starts with these empty, and an environment may fill them. verifiers' own scoring reads the first two.
BLANK_KEYS = ("reward", "metrics", "final_env_response")


def changed_inputs(fresh: Any, played: Any) -> dict[str, Any]:
    """What an episode has changed of its row. A run saves the row as the dataset gave it."""
    values = {key: to_json(played.get(key)) for key in ("answer", "info")}
    return {key: value for key, value in values.items() if value != to_json(fresh.get(key))}


class WatchedState(vf.State):  # type: ignore[misc]
    """Notes the keys that a rubric looks for in vain. The original rollout may have had them."""

    def __init__(self, state: Any, columns: dict[str, Any], has_every_step: bool) -> None:
        super().__init__(state)
        self.update({key: value for key, value in columns.items() if key not in state or key in BLANK_KEYS})
        self.missing_keys: list[str] = [] if has_every_step else ["trajectory"]
        self["trajectory"] = [WatchedStep(step, self.missing_keys) for step in state["trajectory"]]

    def __getitem__(self, key: str) -> Any:
        if key in BLANK_KEYS and is_in_reward():
            self._note(key)
        return super().__getitem__(key)

    def __missing__(self, key: str) -> Any:
        self._note(key)
        raise KeyError(key)

    def __contains__(self, key: Any) -> bool:
        is_there: bool = super().__contains__(key)
        if not is_there:
            self._note(key)
        return is_there

    def _note(self, key: Any) -> None:
        if isinstance(key, str) and key not in KNOWN_KEYS:
            self.missing_keys.append(key)


class WatchedStep(dict[str, Any]):
    """A run saves neither a step's `extras` nor any key that the environment added to it."""

    def __init__(self, step: dict[str, Any], missing_keys: list[str]) -> None:
        super().__init__(step)
        self._missing_keys = missing_keys

    def __getitem__(self, key: str) -> Any:
        self._note(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._note(key)
        return super().get(key, default)

    def _note(self, key: str) -> None:
        if key == "extras" or key not in self:
            self._missing_keys.append("trajectory")
