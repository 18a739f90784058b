"""Says how to install what an environment lacks."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import shlex
import sys

from .errors import Refusal

VERIFIERS = "verifiers==0.3.1"
# The releases of verifiers that have the classic API in the form that the adapter knows.
OLDEST_VERIFIERS = (0, 1, 14)
FIRST_VERIFIERS_WITHOUT_IT = (0, 4)

# The common packages whose name is not that of their module.
REQUIREMENTS = {
    "verifiers": VERIFIERS,
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def install_command(requirement: str) -> str:
    python = shlex.quote(sys.executable)
    # uv makes virtual environments that have no pip.
    if importlib.util.find_spec("pip") is None:
        return f"uv pip install --python {python} {shlex.quote(requirement)}"
    return f"{python} -m pip install {shlex.quote(requirement)}"


def explain_load_failure(error: BaseException) -> Refusal | None:
    """Returns a plainer error if the cause is a package that is missing, or a verifiers that is too new or too old."""
    if "verifiers" in sys.modules and (refusal := refuse_other_verifiers()):
        return refusal
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ModuleNotFoundError):
        cause = cause.__cause__
    if cause is None or not cause.name or cause.name.partition(".")[0] in sys.modules:
        return None
    module = cause.name.partition(".")[0]
    command = install_command(REQUIREMENTS.get(module, module.replace("_", "-")))
    why = f'Python has no module "{module}". If that is a package, install it with: {command}'
    return Refusal("MISSING_PACKAGE", why)


def refuse_other_verifiers() -> Refusal | None:
    try:
        installed = importlib.metadata.version("verifiers")
    except importlib.metadata.PackageNotFoundError:
        return None
    numbers = tuple(int(number) for number in re.findall(r"\d+", installed)[:3])
    if OLDEST_VERIFIERS <= numbers < FIRST_VERIFIERS_WITHOUT_IT:
        return None
    why = f"rollpool runs the classic environments of verifiers 0.1.14 to 0.3.1, and this Python has {installed}."
    return Refusal("MISSING_PACKAGE", f"{why} Install one that it runs with: {install_command(VERIFIERS)}")
