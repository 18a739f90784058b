"""Turns exceptions into what the worker records."""

from __future__ import annotations

import os
import sysconfig
import traceback
from typing import Any

OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
MAX_TRACEBACK_LENGTH = 8000


class Refusal(Exception):
    """A fault that needs no traceback, since its message says all. `code` is one of rollpool's error codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def is_library_file(path: str) -> bool:
    """Whether a file belongs to Python, to an installed package or to rollpool, and so is not the author's own."""
    if path.startswith(("<", STANDARD_LIBRARY + os.sep, OWN_FOLDER + os.sep)):
        return True
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def describe(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Refusal):
        return {"code": error.code, "message": str(error), "traceback": None}
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(OWN_FOLDER)]
    text = "".join(report.format()).rstrip()
    return {"code": None, "message": _summarize(error), "traceback": text[-MAX_TRACEBACK_LENGTH:]}


def _summarize(error: BaseException) -> str:
    """Names the exception, and the last line of the author's code that it passed through."""
    # Frameworks often raise an exception with no message of its own from the one that says what happened.
    while not str(error) and isinstance(error.__cause__, Exception):
        error = error.__cause__
    summary = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_library_file(frame.filename)]
    if not frames:
        return summary
    return f"{summary} ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno})"
