"""Counts every batch that can differ between two builds, and keeps what stands out."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pgweigh.cases.batch import Batch
from pgweigh.counting.counts import BatchCounts, Block
from pgweigh.counting.store import Store
from pgweigh.deadline import Deadline
from pgweigh.engine.progress import Progress
from pgweigh.model import Case
from pgweigh.reviewing.bench import Bench, in_parallel
from pgweigh.search.contrast import Pair


@dataclass(frozen=True)
class Lead:
    """A part of a batch, with its counts."""

    batch: Batch
    index: int
    pair: Pair
    failed: Collection[int] = ()
    """The parts of its batch that had no effect."""

    @property
    def title(self) -> str:
        return self.batch.parts[self.index].title or "set-up"

    @property
    def name(self) -> str:
        return f"{self.batch.origin}: {self.title}"

    @property
    def case(self) -> Case:
        return self.batch.case(self.index, self.failed)


@dataclass
class Sweep:
    differing: list[Lead] = field(default_factory=list)
    """By their counts or plans."""
    troubled: list[Lead] = field(default_factory=list)
    """They go wrong on one build, or give different answers."""
    inside: list[Lead] = field(default_factory=list)
    """They execute changed code, and may fail on both builds. Each lists the blocks that were new
    to its session."""
    moved: list[Lead] = field(default_factory=list)
    """Their work differs by more than chance would make it, if not by the threshold."""
    counted: list[Batch] = field(default_factory=list)
    left_out: list[Batch] = field(default_factory=list)
    blocks: set[Block] = field(default_factory=set)


def sweep(
    bench: Bench,
    batches: Sequence[Batch],
    store: tuple[Path, bool],
    deadline: Deadline,
    progress: Progress,
) -> Sweep:
    """`store` is the folder of stored counts, and whether the clusters have checksums."""
    old, new = (Store(store[0], side, store[1]) for side in (bench.old, bench.new))

    def count(batch: Batch) -> tuple[BatchCounts, BatchCounts] | tuple[()]:
        if bench.yardstick.by_cpu:
            return bench.count(batch, deadline)
        if old.found(batch).keys() & (stored := new.found(batch)).keys():
            return ()
        later = next(filter(stored.get, stored), None) or new.keep(
            batch, bench.new.count(batch, deadline)
        )
        if later in (stored := old.found(batch)):
            return ()
        earlier = next(iter(stored), None) or old.keep(batch, bench.old.count(batch, deadline))
        return old.load(earlier), new.load(later)

    found = Sweep()
    for done, (batch, counts) in enumerate(
        zip(batches, in_parallel(count, batches, deadline), strict=True)
    ):
        progress.status(f"counting {bench.new.name}: {done} of {len(batches)} batches of cases")
        if counts is None:
            found.left_out.append(batch)
        elif counts:
            found.counted.append(batch)
            found.blocks |= counts[1].blocks
            _sort_out(found, bench, list(leads(batch, *counts)))
    return found


def leads(batch: Batch, old: BatchCounts, new: BatchCounts) -> Iterator[Lead]:
    """Up to the first part that goes wrong on one build alone, if later ones build on it."""
    failed = old.failed & new.failed
    for index in sorted(old.parts.keys() & new.parts.keys()):
        pair = Pair(old.parts[index], new.parts[index])
        yield Lead(batch, index, pair, failed)
        is_needed = batch.builds_on_itself or not batch.parts[index].title
        if pair.old.trouble != pair.new.trouble and is_needed and not batch.answers_may_change:
            return


def _sort_out(found: Sweep, bench: Bench, own: Sequence[Lead]) -> None:
    sound = []
    for lead in own:
        old, new = lead.pair
        if (
            old.trouble != new.trouble
            or (old.answer != new.answer and not old.trouble)
            or (old.trouble and lead.batch.parts[lead.index].title and not lead.batch.is_derived)
        ):
            found.troubled.append(lead)
        if lead.batch.parts[lead.index].title and not (old.trouble or new.trouble):
            sound.append(lead)
    found.differing += (lead for lead in sound if bench.yardstick.tells_apart(lead.pair))
    found.moved += (lead for lead in sound if lead.pair.has_moved)
    ended = (lead for lead in own if {side.trouble for side in lead.pair} in ({""}, {"error"}))
    found.inside += (e for e in ended if e.pair.new.changed and e.batch.parts[e.index].title)
