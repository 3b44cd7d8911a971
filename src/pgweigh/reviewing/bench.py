"""The baseline and one other build, ready to count batches and to try out cases side by side."""

from __future__ import annotations

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from pgweigh import hardware, process
from pgweigh.cases.batch import RECONNECT, Batch, Part
from pgweigh.cases.statements import is_in_transaction
from pgweigh.counting.change import Change, function_of, source_path
from pgweigh.counting.counter import Counter
from pgweigh.counting.counts import BatchCounts, Counts
from pgweigh.deadline import Deadline
from pgweigh.errors import OutOfTime
from pgweigh.model import Blame, Case
from pgweigh.search.contrast import Pair, Trial, Yardstick
from pgweigh.search.text import split_setup
from pgweigh.together import together

T = TypeVar("T")
R = TypeVar("R")
_AFRESH = rf"""rollback; reset session authorization; discard temp;
{RECONNECT}
do $$ declare name text; begin
  for name in select oid::regnamespace from pg_namespace where nspname !~ '^(pg_|information_)' loop
    execute format('drop schema %s cascade', name);
  end loop;
  create schema public;
  for name in select oid::regrole from pg_roles where oid >= 16384 loop
    execute format('drop owned by %1$s; drop role %1$s', name);
  end loop;
end $$;"""
"""A backend that ends would drop its temporary tables at some time during the next case."""
_SET_UPS_PER_SERVER = 10
"""Dropped objects leave the catalogs larger."""
_SECONDS = 3.0
_HASHES_ADDRESSES = re.compile("ResourceOwner(Forget|Enlarge|AddToHash)\\b|ResourceArray")
_BLAMED_SHARE = 0.3
_FEW_FUNCTIONS = 3
"""If a case executes no more changed functions than this, they are taken for its cause."""
_UNLESS_IT_FAILED = "\\if :{{?LAST_ERROR_MESSAGE}}\n\\else\n{}\n\\endif"


def in_parallel(
    work: Callable[[T], R], jobs: Iterable[T], deadline: Deadline
) -> Iterator[R | None]:
    """In the order of the jobs, with None for each that there was no time for."""

    def attempt(job: T) -> R | None:
        try:
            return work(job) if deadline.remaining() > 0 else None
        except OutOfTime:
            return None

    with ThreadPoolExecutor(hardware.usable_cpus()) as pool:
        try:
            yield from pool.map(attempt, jobs)
        except BaseException:
            deadline.cancel()
            raise


class Group(NamedTuple):
    """One cause may cost time here and memory there, and may gain elsewhere."""

    cause: str
    kind: str
    is_worse: bool

    def stands_for(self, other: Group) -> bool:
        """Whether a reader would take the other for the same again."""
        own, others = set(self.cause.split()), set(other.cause.split())
        is_alike = self.kind == other.kind or (self.kind, other.kind) == ("work", "memory")
        return self.is_worse == other.is_worse and is_alike and (own <= others or own >= others)


