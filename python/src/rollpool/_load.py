"""Starts a pool, and gives a client that owns it."""

import asyncio
import os
import site
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar, Unpack

from ._async_client import AsyncClient
from ._base_client import BaseClient
from ._client import Client
from ._command import find_command
from ._errors import RollpoolError
from ._options import LoadOptions
from ._pool import Pool

EnvId = str | os.PathLike[str]
Args = Mapping[str, object] | None
AnyClient = TypeVar("AnyClient", bound=BaseClient)


def load(env: EnvId, args: Args = None, **options: Unpack[LoadOptions]) -> Client:
    """Runs an environment on a pool of workers, which ends with the client or with this process.

    `env` is whatever `rollpool eval` takes, such as "./env.py", "py:module", "./env.ts" or a built-in's name.
    """
    return _client_of(_start(_command_line(env, args, options), options), Client, args, options)


async def load_async(env: EnvId, args: Args = None, **options: Unpack[LoadOptions]) -> AsyncClient:
    """As `load`, for asyncio. Cancelling it ends the pool."""
    pool = _start(await asyncio.to_thread(_command_line, env, args, options), options)
    try:
        return await asyncio.to_thread(_client_of, pool, AsyncClient, args, options)
    except asyncio.CancelledError:
        await asyncio.to_thread(pool.close)
        raise


def _command_line(env: EnvId, args: Args, options: LoadOptions) -> list[str]:
    if not isinstance(env, str | os.PathLike) or not os.fspath(env):
        advice = "Each worker loads the environment itself, so it cannot be an object."
        raise RollpoolError("INVALID_OPTIONS", f'An environment is a name or a path, such as "./env.py". {advice}')
    if args is not None and not isinstance(args, Mapping):
        raise RollpoolError("INVALID_OPTIONS", "An environment's arguments must be a dict.")
    if unknown := sorted(options.keys() - LoadOptions.__annotations__.keys()):
        advice = f"The options are {', '.join(LoadOptions.__annotations__)}. The environment's arguments go in a dict."
        raise RollpoolError("INVALID_OPTIONS", f"There is no option {unknown[0]}. {advice}")
    flags = ["--owned", *(["--isolation", "thread"] if options.get("isolation") == "thread" else [])]
    # Path("./wordle") has lost its dot, and would be taken for the built-in.
    id = env if isinstance(env, str) else os.path.abspath(env)
    return [*find_command(options.get("command")), "serve", *flags, "--", id]


def _start(command_line: list[str], options: LoadOptions) -> Pool:
    variables = dict(os.environ)
    if not options.get("python") and (folders := _own_import_folders()):
        variables["PYTHONPATH"] = os.pathsep.join(folders)
    return Pool(command_line, variables)


def _own_import_folders() -> list[str]:
    """What lets this process import more than a fresh interpreter can, such as the folder of its script."""
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    standard = [Path(os.__file__).parent, *map(Path, site.getsitepackages()), Path(site.getusersitepackages())]
    own = [
        os.path.abspath(folder)
        for folder in sys.path
        if os.path.isdir(folder or ".") and not any(Path(folder).is_relative_to(one) for one in standard)
    ]
    return list(dict.fromkeys([*own, *filter(None, given)]))


def _client_of(pool: Pool, kind: type[AnyClient], args: Args, options: LoadOptions) -> AnyClient:
    given = {name: value for name, value in options.items() if value is not None and name != "command"}
    python = options.get("python") or sys.executable
    given["python"] = os.fspath(python) if isinstance(python, os.PathLike) else python
    try:
        client = kind(pool.load(dict(args or {}), given), token_var=pool.token_var)
    except BaseException:
        pool.close()
        raise
    client._pool = pool
    return client
