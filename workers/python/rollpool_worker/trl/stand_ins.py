"""What a reward is given in place of something that rollpool does not have."""

from __future__ import annotations

import inspect
import sys
from typing import Any, NoReturn

from ..errors import Refusal


class Unavailable:
    """Can be passed around, but not used. Each use is noted, so a reward that catches the error still gives no score."""

    def __init__(self, why: str, uses: list[Refusal]) -> None:
        self._why = why
        self._uses = uses

    def _refuse(self, *_: Any) -> NoReturn:
        error = Refusal("REWARD_FAILED", self._why)
        self._uses.append(error)
        raise error

    def __repr__(self) -> str:
        return "<unavailable>"

    __getattr__ = __len__ = __iter__ = __getitem__ = __contains__ = __bool__ = __eq__ = __hash__ = __str__ = _refuse


class SavedEnvironment:
    """An environment of which only the run's state columns are left. Its methods and properties run on those."""

    def __init__(self, kind: type, columns: dict[str, Any], keys_read: list[str]) -> None:
        object.__setattr__(self, "_saved", (kind, columns, keys_read))

    def __getattribute__(self, name: str) -> Any:
        kind, columns, keys_read = object.__getattribute__(self, "_saved")
        if name == "__class__":
            return kind
        member = inspect.getattr_static(kind, name, None)
        if name not in columns and (inspect.isfunction(member) or isinstance(member, (property, staticmethod))):
            return member.__get__(self, kind)
        # The worker knows which columns were saved exactly, and refuses the rescoring if another was read.
        keys_read.append(name)
        if name not in columns:
            raise AttributeError(name)
        return columns[name]

    def __setattr__(self, name: str, value: Any) -> None:
        object.__getattribute__(self, "_saved")[1][name] = value


class TrainerState:
    """The state of a trainer that has not begun to train, as TRL gives it to an evaluation."""

    def __init__(self) -> None:
        self._values = {
            "global_step": 0,
            "max_steps": 0,
            "epoch": 0,
            "num_train_epochs": 0,
            "num_input_tokens_seen": 0,
            "log_history": [],
            "is_local_process_zero": True,
            "is_world_process_zero": True,
        }
        self._has_warned = False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"rollpool has no trainer, so trainer_state has no {name}")
        if not self._has_warned:
            self._has_warned = True
            print("A reward reads trainer_state. rollpool has no trainer, so it stays at step 0.", file=sys.stderr)
        return self._values[name]
