"""Mixes a group's rows by their sources' ratios, for a trainer that takes each row of its dataset equally often."""

import heapq
import itertools
from collections.abc import Iterator, Mapping, Sequence

from ._client import Record
from ._errors import RollpoolError

MAX_REPEATS = 1_000_000


def mix_by_ratio(rows: Sequence[Record], ratios: Mapping[str, float], count: int | None) -> list[Record]:
    """Repeats rows just enough for each source to have its share, and gives the first `count` of them.

    The sources take turns, so any stretch of the list keeps the ratios too.
    """
    by_source: dict[str, list[Record]] = {}
    for row in rows:
        by_source.setdefault(row["source"], []).append(row)
    rounds = max((len(own) / ratios[source] for source, own in by_source.items()), default=0)
    shares = {source: round(rounds * ratios[source]) for source in by_source}
    total = sum(shares.values()) if count is None else min(count, sum(shares.values()))
    if total > len(rows) + MAX_REPEATS:
        advice = "Give num_examples, or keep_ratios=False for each row once."
        raise RollpoolError("LIMIT_EXCEEDED", f"To keep the ratios, {len(rows)} rows would become {total}. {advice}")

    def turns(source: str) -> Iterator[tuple[float, Record]]:
        for turn, row in zip(range(shares[source]), itertools.cycle(by_source[source])):
            yield (turn + 0.5) / ratios[source], row

    merged = heapq.merge(*map(turns, by_source), key=lambda turn: turn[0])
    return [row for _, row in itertools.islice(merged, total)]
