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

ONE_PLAYER = re.compile(rb"SinglePlayerState|max_players=1\b")
THREE_OR_MORE = re.compile(rb"assert\s+(num_players\s*[=>]=\s*[3-9]|[3-9]\s*<=\s*num_players)")


def count_players(game_id: str, config: dict[str, Any]) -> int:
    """Returns 1 or 2, after starting the game once. A game that allows a range of players gets two."""
    if game_id not in ENV_REGISTRY:
        hint = suggest(game_id, (one for one in _main_ids() if _fewest_players(one) <= 2))
        raise Refusal("INVALID_OPTIONS", f'TextArena has no game "{game_id}". {hint}')
    players = _fewest_players(game_id)
    if players > 2:
        raise Refusal("INVALID_OPTIONS", f'"{game_id}" needs three or more players, and textarena plays one or two.')
    _stay_offline(game_id)
    try:
        _check_setting_names(game_id, _import_game(game_id), config)
        Game(game_id, config, seed=0, players=players).start()
    except LookupError as error:
        if "nltk" not in str(error).lower():
            raise
        command = f"{shlex.quote(sys.executable)} -m nltk.downloader {NLTK_DATA}"
        raise Refusal("MISSING_PACKAGE", f'"{game_id}" needs NLTK data. Install it with: {command}') from None
    except FileNotFoundError as error:
        raise Refusal("ENV_LOAD_FAILED", f'"{game_id}" needs a file that is not installed: {error}') from None
    except (AssertionError, TypeError, ValueError) as error:
        if not config:
            raise
        raise Refusal("INVALID_OPTIONS", f'TextArena refuses the settings of "{game_id}": {error}') from None
    return players


def _main_ids() -> list[str]:
    """Each of these also has two variants, which differ only in their wrappers."""
    return [game_id for game_id in ENV_REGISTRY if not game_id.endswith(("-raw", "-train"))]


def _entry_point(game_id: str) -> list[str]:
    """The names of the game's module and class."""
    return ENV_REGISTRY[game_id].entry_point.split(":")


def _fewest_players(game_id: str) -> int:
    """The registry does not say, and importing a game may already need data or a key. So its source is read."""
    package = Path(textarena.__file__).parent
    source = package.parent.joinpath(*_entry_point(game_id)[0].split(".")).with_suffix(".py")
    # If there is no such file, importing the game will say what is wrong.
    if not source.is_file() or ONE_PLAYER.search(code := source.read_bytes()):
        return 1
    return 3 if THREE_OR_MORE.search(code) else 2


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
