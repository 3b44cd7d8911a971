"""The data that the corpus is planned on: its own tables, or the user's."""

from __future__ import annotations

import contextlib
import functools
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pgweigh.builds.cache import digest, file_digest
from pgweigh.cases.batch import Batch, Part
from pgweigh.cases.suite import SETTINGS
from pgweigh.cluster import Psql, copy_datadir
from pgweigh.cluster.psql import encode, quote_argument
from pgweigh.corpus import description, queries, schemas, statistics
from pgweigh.corpus.queries import Query
from pgweigh.counting.counter import Counter
from pgweigh.counting.counts import BatchCounts, Counts
from pgweigh.counting.store import Store
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.errors import RunFailed
from pgweigh.model import CORPUS, Case, Point
from pgweigh.reviewing.bench import Bench
from pgweigh.together import together
from pgweigh.workloads import PointContext, Side
from pgweigh.workloads.sql.workload import SqlSpec

_MARK = "\x1epgweigh output "
_PLANNING_SECONDS = 5.0
_SEEDED_SINCE = 15
"""From this release, the counting module fixes which rows ANALYZE samples."""


class CannotLoad(RunFailed):
    """A build cannot make the corpus's own tables."""


def printed(
    counter: Counter, batch: Batch, deadline: Deadline, seconds: float | None = None
) -> BatchCounts:
    """With each part's output, for which a count in detail would be ten times as slow."""
    file = counter.workspace.new_path("printed")
    file.touch(0o600)
    parts = [Part(f"{part.sql}\n\\qecho {_MARK}{n}") for n, part in enumerate(batch.parts)]
    parts[0] = Part(f"\\o {quote_argument(str(file))}\n{parts[0].sql}")
    counts = counter.count(replace(batch, parts=tuple(parts)), deadline, seconds=seconds)
    pieces = re.split(rf"{_MARK}(\d+)\n".encode(), file.read_bytes())
    file.unlink()
    outputs = dict(zip(map(int, pieces[1::2]), pieces[::2], strict=False))
    counts.parts = {
        number: replace(own, output=outputs.get(number, b""))
        for number, own in counts.parts.items()
        if number in outputs or own.trouble
    }
    return counts


def text_of(counts: Counts) -> str:
    return counts.output.decode(errors="surrogateescape").rstrip("\n")


def batch_of(own: Sequence[Query], form: str = "{};", first: Sequence[str] = ()) -> Batch:
    """The query at position n is part 2n + 1. Before it come its settings."""
    parts, settings = [], tuple[str, ...]()
    for number, query in enumerate(own):
        lines = [*first] * (not number)
        if query.settings != settings:
            lines += ["reset all;", *(settings := query.settings)]
        parts += [Part("\n".join(lines)), Part(form.format(query.sql[:-1]), query.title)]
    return Batch(CORPUS, tuple(parts), SETTINGS)


