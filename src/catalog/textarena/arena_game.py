"""One game in progress, for one player or two."""

from __future__ import annotations

from typing import Any

import textarena
from rollpool_worker.randomness import Randomness

SHOWN_TYPES = set(textarena.ObservationType) - {textarena.ObservationType.PLAYER_ACTION}
NEXT_MOVE = "Make your next move."

# The observation wrappers with which TextArena keeps one player's own words from the other.
WORDLESS_WRAPPERS = ("GameMessages", "GameBoard")


class Game:
    """Games seed and draw from the global generators, and many are in progress at once. So each has its own state."""

    def __init__(self, game_id: str, config: dict[str, Any], seed: int, players: int) -> None:
        self._randomness = Randomness(seed)
        self._env = self._randomness.begin(textarena.make, {**config, "env_id": game_id})
        self._randomness.begin(self._env.reset, {"num_players": players, "seed": seed})
        self._players = range(players)
        self._shows_words = players > 1
        self._bare = self._env
        while isinstance(self._bare, textarena.Wrapper):
            if type(self._bare).__name__.startswith(WORDLESS_WRAPPERS):
                self._shows_words = False
            self._bare = self._bare.env

    def start(self) -> dict[str, Any]:
        player, observation = self._observe()
        return {"player": player, "observation": observation, "rewards": None, "stop": None}

    def step(self, action: str) -> dict[str, Any]:
        """Gives the player who moves next, what that player is told, and at the end each player's reward."""
        done, _ = self._randomness.begin(lambda: self._env.step(action), {})
        player, observation = self._observe()
        offenders = [one for one in self._players if self._bare.state.game_info[one]["invalid_move"]]
        # A game for any number of players goes on without an offender. With two, some then hang, or reward it.
        is_forfeited = len(self._players) == 2 and bool(offenders)
        if not done and not is_forfeited:
            return {"player": player, "observation": observation or NEXT_MOVE, "rewards": None, "stop": None}
        rewards, details = self._randomness.begin(self._env.close, {})
        if is_forfeited:
            rewards = {one: -1 if one in offenders else 1 for one in self._players}
        if rewards is None:
            raise ValueError("The game ended without giving rewards.")
        reason = str(details[player].get("reason") or "The game is over.")
        return {
            "player": player,
            "observation": f"{observation}\n\n{reason}" if observation else reason,
            "rewards": [float(rewards[one]) for one in self._players],
            "stop": "invalid_move" if offenders else "env_stopped",
        }

    def _observe(self) -> tuple[int, str]:
        """Whose turn it is, and what is new to that player. The observation wrappers would repeat the whole history."""
        player, messages = self._randomness.begin(self._bare.get_observation, {})
        shown = []
        for sender, text, kind in messages:
            # Some games echo a move with no type, so what is shown is listed, and not what is left out.
            if kind in SHOWN_TYPES:
                shown.append(str(text).strip("\n"))
            elif self._shows_words and sender != player and sender in self._players:
                shown.append(f"[Player {sender}] {text}")
        return player, "\n\n".join(shown)


def accept_swapped_arguments() -> None:
    """Some games give an invalid move's reward in place of its reason, and would end with text as their reward."""
    set_invalid_move = textarena.SinglePlayerState.set_invalid_move

    def set_in_either_order(state: Any, reason: Any, reward: Any = -1.0) -> None:
        if isinstance(reward, str):
            reason, reward = reward, reason
        set_invalid_move(state, reason, reward)

    textarena.SinglePlayerState.set_invalid_move = set_in_either_order
