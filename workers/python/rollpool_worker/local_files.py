"""Finds the files that an environment is made of, so that a run can notice when one has changed."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder, SourceFileLoader
from types import CodeType, ModuleType

from .errors import OWN_FOLDER, is_library_file


def ignore_local_bytecode() -> None:
    """Makes Python run the author's files as they are now, since those are what is hashed.

    Cached bytecode counts as fresh if its source has the same size and was changed in the same second.
    """
    get_cached_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        path = loader.get_filename(name)
        if is_library_file(path) and not path.startswith(OWN_FOLDER):
            return get_cached_code(loader, name)
        return loader.source_to_code(loader.get_data(path), path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def local_files(entry: ModuleType, loaded: Iterable[ModuleType]) -> list[str]:
    """Lists the entry's file first, and then the author's other files, in an order that is the same on any machine.

    They are those that were loaded, and those that an import statement would load later, as inside a reward.
    If the entry is installed, the rest of its own package counts too.
    """
    own_package = entry.__name__.partition(".")[0]
    packages_by_file: dict[str, str] = {}

    def visit(name: str, path: str | None, package: str) -> None:
        if path is None or path in packages_by_file or not path.endswith(".py") or not os.path.isfile(path):
            return
        if is_library_file(path) and name.partition(".")[0] != own_package:
            return
        packages_by_file[path] = package
        for imported in _imported_names(path, package):
            for found in _find_without_importing(imported):
                visit(*found)

    for module in (entry, *sorted(loaded, key=_name_of)):
        # Reading the dictionary keeps a lazy module from loading.
        attributes = getattr(module, "__dict__", {})
        visit(_name_of(module), attributes.get("__file__"), attributes.get("__package__") or "")
    return [os.path.abspath(path) for path in packages_by_file]


def _name_of(module: ModuleType) -> str:
    return str(getattr(module, "__dict__", {}).get("__name__"))


def _imported_names(path: str, package: str) -> Iterator[str]:
    try:
        with open(path, "rb") as file:
            tree = ast.parse(file.read())
    except (SyntaxError, ValueError):
        # The file is hashed all the same, and importing it will say what is wrong.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            # Each name may be a module of its own.
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _find_without_importing(dotted_name: str) -> Iterator[tuple[str, str | None, str]]:
    """Yields the name, the file and the package of each module along a dotted name."""
    folders = sys.path
    parent = ""
    for part in filter(None, dotted_name.split(".")):
        spec = PathFinder.find_spec(part, folders)
        if spec is None:
            return
        name = f"{parent}.{part}" if parent else part
        if spec.submodule_search_locations is None:
            yield name, spec.origin, parent
            return
        yield name, spec.origin, name
        folders = [os.path.join(folder, part) for folder in folders]
        parent = name
