"""A game of TextArena, for one player or two. Its other half is src/env/python/textarena.ts."""

from __future__ import annotations

from typing import Any

from arena_checks import count_players
from arena_game import Game, accept_swapped_arguments
from rollpool_worker.adapter import Adapter
from rollpool_worker.channel import Call
from rollpool_worker.rows import Row, Split


def load_environment(settings: dict[str, Any]) -> Adapter:
    accept_swapped_arguments()
    return TextArenaAdapter(settings, count_players(settings["game"], settings["config"]))


class TextArenaAdapter(Adapter):
    def __init__(self, settings: dict[str, Any], players: int) -> None:
        super().__init__({"train": Split(lambda: map(self._row, range(settings["games"])))})
        self._settings = settings
        self._players = players
        self._games: dict[int, Game] = {}

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "textarena",
            "system_prompt": self._settings["systemPrompt"],
            "max_turns": self._settings["maxTurns"],
            "players": self._players,
        }

    def reset(self, call: Call, rollout: int, seed: int) -> dict[str, Any]:
        game = self._games[rollout] = Game(self._settings["game"], self._settings["config"], seed, self._players)
        return game.start()

    def step(self, call: Call, rollout: int, action: str) -> dict[str, Any]:
        return self._games[rollout].step(action)

    def release(self, call: Call, rollout: int) -> None:
        self._games.pop(rollout, None)

    def _row(self, position: int) -> Row:
        row = {"prompt": f"The game is {self._settings['game']}.", "game": position + 1}
        return {**row, "seed": self._settings["seed"] + position} if "seed" in self._settings else row
