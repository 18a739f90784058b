"""A one-player game of TextArena. Its other half is src/env/python/textarena.ts."""

from __future__ import annotations

from typing import Any

from arena_checks import check_playable
from arena_game import Game, accept_swapped_arguments
from rollpool_worker.adapter import Adapter
from rollpool_worker.channel import Call
from rollpool_worker.rows import Row, Split


def load_environment(settings: dict[str, Any]) -> Adapter:
    accept_swapped_arguments()
    check_playable(settings["game"], settings["config"])
    return TextArenaAdapter(settings)


class TextArenaAdapter(Adapter):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__({"train": Split(lambda: map(self._row, range(settings["games"])))})
        self._settings = settings
        self._games: dict[int, Game] = {}

    def describe(self) -> dict[str, Any]:
        settings = self._settings
        return {"kind": "textarena", "system_prompt": settings["systemPrompt"], "max_turns": settings["maxTurns"]}

    def reset(self, call: Call, rollout: int, seed: int) -> str:
        game = self._games[rollout] = Game(self._settings["game"], self._settings["config"], seed)
        return game.observe()

    def step(self, call: Call, rollout: int, action: str) -> dict[str, Any]:
        return self._games[rollout].step(action)

    def release(self, call: Call, rollout: int) -> None:
        self._games.pop(rollout, None)

    def _row(self, position: int) -> Row:
        row = {"prompt": f"The game is {self._settings['game']}.", "game": position + 1}
        return {**row, "seed": self._settings["seed"] + position} if "seed" in self._settings else row
