"""Makes a dataset the same in every process, even if its author shuffled it without a seed."""

from __future__ import annotations

import importlib.util
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


class GlobalGenerator:
    """The generator behind the functions of the module `random`, or of `numpy.random`."""

    def __init__(self, module: Any, get_state: Any, set_state: Any) -> None:
        self._module = module
        self._get_state = get_state
        self._set_state = set_state
        self._state_after_load: Any = None

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Afterwards the generator goes on as before, so that workers do not all draw the same numbers in rollouts.

        If the author has seeded it, it is left as it is.
        """
        state_before = self._get_state()
        seed = self._module.seed
        author_has_seeded = False

        def note_and_seed(*args: Any, **kwargs: Any) -> None:
            nonlocal author_has_seeded
            author_has_seeded = True
            seed(*args, **kwargs)

        seed(0)
        self._module.seed = note_and_seed
        try:
            yield
        finally:
            self._module.seed = seed
            self._state_after_load = self._get_state()
            if not author_has_seeded:
                self._set_state(state_before)

    @contextmanager
    def building(self, is_first_split: bool) -> Iterator[None]:
        """A lazy builder goes on from the end of the load, whatever has been drawn since."""
        state_before = self._get_state()
        self._set_state(self._state_after_load or state_before)
        if not is_first_split:
            # With the same numbers, the training rows would be the test rows.
            self._module.seed(int(self._module.random() * 2**32))
        try:
            yield
        finally:
            self._set_state(state_before)


_generators: list[GlobalGenerator] = []


@contextmanager
def seeded_load() -> Iterator[None]:
    _generators.append(GlobalGenerator(random, random.getstate, random.setstate))
    # `datasets` shuffles with NumPy's.
    if importlib.util.find_spec("numpy") is not None:
        module = importlib.import_module("numpy.random")
        _generators.append(GlobalGenerator(module, module.get_state, module.set_state))
    with ExitStack() as stack:
        for generator in _generators:
            stack.enter_context(generator.loading())
        yield


@contextmanager
def seeded_build(is_first_split: bool) -> Iterator[None]:
    with ExitStack() as stack:
        for generator in _generators:
            stack.enter_context(generator.building(is_first_split))
        yield
