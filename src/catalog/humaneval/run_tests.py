"""Runs one solution against its problem's tests, inside a sandbox. The job comes as JSON on standard input.

The solution runs in a child process that never holds the tests, and gives back only plain data. So whatever it prints,
patches or exits with, only this process's exit status says that it passed. Any other status is the problem's fault.
"""

# Running code, and catching whatever it raises, is the job of this file.
# ruff: noqa: S102, BLE001

from __future__ import annotations

import ast
import builtins
import contextlib
import decimal
import fractions
import io
import json
import numbers
import os
import pickle
import random
import re
import sys
import textwrap
import traceback
import types
from typing import IO, Any, NoReturn

PASSED = 40
FAILED = 41
CANNOT_RUN = 1
PR_SET_DUMPABLE = 4
MAX_SHOWN_LENGTH = 300
NUMBER_TYPES = (complex, decimal.Decimal, fractions.Fraction)
DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


class SolutionFailed(BaseException):
    """Ends the tests. It is no Exception, so that a test which expects one does not catch it."""


class PlainUnpickler(pickle.Unpickler):
    """Builds nothing but data, so that a result can run no code in this process."""

    def find_class(self, module: str, name: str) -> Any:
        for kind in NUMBER_TYPES:
            if (module, name) == (kind.__module__, kind.__name__):
                return kind
        raise pickle.UnpicklingError(name)


def shorten(text: str) -> str:
    return text if len(text) <= MAX_SHOWN_LENGTH else text[:MAX_SHOWN_LENGTH] + "..."


def describe(error: BaseException) -> str:
    return shorten(traceback.format_exception_only(type(error), error)[-1].strip())


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, protocol=4))
    pipe.flush()


