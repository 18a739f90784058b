"""Finds the `rollpool` command, and says how to install it if there is none that will do."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ._errors import RollpoolError

COMMAND_VAR = "ROLLPOOL_COMMAND"
ENTRY = "dist/src/cli/main.js"
MIN_NODE = (20, 20)
PROBE_TIMEOUT_S = 60


def find_command(given: str | os.PathLike[str] | None) -> list[str]:
    """The arguments that start a command which can be owned."""
    named = given or os.environ.get(COMMAND_VAR)
    too_old = []
    for program in [_named_program(named, "command" if given else COMMAND_VAR)] if named else _installed_programs():
        command = [_find_node(), str(program)] if program.suffix == ".js" else [str(program)]
        if _can_be_owned(command):
            return command
        too_old.append(program)
    # Installing the command needs Node too, so that is the first thing to say.
    _find_node()
    problem = f"The rollpool command at {too_old[0]} is too old" if too_old else "The rollpool command is not installed"
    raise RollpoolError("MISSING_PACKAGE", f"{problem}. {_how_to_install()}")


def _named_program(named: str | os.PathLike[str], option: str) -> Path:
    path = Path(named).expanduser()
    found = path / ENTRY if path.is_dir() else Path(shutil.which(path) or path)
    if not found.is_file():
        raise RollpoolError("MISSING_PACKAGE", f"{option} names {named}, but there is no {found}. {_how_to_install()}")
    return found.resolve()


def _installed_programs() -> Iterator[Path]:
    """A project's own copy comes first, since its environments were written for that one."""
    here = Path.cwd()
    packages = [folder / "node_modules/rollpool" for folder in [here, *here.parents]]
    for package in filter(None, [*packages, _clone()]):
        if os.path.isfile(package / ENTRY):
            yield package / ENTRY
    if on_path := shutil.which("rollpool"):
        yield Path(on_path).resolve()


def _clone() -> Path | None:
    """The clone or the npm package that this package runs from, or that pip installed it from."""
    projects = [Path(__file__).resolve().parent.parent.parent]
    if (url := _origin().get("url", "")).startswith("file:"):
        projects.append(Path(url2pathname(urlsplit(url).path)))
    for project in projects:
        with contextlib.suppress(OSError, ValueError):
            if json.loads((project.parent / "package.json").read_bytes()).get("name") == "rollpool":
                return project.parent
    return None


def _origin() -> dict[str, str]:
    """Where pip got this package, as PEP 610 has it recorded."""
    try:
        return dict(json.loads(metadata.distribution("rollpool").read_text("direct_url.json") or "{}"))
    except (metadata.PackageNotFoundError, ValueError):
        return {}


def _how_to_install() -> str:
    """No registry has rollpool, so the advice never names it as a package."""
    if clone := _clone():
        folder = shlex.quote(str(clone))
        return f"Build it with: npm --prefix {folder} run build"
    origin = _origin()
    source = shlex.quote(f"git+{origin['url']}") if "vcs_info" in origin else "git+file:///path/to/rollpool"
    return f"Install it in your project from rollpool's git URL, as in: npm install {source}"


def _find_node() -> str:
    wanted = f"rollpool needs Node {MIN_NODE[0]}.{MIN_NODE[1]} or later"
    advice = "Get it from nodejs.org, or with: conda install -c conda-forge nodejs"
    if not (node := shutil.which("node")):
        raise RollpoolError("MISSING_PACKAGE", f"{wanted}, and there is no node on PATH. {advice}")
    version = _probe([node, "--version"]).strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_NODE:
        raise RollpoolError("MISSING_PACKAGE", f"{wanted}, and {node} is {version}. {advice}")
    return node


def _can_be_owned(command: list[str]) -> bool:
    try:
        return "--owned" in _probe([*command, "serve", "--help"])
    except RollpoolError:
        # A wrapper script fails in its own words if it is Node that is missing.
        _find_node()
        raise


def _probe(command: list[str]) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_TIMEOUT_S,
            errors="replace",
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RollpoolError("MISSING_PACKAGE", f"Cannot run {shlex.join(command)}: {error}") from None
    if done.returncode != 0:
        raise RollpoolError("MISSING_PACKAGE", f"Cannot run {shlex.join(command)}: {done.stderr.strip()[-2000:]}")
    return done.stdout
