"""MathRubric compares answers in another process. If that dies or hangs, verifiers scores every later answer 0."""

from __future__ import annotations

import asyncio
import functools
import logging
import sys
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from types import MethodType
from typing import Any

import verifiers as vf

# The name of the module differs between the releases.
MODULE_NAMES = ("verifiers.legacy.rubrics.math_rubric", "verifiers.rubrics.math_rubric")


class ComparisonFailed(Exception):
    pass


class RaisingLogger(logging.LoggerAdapter):  # type: ignore[type-arg]
    """A warning is the only sign that MathRubric gives before it returns 0 for a failure."""

    def warning(self, msg: object, *args: Any, **kwargs: Any) -> None:
        if str(msg).startswith(("Math verification failed", "Math verification hit hard timeout")):
            raise ComparisonFailed(msg)
        super().warning(msg, *args, **kwargs)


def supervise_math_rubrics(rubrics: Iterable[Any]) -> None:
    # Importing it takes seconds, which an environment that does not use it should not pay.
    if not any(name in sys.modules for name in MODULE_NAMES):
        return
    original = vf.MathRubric.correct_answer
    retry_locks: dict[Any, asyncio.Lock] = defaultdict(asyncio.Lock)

    @functools.wraps(original)
    async def correct_answer(self: Any, *args: Any, **kwargs: Any) -> Any:
        compare = functools.partial(original, self, *args, **kwargs)
        try:
            return await _compare_or_replace_process(self, compare)
        except ComparisonFailed:
            pass
        # Every answer that was waiting has failed too. They try again one at a time, so only the culprit fails twice.
        async with retry_locks[self]:
            return await _compare_or_replace_process(self, compare)

    vf.MathRubric.correct_answer = correct_answer
    for rubric in rubrics:
        for position, func in enumerate(rubric.funcs):
            if isinstance(func, MethodType) and func.__func__ is original:
                rubric.funcs[position] = MethodType(correct_answer, func.__self__)


async def _compare_or_replace_process(rubric: Any, compare: Any) -> Any:
    if not isinstance(rubric.logger, RaisingLogger):
        rubric.logger = RaisingLogger(rubric.logger, {})
    executor = rubric.executor
    try:
        return await compare()
    except ComparisonFailed:
        if rubric.executor is executor:
            rubric.executor = ProcessPoolExecutor(max_workers=1)
            for process in list((getattr(executor, "_processes", None) or {}).values()):
                process.kill()
            executor.shutdown(wait=False)
        raise
