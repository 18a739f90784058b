"""A pool as a classic verifiers environment. Only this file can be imported without verifiers."""

import os
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from .._errors import RollpoolError
from .._load import load
from .._options import CallOptions, LoadOptions

# These are given with the pool's options, since verifiers' methods have no place for them.
CALL_OPTIONS = ("timeout_ms", "models")
FILE_ENDINGS = (".py", ".ts", ".mts", ".js", ".mjs", ".toml", ".json")


def load_environment(
    env_id: str | os.PathLike[str], *, pool_options: Mapping[str, Any] | None = None, **env_args: object
) -> Any:
    """In place of `verifiers.load_environment`: a `verifiers.Environment` whose rollouts run on a pool that it owns.

    `env_id` is an installed environment's id, or a path. `pool_options` are those of `load`, `timeout_ms` and `models`.
    """
    _require_verifiers()
    from .environment import PooledEnvironment

    options = dict(pool_options or {})
    call_options = cast(CallOptions, {name: options.pop(name) for name in CALL_OPTIONS if name in options})
    target, name = _resolve(env_id)
    return PooledEnvironment(load(target, env_args, **cast(LoadOptions, options)), name, env_args, call_options)


def _require_verifiers() -> None:
    try:
        import_module("verifiers.envs.environment")
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("verifiers"):
            raise
        advice = f"Install it with: {sys.executable} -m pip install verifiers==0.3.1"
        problem = "load_environment needs verifiers' classic API, which releases from 0.4 on do not have"
        raise RollpoolError("MISSING_PACKAGE", f"{problem}. {advice}") from None


def _resolve(env_id: str | os.PathLike[str]) -> tuple[str | os.PathLike[str], str]:
    """What the pool loads, and the id in verifiers' metadata. A bare name is a module, and never a built-in."""
    if not isinstance(env_id, str | os.PathLike):
        raise RollpoolError("INVALID_OPTIONS", 'env_id is an id, such as "my-env", or a path, such as "./env.py".')
    if not isinstance(env_id, str) or env_id.startswith(".") or env_id.endswith(FILE_ENDINGS) or os.path.isabs(env_id):
        return env_id, Path(env_id).stem
    name = env_id.removeprefix("py:")
    return "py:" + name.rpartition("/")[2].replace("-", "_"), name
