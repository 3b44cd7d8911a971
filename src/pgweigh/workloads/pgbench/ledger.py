"""From pgbench's log of transactions to rates and latencies, with the pauses taken out."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Span = tuple[int, int]
"""Microseconds since the epoch, as in the log."""


class Transaction(NamedTuple):
    start: int
    end: int
    latency: int | None
    """None if it failed or was skipped. Under --rate it includes the wait for its turn."""


def parse_log(lines: Iterable[bytes], *, throttled: bool) -> Iterator[Transaction]:
    for line in lines:
        words = line.split()
        end = int(words[4]) * 1_000_000 + int(words[5])
        if words[2].isdigit():
            latency = int(words[2])
            yield Transaction(end - latency + (int(words[6]) if throttled else 0), end, latency)
        else:
            yield Transaction(end, end, None)


class RunningClock:
    """A clock that stands still during pauses."""

    def __init__(self, pauses: Sequence[Span]) -> None:
        self._starts = [start for start, _ in pauses]
        self._ends = [end for _, end in pauses]
        self._lost = [0, *itertools.accumulate(end - start for start, end in pauses)]

    def at(self, moment: int) -> int:
        over = bisect.bisect_right(self._ends, moment)
        if over < len(self._starts):
            moment = min(moment, self._starts[over])
        return moment - self._lost[over]


@dataclass
class Tally:
    """What happened in the measured span."""

    seconds: float
    transactions: float = 0.0
    """Those that succeeded. One that straddles an edge counts for its share inside."""
    lost: int = 0
    """Failed or skipped."""
    latencies: Counter[int] = field(default_factory=Counter)
    """In microseconds."""

    def metrics(self) -> dict[str, float]:
        total = sum(latency * count for latency, count in self.latencies.items())
        return {
            "tps": self.transactions / self.seconds,
            "time": self.seconds / self.transactions,
            "latency": total / self.latencies.total() / 1e6,
            **{f"latency_p{p}": percentile(self.latencies, p) / 1e6 for p in (50, 95, 99)},
        }


def tally(transactions: Iterable[Transaction], span: Span, pauses: Sequence[Span]) -> Tally:
    """All transactions that began in the span must have been allowed to end.

    Latencies are of those that began in it: taking those that ended in it, or that lie wholly
    inside, would favour long or short ones.
    """
    clock = RunningClock(pauses)
    low, high = map(clock.at, span)
    result = Tally((high - low) / 1e6)
    outlasting: Counter[int] = Counter()
    for transaction in transactions:
        start, end = clock.at(transaction.start), clock.at(transaction.end)
        if end < low or start > high:
            continue
        if transaction.latency is None:
            result.lost += 1
            continue
        paused = (transaction.end - transaction.start) - (end - start)
        (result.latencies if start >= low else outlasting)[transaction.latency - paused] += 1
        inside = min(end, high) - max(start, low)
        result.transactions += inside / (end - start) if end > start else 1
    result.latencies = result.latencies or outlasting
    return result


def percentile(latencies: Counter[int], percent: float) -> float:
    """Each whole microsecond is spread over its width, which is 3% of a quick transaction."""
    rank = latencies.total() * percent / 100
    for latency, count in sorted(latencies.items()):
        if rank <= count:
            return max(0.0, latency - 0.5 + rank / count)
        rank -= count
    raise ValueError("no latencies")
