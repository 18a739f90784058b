"""Imports the author's module, and picks the adapter for what it holds."""

from __future__ import annotations

import asyncio
import importlib
import importlib.util
import inspect
import os
import sys
from types import ModuleType
from typing import Any

from .adapter import Adapter
from .errors import OWN_FOLDER, Refusal
from .local_files import ignore_local_bytecode, local_files
from .packages import explain_load_failure, refuse_other_verifiers
from .seeding import seeded_load
from .trl.names import has_trl_names, read_names

LOOKED_FOR = (
    "It needs a function load_environment that returns a verifiers environment, or GRPOTrainer's own names: "
    "train_dataset or eval_dataset, and reward_funcs."
)


def load(path: str, module: str | None, args: dict[str, Any]) -> tuple[Adapter, list[str]]:
    """Returns the adapter and the author's files. `path` is a file, or else the folder to look for `module` in first."""
    # A process that multiprocessing spawns needs the folder too, so it only moves to the end.
    sys.path[:] = [*(folder for folder in sys.path if folder != OWN_FOLDER), OWN_FOLDER]
    sys.argv[:] = [path]
    ignore_local_bytecode()
    names_before = set(sys.modules)
    try:
        with seeded_load():
            entry = _import_file(path) if module is None else _import_module(module, path)
            adapter = _adapter_for(entry, args)
    except Exception as error:
        raise explain_load_failure(error) or error from error.__cause__
    loaded = [one for name, one in list(sys.modules.items()) if name not in names_before and type(one) is ModuleType]
    return adapter, local_files(entry, loaded)


def _import_module(name: str, folder: str) -> ModuleType:
    sys.path.insert(0, folder)
    # verifiers' ids have hyphens where their modules have underscores.
    return importlib.import_module(name.replace("-", "_"))


def _import_file(path: str) -> ModuleType:
    """Imports a file under the name that an import statement would give it, so that its functions can be pickled."""
    folder, filename = os.path.split(path)
    stem = os.path.splitext(filename)[0]
    root = folder
    packages: list[str] = []
    while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root).isidentifier():
        root, package = os.path.split(root)
        packages.insert(0, package)
    if stem != "__init__":
        sys.path.insert(0, folder)
    if packages and packages[0] not in sys.modules and "." not in stem:
        sys.path.insert(0, root)
        return importlib.import_module(".".join(packages if stem == "__init__" else [*packages, stem]))

    name = stem if stem not in sys.modules and "." not in stem else "rollpool_environment"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _adapter_for(module: ModuleType, args: dict[str, Any]) -> Adapter:
    if hasattr(module, "load_environment"):
        return _adapter_for_loaded(_call_loader(module.load_environment, args), module.__name__, args)
    if has_trl_names(module):
        from .trl.adapter import TrlAdapter

        return TrlAdapter(read_names(module, args))
    raise Refusal("INVALID_ENV", f"The module {module.__name__} holds no environment. {LOOKED_FOR}")


def _call_loader(loader: Any, args: dict[str, Any]) -> Any:
    signature = inspect.signature(loader)
    try:
        signature.bind(**args)
    except TypeError as error:
        names = ", ".join(signature.parameters) or "no arguments"
        why = f"The arguments do not fit load_environment: {error}. It takes {names}."
        raise Refusal("INVALID_OPTIONS", why) from None
    loaded = loader(**args)
    return asyncio.run(loaded) if inspect.iscoroutine(loaded) else loaded


def _adapter_for_loaded(loaded: Any, name: str, args: dict[str, Any]) -> Adapter:
    # rollpool's own built-ins make their adapters themselves.
    if isinstance(loaded, Adapter):
        return loaded
    if "verifiers" in sys.modules:
        if refusal := refuse_other_verifiers():
            raise refusal
        from .classic.adapter import ClassicAdapter, is_classic

        if is_classic(loaded):
            return ClassicAdapter(loaded, name, args)
    raise Refusal("INVALID_ENV", f"load_environment returned {type(loaded).__name__}. {LOOKED_FOR}")