class Ground(ABC):
    shares: int
    """The servers over which each build's planning is spread."""
    at_a_time: int
    """The queries that one server executes."""
    patience: float
    """The CPU seconds that one of them gets."""
    warm_up: Sequence[str] = ()

    def __init__(self, run: RunContext, bench: Bench, deadline: Deadline) -> None:
        self.run, self.deadline = run, deadline
        self.for_cases = bench
        """On which what `case` gives can be counted."""
        self._description = ""
        self._fixed = sorted({*bench.old.settings, *bench.new.settings})
        self._generating = threading.Lock()
        self._queries: list[Query] | None = None

    def share(self, number: int) -> Sequence[Query]:
        with self._generating:
            if self._queries is None:
                schema = description.read_schema(self._description)
                self._queries = queries.generate(schema, self.run.study.options.seed, self._fixed)
        start, end = (len(self._queries) * n // self.shares for n in (number, number + 1))
        return self._queries[start:end]

    def _plan(self, counter: Counter, share: int) -> BatchCounts:
        if not (own := self.share(share)):
            return BatchCounts()
        return printed(counter, batch_of(own, "explain {};"), self.deadline, _PLANNING_SECONDS)

    @property
    @abstractmethod
    def loaded(self) -> Bench:
        """Its servers start with the data."""

    @abstractmethod
    def plans(self, share: int) -> tuple[BatchCounts, BatchCounts]:
        """One object twice, if the builds cannot differ."""

    @abstractmethod
    def case(self, query: Query) -> Case: ...


class OwnGround(Ground):
    """All that can be is taken from the cache, which costs neither a server nor a query."""

    shares, at_a_time, patience = 6, 100, 0.4

    def __init__(self, run: RunContext, bench: Bench, deadline: Deadline, cache: Path) -> None:
        super().__init__(run, bench, deadline)
        self._stores = [Store(cache, c, run.snapshots.checksums) for c in (bench.old, bench.new)]
        parts = (*schemas.set_up(), "checkpoint;", description.QUERY, statistics.FINGERPRINT)
        self._set_up = Batch(CORPUS, tuple(map(Part, parts)), SETTINGS)
        facts = together([functools.partial(self._facts, s) for s in self._stores], deadline)
        self._description = facts[0][0]
        self._fingerprints = [fingerprint for _, fingerprint in facts]
        tables = description.read_schema(self._description).tables
        self.warm_up = [f"select count(t.*) from {table.name} t;" for table in tables]

    def _key(self, store: Store, *facts: object) -> Batch:
        """Stands for a batch in the cache. Only a build with counters is known by its functions."""
        counting = store.counter.counting
        build = None if counting.is_whole else counting.build.info.identity
        return Batch(CORPUS, (Part(digest(build, _code(), *facts)),), SETTINGS)

    def _facts(self, store: Store) -> tuple[str, str]:
        """The description, and the fingerprint of the statistics."""
        if path := next(iter(store.found(key := self._key(store))), None):
            counts = store.load(path)
        else:
            store.keep(key, counts := self._load(store.counter)[1])
        last = len(self._set_up.parts) - 1
        return text_of(counts.parts[last - 1]), text_of(counts.parts[last])

    def _load(self, counter: Counter) -> tuple[Path, BatchCounts]:
        def make(path: Path) -> tuple[Path, BatchCounts]:
            copy_datadir(counter.initial, path)
            counts = printed(_in_place(counter, path), self._set_up, self.deadline)
            if counts.failed:
                message = f"{counter.name} cannot make its tables"
                raise CannotLoad(message, counts.parts[min(counts.failed)].message)
            return path, counts

        return self.run.snapshots.derived(CORPUS, counter.name, make)

    def _on_data(self, counter: Counter) -> Counter:
        return replace(counter, initial=self._load(counter)[0])

    @functools.cached_property
    def loaded(self) -> Bench:
        calls = [functools.partial(self._on_data, store.counter) for store in self._stores]
        old, new = together(calls, self.deadline)
        return replace(self.for_cases, old=old, new=new)

    def plans(self, share: int) -> tuple[BatchCounts, BatchCounts]:
        facts = self._description, self.run.study.options.seed, self._fixed, queries.SIZE, share
        old, new = self._stores
        before, after = (self._key(self._stores[n], self._fingerprints[n], *facts) for n in (0, 1))
        if shared := old.found(before).keys() & (stored := new.found(after)).keys():
            return (counts := old.load(shared.pop())), counts
        path = next(filter(stored.get, stored), None)
        later = new.load(path) if path else self._plan_and_keep(new, after, share)
        if old.found(before).keys() & new.found(after).keys():
            return later, later
        path = next(iter(old.found(before)), None)
        return old.load(path) if path else self._plan_and_keep(old, before, share), later

    def _plan_and_keep(self, store: Store, key: Batch, share: int) -> BatchCounts:
        counts = self._plan(self._on_data(store.counter), share)
        # What a statement executed before a crash is not on record.
        is_sound = all(each.trouble in ("", "error") for each in counts.parts.values())
        if is_sound and len(counts.parts) == 2 * len(self.share(share)):
            store.keep(key, counts)
        return counts

    def case(self, query: Query) -> Case:
        setup = (*schemas.set_up(query.tables), *query.settings)
        return Case(CORPUS, query.title, setup, query.laid_out, SETTINGS)


@functools.cache
def _code() -> list[str]:
    """Of all that decides what is planned, and how."""
    files = sorted(path for path in Path(queries.__file__).parent.iterdir() if path.is_file())
    return list(map(file_digest, [*files, Path(__file__)]))


def _in_place(counter: Counter, datadir: Path) -> Counter:
    """Its servers use this very directory, one after another."""
    lock, known = threading.Lock(), set(datadir.glob("pgweigh.*"))

    @contextlib.contextmanager
    def itself(_: Path) -> Iterator[Path]:
        with lock:
            for left_over in set(datadir.glob("pgweigh.*")) - known:
                left_over.unlink()
            yield datadir

    return replace(counter, initial=datadir, copy_of=itself)


class UsersGround(Ground):
    """The data may be large, so it is copied only once. Nothing of it goes into the cache."""

    shares, at_a_time, patience = 1, queries.SIZE, 1.5

    def __init__(self, run: RunContext, bench: Bench, deadline: Deadline, script: Path) -> None:
        """`script` gives any build the baseline's statistics. It is written if it is missing."""
        super().__init__(run, bench, deadline)
        (nothing := run.workspace.client_directory(CORPUS) / "query.sql").write_text("select;")
        spec = SqlSpec(kind="sql", script=nothing, setup=run.study.options.setup, settings=SETTINGS)
        study = run.study.model_copy(update={"workloads": {CORPUS: spec}})
        context = replace(run, study=study).at(Point(CORPUS), deadline)
        sides = {side.name: side for side in context.sides}
        run.progress.status("running the set-up")
        together(
            [functools.partial(context.set_up, sides[c.name]) for c in (bench.old, bench.new)],
            deadline,
        )
        old, new = (
            replace(counter, initial=self._with_statistics(context, sides[counter.name], script))
            for counter in (bench.old, bench.new)
        )
        tables = description.read_schema(self._description).tables
        parts = "\n".join(_analyze([table.name for table in tables])), statistics.FINGERPRINT
        analyze = Batch(CORPUS, tuple(map(Part, parts)), SETTINGS)
        self._gathers_otherwise = _differs(analyze, replace(bench, old=old, new=new), deadline)
        old, new = (_in_place(counter, counter.initial) for counter in (old, new))
        self.for_cases = replace(bench, old=old, new=new)
        if self._gathers_otherwise:
            self.for_cases.count(analyze, deadline)

    def _with_statistics(self, context: PointContext, side: Side, script: Path) -> Path:
        def make(path: Path) -> None:
            with (
                context.deriving(context.set_up(side), path, side) as server,
                Psql(context.client, server) as psql,
            ):
                if not script.exists():
                    psql.command(statistics.GATHER)
                    lines = (row[0] for row in psql.ask(statistics.EXPORT))
                    script.parent.mkdir(exist_ok=True)
                    script.write_bytes(encode("\n".join([statistics.GATHER, *lines, ""])))
                psql.command(script.read_text("utf-8", "surrogateescape"))
                psql.command("reset all;")
                self._description = self._description or psql.ask_value(description.QUERY)

        return self.run.snapshots.get(CORPUS, (self.for_cases.new.name, side.name), make)

    @property
    def loaded(self) -> Bench:
        return self.for_cases

    def plans(self, share: int) -> tuple[BatchCounts, BatchCounts]:
        sides = self.loaded.old, self.loaded.new
        old, new = together([functools.partial(self._plan, s, share) for s in sides], self.deadline)
        return old, new

    def case(self, query: Query) -> Case:
        setup = (*_analyze(query.tables) * self._gathers_otherwise, *query.settings)
        return Case(CORPUS, query.title, setup, query.laid_out, SETTINGS, needs_data=True)


def _differs(analyze: Batch, bench: Bench, deadline: Deadline) -> bool:
    """Whether the builds gather other statistics from the same rows, unless they are releases."""
    if len(bench.majors) > 1 or (not bench.change and bench.old.settings == bench.new.settings):
        return False
    old, new = (counts.parts for counts in bench.count(analyze, deadline))
    if len(old) < len(analyze.parts) or len(new) < len(analyze.parts):
        return False
    is_seeded = bench.new.module and min(bench.majors) >= _SEEDED_SINCE
    return old[1].answer != new[1].answer and bool(is_seeded or new[0].changed)


def _analyze(tables: Collection[str]) -> list[str]:
    return [f"analyze {table};" for table in tables]
