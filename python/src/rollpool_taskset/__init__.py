"""The tasks of a `rollpool serve --prime-rl` host, for prime-rl's orchestrator. Its id is "rollpool-taskset".

verifiers finds a taskset by importing its id, so this is a package of its own. `rollpool` never imports it.
"""

from importlib.metadata import PackageNotFoundError, version

_SUPPORTED = "0.4.0"

try:
    _installed = version("verifiers")
except PackageNotFoundError:
    _installed = "none"
# prime-rl builds verifiers from a commit, whose version may have a suffix.
if _installed != _SUPPORTED and not _installed.startswith((f"{_SUPPORTED}.", f"{_SUPPORTED}+")):
    raise ImportError(
        f"rollpool-taskset needs verifiers {_SUPPORTED} (found: {_installed}), since each release of verifiers "
        f"changes the protocol. Install it: pip install verifiers=={_SUPPORTED}"
    )

from ._taskset import RollpoolTaskset

__all__ = ["RollpoolTaskset"]