@dataclass
class Bench:
    old: Counter
    new: Counter
    yardstick: Yardstick
    change: Change | None

    def __post_init__(self) -> None:
        self._cpus = itertools.cycle(sorted(process.ALL_CPUS))
        functions = self.old.counting.functions | self.new.counting.functions
        hashing = {key for key, each in functions.items() if _HASHES_ADDRESSES.match(each.symbol)}
        is_changed = self.change and not hashing.isdisjoint(self.change.fingerprints)
        self._by_chance = set() if is_changed else hashing

    def _without_chance(self, counts: Counts) -> Counts:
        """A search would otherwise chase the collisions in a hash table of addresses."""
        for fingerprint in self._by_chance if counts.functions else ():
            counts.instructions -= (counts.functions or {}).pop(fingerprint, 0)
        return counts

    @property
    def majors(self) -> set[int]:
        return {side.counting.build.major for side in (self.old, self.new)}

    def changed_in(self, pair: Pair) -> tuple[str, ...]:
        """The changed functions that a case executed. This and the next two need detail."""
        return self.change.functions_in(pair.new.blocks or {}) if self.change else ()

    def places(self, pair: Pair) -> dict[str, tuple[str, int]]:
        """The file and line of each function that a case executed."""
        functions = (
            side.counting.functions[fingerprint]
            for side, counts in zip((self.old, self.new), pair, strict=True)
            for fingerprint in counts.functions or ()
        )
        return {function_of(f.symbol): (source_path(f.place[0]), f.place[1]) for f in functions}

    def blame(self, pair: Pair) -> Blame | None:
        """A changed function that explains much of the difference, or else the leading one."""
        if not pair.new.functions or "instructions" not in self.yardstick.differences(*pair):
            return None
        work: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        for number, (side, counts) in enumerate(zip((self.old, self.new), pair, strict=True)):
            for fingerprint, instructions in (counts.functions or {}).items():
                function = side.counting.functions[fingerprint]
                work[function_of(function.symbol)][number] += instructions
        whole = pair.new.instructions - pair.old.instructions
        shares = {name: (new - old) / whole for name, (old, new) in work.items()}
        edited = self.change.sites if self.change else {}
        name = max(
            shares, key=lambda name: (name in edited and shares[name] > _BLAMED_SHARE, shares[name])
        )
        return Blame(name, *self.places(pair)[name], *work[name])

    def cause(self, pair: Pair) -> str:
        """Equal for cases that probably differ for one reason; empty if there is no telling."""
        edited = self.change.edits.functions if self.change else {}
        changed = sorted({name if name in edited else "a header" for name in self.changed_in(pair)})
        blame = self.blame(pair)
        is_plain = blame and blame.name in edited and not pair.has_new_plan
        if self.change and len(changed) <= _FEW_FUNCTIONS and not is_plain:
            return " ".join(changed) or "what was stored or installed"
        return blame.name if blame else " ".join(changed[:_FEW_FUNCTIONS])

    def group(self, pair: Pair) -> Group | None:
        metric, cause = self.yardstick.leading(*pair), self.cause(pair)
        kind = {"memory": "memory", "kept": "memory", "wal_bytes": "wal"}.get(metric, "work")
        return Group(cause, kind, self.yardstick.score(*pair) > 0) if cause else None

    def count(
        self,
        batch: Batch,
        deadline: Deadline,
        detail: Collection[int] = (),
        seconds: float | None = None,
    ) -> tuple[BatchCounts, BatchCounts]:
        """CPU times compare well only if both builds share one CPU at the same time."""
        own, by_cpu = Deadline(parent=deadline), self.yardstick.by_cpu
        cpus = {next(self._cpus)} if by_cpu else process.ALL_CPUS
        old, new = together(
            [
                lambda side=side: side.count(batch, own, detail=detail, seconds=seconds, cpus=cpus)
                for side in (self.old, self.new)
            ],
            own,
        )
        return old, new

    def alone(self, case: Case, deadline: Deadline, executions: int = 3) -> Trial:
        """In servers of its own. If there was no time for it, it has no executions."""
        return self._try([[[case]]], [case], deadline, executions, None)[0]

    def quickly(
        self, cases: Sequence[Case], deadline: Deadline, seconds: float = _SECONDS
    ) -> list[Trial]:
        """In shared servers, where little of one set-up is left for the next."""
        groups: dict[object, dict[object, list[Case]]] = defaultdict(lambda: defaultdict(list))
        for case in {case.id: case for case in cases}.values():
            is_apart = case.once or is_in_transaction(case.setup)
            groups[repr(case.settings)][case.id if is_apart else split_setup(case)[0]].append(case)
        jobs = []
        for own in (list(each.values()) for each in groups.values()):
            servers = math.ceil(len(own) / _SET_UPS_PER_SERVER)
            jobs += [own[number::servers] for number in range(servers)]
        return self._try(jobs, cases, deadline, 2, seconds)

    def _try(
        self,
        jobs: list[list[list[Case]]],
        cases: Sequence[Case],
        deadline: Deadline,
        executions: int,
        seconds: float | None,
    ) -> list[Trial]:
        def run(job: list[list[Case]]) -> list[Trial]:
            return list(self._in_one_server(job, deadline, executions, seconds))

        done = {t.case.id: t for own in in_parallel(run, jobs, deadline) for t in own or ()}
        found = (done.get(case.id) or Trial(case, ()) for case in cases)
        return [replace(t, case=case) for case, t in zip(cases, found, strict=True)]

    def _in_one_server(
        self, groups: list[list[Case]], deadline: Deadline, executions: int, seconds: float | None
    ) -> Iterator[Trial]:
        parts: list[str] = []
        places: list[tuple[Case, range, range]] = []
        for group in groups:
            shared = split_setup(group[0])[0] if len(group) > 1 else group[0].setup
            parts += [_AFRESH] * bool(parts)
            setup = range(len(parts), len(parts) + len(shared))
            parts += shared
            for case in group:
                session = ["reset all;", *split_setup(case)[1]] * (len(group) > 1)
                parts.append("\n".join(["\\unset LAST_ERROR_MESSAGE", *session]))
                own = range(len(parts), len(parts) + (1 if case.once else executions))
                parts += [_UNLESS_IT_FAILED.format(case.sql)] * len(own)
                places.append((case, setup, own))
        batch = Batch(groups[0][0].origin, tuple(map(Part, parts)), groups[0][0].settings)
        detail = {n for *_, own in places for n in own}
        old, new = self.count(batch, deadline, detail, seconds)
        failed, missing = old.failed & new.failed, Counts(trouble="error")
        for case, setup, own in places:
            if own[-1] not in old.parts.keys() | new.parts.keys() and deadline.remaining() <= 0:
                return
            both = ((old.parts.get(n, missing), new.parts.get(n, missing)) for n in own)
            pairs = [Pair(*map(self._without_chance, each)) for each in both]
            crashed = next(
                (n for n, p in enumerate(pairs) if "crash" in (p.old.trouble, p.new.trouble)),
                len(pairs),
            )
            useless = frozenset(n - setup.start for n in setup if n in failed)
            work = sum(self.yardstick.effort(new.parts.get(n, missing)) for n in setup)
            yield Trial(case, tuple(pairs[: crashed + 1]), useless, work)
