"""Helps with a name that was not found."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def suggest(given: str, known: Iterable[str]) -> str:
    """Returns a sentence with the nearest name, or with all of them if none is near."""
    names = {name.lower(): name for name in sorted(known)}
    nearest = difflib.get_close_matches(given[:80].lower(), names, n=1, cutoff=0.7)
    return f'Did you mean "{names[nearest[0]]}"?' if nearest else f"Known: {', '.join(names.values())}."
