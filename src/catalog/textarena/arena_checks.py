"""Refuses a game that cannot be played here, before any model is called."""

from __future__ import annotations

import importlib
import inspect
import platform
import re
import shlex
import sys
from pathlib import Path
from typing import Any, NoReturn

import textarena
from arena_game import Game
from rollpool_worker.errors import Refusal
from rollpool_worker.suggest import suggest
from textarena.envs.registration import ENV_REGISTRY

# These are all that TextArena's games ask for.
NLTK_DATA = "words averaged_perceptron_tagger_eng"


def check_playable(game_id: str, config: dict[str, Any]) -> None:
    if game_id not in ENV_REGISTRY:
        hint = suggest(game_id, (one for one in _main_ids() if _may_be_for_one_player(one)))
        raise Refusal("INVALID_OPTIONS", f'TextArena has no game "{game_id}". {hint}')
    needs_players = Refusal("INVALID_OPTIONS", f'"{game_id}" needs several players, and textarena plays only one.')
    if not _may_be_for_one_player(game_id):
        raise needs_players
    _stay_offline(game_id)
    try:
        _check_setting_names(game_id, _import_game(game_id), config)
        game = Game(game_id, config, seed=0)
    except LookupError as error:
        if "nltk" not in str(error).lower():
            raise
        command = f"{shlex.quote(sys.executable)} -m nltk.downloader {NLTK_DATA}"
        raise Refusal("MISSING_PACKAGE", f'"{game_id}" needs NLTK data. Install it with: {command}') from None
    except (AssertionError, TypeError, ValueError) as error:
        if not config:
            raise
        raise Refusal("INVALID_OPTIONS", f'TextArena refuses the settings of "{game_id}": {error}') from None
    if not game.is_for_one_player:
        raise needs_players


def _main_ids() -> list[str]:
    """Each of these also has two variants, which differ only in their wrappers."""
    return [game_id for game_id in ENV_REGISTRY if not game_id.endswith(("-raw", "-train"))]


def _entry_point(game_id: str) -> list[str]:
    """The names of the game's module and class."""
    return ENV_REGISTRY[game_id].entry_point.split(":")


def _may_be_for_one_player(game_id: str) -> bool:
    """The registry does not say, and importing a game may already need data or a key. So its source is read."""
    package = Path(textarena.__file__).parent
    source = package.parent.joinpath(*_entry_point(game_id)[0].split(".")).with_suffix(".py")
    # If there is no such file, importing the game will say what is wrong.
    return not source.is_file() or re.search(rb"SinglePlayerState|max_players=1\b", source.read_bytes()) is not None


def _stay_offline(game_id: str) -> None:
    """Some games download word lists each time that they are made, and some have a hosted model as their host."""

    def refuse_model(*args: Any, **kwargs: Any) -> NoReturn:
        why = "whose calls rollpool could neither record nor limit"
        raise Refusal("INVALID_OPTIONS", f'"{game_id}" needs a hosted model of its own, {why}.')

    textarena.agents.OpenRouterAgent.__init__ = refuse_model
    vars(importlib.import_module("nltk"))["download"] = lambda *args, **kwargs: False


def _import_game(game_id: str) -> Any:
    module, name = _entry_point(game_id)
    try:
        return getattr(importlib.import_module(module), name)
    except (SyntaxError, ModuleNotFoundError) as error:
        # Another package that is missing gets its install command instead.
        if isinstance(error, ModuleNotFoundError) and not str(error.name).startswith("textarena"):
            raise
        versions = f"TextArena {textarena.__version__} on Python {platform.python_version()}"
        raise Refusal("ENV_LOAD_FAILED", f'"{game_id}" cannot be imported from {versions}: {error}') from None


def _check_setting_names(game_id: str, game_class: Any, config: dict[str, Any]) -> None:
    parameters = inspect.signature(game_class).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for key in config:
        if key not in parameters:
            hint = suggest(key, parameters) if parameters else "It has none."
            raise Refusal("INVALID_OPTIONS", f'The game "{game_id}" has no setting "{key}". {hint}')