def plain(value: Any) -> Any:
    """The built-in value that this stands for, as a dict does for a Counter."""
    if value is None or type(value) in (bool, int, float, str, bytes, *NUMBER_TYPES):
        return value
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    for container in (list, tuple, set, frozenset):
        if isinstance(value, container):
            return container(plain(item) for item in value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    for family, kind in ((numbers.Integral, int), (float, float), (str, str)):
        if isinstance(value, family):
            return kind(value)
    raise TypeError(f"the result has a {type(value).__name__}, which is not plain data")


def compile_first(sources: list[str], name: str) -> types.CodeType:
    """Compiles the first source that is valid. If none is, the first one's error is raised."""
    errors = []
    for source in sources:
        try:
            return compile(source, name, "exec", dont_inherit=True)
        except SyntaxError as error:
            errors.append(error)
    raise errors[0]


def load_stub(stub: str, module_name: str) -> dict[str, Any]:
    """A new module with the stub's imports and helpers. Its name is not __main__, so a solution's demo does not run."""
    module = sys.modules[module_name] = types.ModuleType(module_name)
    exec(compile_first([stub, stub + "\n    pass"], "<prompt>"), vars(module))
    return vars(module)


def load_helpers(blocks: list[str], names: dict[str, Any]) -> None:
    """Adds the definitions in a reply's other blocks. Their demos do not run, and the stub's names stay."""
    from_stub = dict(names)
    for block in blocks:
        # A block may be a draft or a console session. If the solution needs what it lacks, the tests say so.
        with contextlib.suppress(Exception):
            tree = ast.parse(textwrap.dedent(block))
            tree.body = [node for node in tree.body if isinstance(node, DEFINITIONS)]
            exec(compile(tree, "<solution>", "exec", dont_inherit=True), names)
    names.update(from_stub)


def load_solution(stub: str, code: str, other_blocks: list[str], entry_point: str) -> Any:
    names = load_stub(stub, "solution")
    load_helpers(other_blocks, names)
    whole = textwrap.dedent(code)
    if re.search(rf"^def {entry_point}\b", whole, re.MULTILINE):
        sources = [whole]
    else:
        # A body may come with its indentation, with none, or with its first line trimmed.
        bodies = [code, textwrap.indent(code, "    "), "    " + code.lstrip()]
        sources = [stub + "\n" + body for body in bodies]
    exec(compile_first(sources, "<solution>"), names)
    return names[entry_point]


def serve_solution(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    """The child. Its first request loads the solution, and each later one calls it."""
    try:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        function = None
        while True:
            args, keywords = pickle.load(requests)
            try:
                if function is None:
                    function = load_solution(*args)
                    send(replies, (None, None))
                else:
                    send(replies, (None, plain(function(*args, **keywords))))
            except Exception as error:
                family = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
                send(replies, (family.__name__, describe(error)))
    finally:
        os._exit(0)


class Solution:
    """Starts the child, and stands in for its function."""

    def __init__(self) -> None:
        request_out, request_in = os.pipe()
        reply_out, reply_in = os.pipe()
        if os.fork() == 0:
            os.close(request_in)
            os.close(reply_out)
            serve_solution(os.fdopen(request_out, "rb"), os.fdopen(reply_in, "wb"))
        os.close(request_out)
        os.close(reply_in)
        self.requests = os.fdopen(request_in, "wb")
        self.replies = os.fdopen(reply_out, "rb")
        self.last_result: object = None
        self.last_error: Exception | None = None

    def __call__(self, *args: object, **keywords: object) -> Any:
        try:
            send(self.requests, (args, keywords))
            family, result = PlainUnpickler(self.replies).load()
        except Exception:
            raise SolutionFailed("The code exited or broke off before the tests finished.") from None
        if family is None:
            self.last_result = result
            return result
        kind = getattr(builtins, str(family), None)
        # A StopIteration would end a test's loop as if it had passed.
        is_usable = isinstance(kind, type) and issubclass(kind, Exception) and kind is not StopIteration
        error_type: Any = kind if is_usable else Exception
        error: Exception = error_type.__new__(error_type)
        error.args = (str(result),)
        self.last_error = error
        raise error


def hide_from_child() -> None:
    """Keeps a process of the same user out of this one's memory and pipes."""
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)


def failed_statement(test: str, error: BaseException) -> str:
    """The innermost statement of the tests that was running."""
    lines = [frame.lineno or 0 for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<test>"]
    statements = [node for node in ast.walk(ast.parse(test)) if isinstance(node, ast.stmt)]
    around = [node for node in statements if lines and node.lineno <= lines[-1] <= (node.end_lineno or 0)]
    source = ast.get_source_segment(test, around[-1]) if around else None
    return shorten(" ".join((source or "the tests").split()))


def explain(test: str, error: BaseException, solution: Solution) -> str:
    if isinstance(error, SolutionFailed):
        return str(error)
    statement = f"Failed: {failed_statement(test, error)}"
    if error is solution.last_error:
        return f"{statement}\nThe code raised {shorten(error.args[0])}"
    raised = "" if isinstance(error, AssertionError) else f"\nThe test raised {describe(error)}"
    return f"{statement}\nThe last result was {shorten(repr(solution.last_result))}{raised}"


def finish(status: int, reason: str = "") -> NoReturn:
    os.write(1, reason.encode(errors="replace"))
    os._exit(status)


def main() -> NoReturn:
    # The child starts before the job is read, so its memory never has the tests.
    solution = Solution()
    hide_from_child()
    job = json.load(sys.stdin)
    test, entry_point = job["test"], job["entry_point"]
    sys.stdout = io.StringIO()
    # Some tests draw their inputs at random, and the same reply should always get the same score.
    random.seed(0)
    names = load_stub(job["stub"], "problem")
    names[entry_point] = solution
    exec(compile_first([test], "<test>"), names)
    check = names["check"]

    # From here on the solution's code has run, so whatever goes wrong is its failure, unless the tests lack a module.
    reason = "The tests failed."
    try:
        try:
            solution(job["stub"], job["code"], job["other_blocks"], entry_point)
        except Exception as error:
            raise SolutionFailed(f"The code could not be loaded: {shorten(error.args[0])}") from None
        check(solution)
        finish(PASSED)
    except BaseException as error:
        if isinstance(error, ImportError) and error is not solution.last_error:
            traceback.print_exc()
            finish(CANNOT_RUN)
        reason = explain(test, error, solution)
    finally:
        finish(FAILED, reason)


main()
