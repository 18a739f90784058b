"""Makes a dataset the same in every process, even if its author shuffled it without a seed."""

from __future__ import annotations

import importlib.util
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def fixed_randomness() -> Iterator[None]:
    """Seeds the global generators for the length of the block. `datasets` shuffles with NumPy's."""
    with ExitStack() as stack:
        stack.enter_context(_seeded(random, random.getstate, random.setstate))
        if importlib.util.find_spec("numpy") is not None:
            generator = importlib.import_module("numpy.random")
            stack.enter_context(_seeded(generator, generator.get_state, generator.set_state))
        yield


@contextmanager
def _seeded(generator: Any, get_state: Any, set_state: Any) -> Iterator[None]:
    """Afterwards the generator goes on as before, so that workers do not all draw the same numbers in their rollouts."""
    state_before = get_state()
    seed = generator.seed
    author_has_seeded = False

    def note_and_seed(*args: Any, **kwargs: Any) -> None:
        nonlocal author_has_seeded
        author_has_seeded = True
        seed(*args, **kwargs)

    seed(0)
    generator.seed = note_and_seed
    try:
        yield
    finally:
        generator.seed = seed
        if not author_has_seeded:
            set_state(state_before)
