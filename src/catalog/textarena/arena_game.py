"""One game in progress."""

from __future__ import annotations

from typing import Any

import textarena
from rollpool_worker.randomness import Randomness

SHOWN_TYPES = set(textarena.ObservationType) - {textarena.ObservationType.PLAYER_ACTION}


class Game:
    """Games seed and draw from the global generators, and many are in progress at once. So each has its own state."""

    def __init__(self, game_id: str, config: dict[str, Any], seed: int) -> None:
        self._randomness = Randomness(seed)
        self._env = self._randomness.begin(textarena.make, {**config, "env_id": game_id})
        self._randomness.begin(self._env.reset, {"num_players": 1, "seed": seed})

    @property
    def is_for_one_player(self) -> bool:
        return isinstance(self._env.state, textarena.SinglePlayerState)

    def observe(self) -> str:
        """What the game has said since the last move. Its observation wrappers would repeat the whole history."""
        env = self._env
        while isinstance(env, textarena.Wrapper):
            env = env.env
        _, messages = self._randomness.begin(env.get_observation, {})
        # Some games echo a move with no type, so what is shown is listed, and not what is left out.
        return "\n\n".join(str(text).strip("\n") for _, text, kind in messages if kind in SHOWN_TYPES)

    def step(self, action: str) -> dict[str, Any]:
        done, _ = self._randomness.begin(lambda: self._env.step(action), {})
        observation = self.observe()
        if not done:
            return {"observation": observation or "Make your next move.", "reward": 0, "stop": None}
        rewards, details = self._randomness.begin(self._env.close, {})
        reason = str(details[0].get("reason") or "The game is over.")
        return {
            "observation": f"{observation}\n\n{reason}" if observation else reason,
            "reward": float(rewards[0]),
            "stop": "invalid_move" if details[0]["invalid_move"] else "env_stopped",
        }


def accept_swapped_arguments() -> None:
    """Some games give an invalid move's reward in place of its reason, and would end with text as their reward."""
    set_invalid_move = textarena.SinglePlayerState.set_invalid_move

    def set_in_either_order(state: Any, reason: Any, reward: Any = -1.0) -> None:
        if isinstance(reward, str):
            reason, reward = reward, reason
        set_invalid_move(state, reason, reward)

    textarena.SinglePlayerState.set_invalid_move = set_in_either_order
