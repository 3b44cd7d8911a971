"""Plans the corpus on two builds, executes the plans that changed, and picks the ones to time."""

from __future__ import annotations

import math
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pgweigh.cases.batch import Batch, Part
from pgweigh.cases.suite import SETTINGS
from pgweigh.corpus import queries
from pgweigh.corpus.plans import Plan, alike, ways
from pgweigh.corpus.queries import Query
from pgweigh.counting.counts import BatchCounts, Block
from pgweigh.counting.store import open_folder
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.errors import OutOfTime
from pgweigh.model import CORPUS, Case, Note, PlanChanges, Problem, Suspect
from pgweigh.reviewing import problems
from pgweigh.reviewing.bench import Bench, in_parallel
from pgweigh.reviewing.grounds import (
    CannotLoad,
    Ground,
    OwnGround,
    UsersGround,
    batch_of,
    printed,
    text_of,
)
from pgweigh.reviewing.polishing import Polisher
from pgweigh.reviewing.sources import is_extension_review
from pgweigh.reviewing.sweep import Lead
from pgweigh.search.contrast import Pair
from pgweigh.search.family import Mutator
from pgweigh.search.ordering import varied

_PHASES = {"estimates": (0.2, 10), "execute": (0.5, 30)}
"""Each one's share of the time that is left, and without --max-time, how many times a single
query's limit it gets."""
_LEAST = {"instructions": (0.1, 200_000), "cpu": (0.5, 1_000_000)}
"""The share and the amount by which a plan must differ to count as slower or faster."""
_MOST_WAYS = {1: 3, -1: 1}
"""That are timed, of those that cost and of those that gain."""
_GROSS = math.log(9)
_DEAREST = 0.1
"""This share of the queries comes last, since each would take the time of many."""
_MOST_PROBLEMS = 3
_CHOOSES_AMONG_TIES = re.compile(
    r"\b(limit|distinct on|row_number|ntile|lag|lead|\w+_value|preceding)\b"
)


@dataclass
class Planned:
    changes: PlanChanges = field(default_factory=PlanChanges)
    suspects: list[Suspect] = field(default_factory=list)
    problems: list[tuple[Problem, Case]] = field(default_factory=list)
    unexamined: list[str] = field(default_factory=list)
    blocks: set[Block] = field(default_factory=set)
    left_out: int = 0


@dataclass(eq=False)
class _Entry:
    number: int
    query: Query
    old: Plan
    new: Plan
    pair: Pair
    """Of its execution if there was one, and otherwise of its planning."""
    change: float | None = None
    """The logarithm of the ratio of the work of executing it, or 0 if that is slight."""

    @property
    def name(self) -> str:
        return f"{CORPUS}: {self.query.title} (query {self.number})"


def plan_corpus(
    run: RunContext,
    bench: Bench,
    earlier: Sequence[Suspect],
    statistics: Path,
    deadline: Deadline,
    note: Callable[[Note], None],
) -> Planned:
    """Of the `earlier` suspects, it tries the corpus's again. `statistics` is for UsersGround."""
    options, own = run.study.options, [each for each in earlier if each.case.origin == CORPUS]
    build = next(each for each in run.builds if each.name == bench.new.name)
    only_functions = is_extension_review(run, build) and not bench.new.preloads
    found = Planned(suspects=[*_again(bench, [e for e in own if not e.case.needs_data])])
    if not (
        options.setup or ("planner" in options.topics if options.topics else not only_functions)
    ):
        return found
    untried = [each for each in own if each.case.needs_data]
    found.left_out = queries.SIZE
    run.progress.status(f"planning the corpus on {build.name}")
    try:
        with open_folder() as cache:
            ground = (
                UsersGround(run, bench, deadline, statistics)
                if options.setup
                else OwnGround(run, bench, deadline, cache)
            )
            found.suspects += _again(ground.for_cases, untried)
            untried = []
            _examine(ground, found)
    except OutOfTime:
        # Timing alone must tell whether these remain.
        found.suspects += (
            Suspect(e.case.id, e.case, build.name, repeat=e.repeat, earlier=e.case.title)
            for e in untried
        )
    except CannotLoad as error:
        found.left_out = 0
        note(Note(f"The corpus was not planned: {error.message}. {error.detail}", level="warning"))
    if options.setup and not (found.changes.planned or found.left_out):
        note(Note("No query could be planned, since --setup fills no table.", level="warning"))
    return found


def corpus_again(
    run: RunContext,
    bench: Bench,
    earlier: Sequence[Suspect],
    statistics: Path,
    deadline: Deadline,
    note: Callable[[Note], None],
) -> Planned:
    """Only what `plan_corpus` does with the earlier suspects, unless they need the user's data."""
    if any(each.case.needs_data for each in earlier):
        return plan_corpus(run, bench, earlier, statistics, deadline, note)
    return Planned(suspects=[*_again(bench, [e for e in earlier if e.case.origin == CORPUS])])


def _verified(bench: Bench, case: Case, deadline: Deadline) -> Suspect | None:
    """None unless fresh servers show a difference."""
    suspect = Polisher(bench, Mutator(), deadline, deadline).verified(case)
    return suspect if suspect and (suspect.counts or suspect.plans) else None


def _again(bench: Bench, earlier: Sequence[Suspect]) -> Iterator[Suspect]:
    for old in earlier:
        if again := _verified(bench, old.case, Deadline()):
            # Under its old cause, it is one finding with the plans that change in its way now.
            yield replace(again, earlier=old.case.title, cause=old.cause)


def _examine(ground: Ground, found: Planned) -> None:
    say, to_the_letter = ground.run.progress.status, len(ground.for_cases.majors) == 1
    planned, entries = _plan(ground, found)
    sound = [each for each in entries if not each.pair.new.trouble]
    changed = [e for e in sound if not e.old.is_like(e.new, to_the_letter=to_the_letter)]
    moved = [each for each in sound if each.old.rows != each.new.rows]
    found.changes = PlanChanges(
        planned, len(changed), moved=len(moved), on_users_data=isinstance(ground, UsersGround)
    )
    if moved:
        say(f"checking {len(moved)} row estimates")
        errors = list(_errors_of_estimates(ground, moved))
        closer, further = (sum(sign * (old - new) > 0 for old, new in errors) for sign in (1, -1))
        found.changes = replace(found.changes, checked=len(errors), closer=closer, further=further)
    if changed:
        say(f"executing {len(changed)} plans that changed")
        _execute(ground, changed)
        ratios = [each.change for each in changed if each.change is not None]
        slower, faster = (sum(sign * ratio > 0 for ratio in ratios) for sign in (1, -1))
        found.changes = replace(found.changes, executed=len(ratios), slower=slower, faster=faster)
    _choose(ground, changed, found)
    found.problems += _problems(ground, entries)


def _plan(ground: Ground, found: Planned) -> tuple[int, list[_Entry]]:
    """How many queries both builds planned, and those for which they said different things."""
    planned, done, entries, is_whole = 0, 0, [], True
    for share, both in enumerate(in_parallel(ground.plans, range(ground.shares), ground.deadline)):
        old, new = both or (BatchCounts(), BatchCounts())
        numbers = sorted(n for n in old.parts.keys() & new.parts.keys() if n % 2)
        is_whole &= bool(both) and (old is new or len(numbers) == len(ground.share(share)))
        found.blocks |= new.blocks
        for number in numbers:
            done += 1
            before, after = pair = Pair(old.parts[number], new.parts[number])
            planned += not (before.trouble or after.trouble)
            if not before.trouble and (after.trouble or before.output != after.output):
                query = ground.share(share)[number // 2]
                plans = Plan(text_of(before)), Plan(text_of(after))
                entries.append(_Entry(done, query, *plans, pair))
    is_late = not is_whole and ground.deadline.remaining() <= 0
    found.left_out = queries.SIZE - done if is_late else 0
    return planned, entries


def _phase(name: str, ground: Ground) -> Deadline:
    share, limits = _PHASES[name]
    left = ground.deadline.remaining()
    return Deadline(share * left if left < math.inf else limits * ground.patience, ground.deadline)


def _in_turn(ground: Ground, entries: Sequence[_Entry]) -> list[Sequence[_Entry]]:
    """For one server each. Should the time run out, every way of changing has had its chance."""
    by_cost = sorted(entries, key=lambda each: each.old.cost)
    cut = math.ceil(len(by_cost) * (1 - _DEAREST))
    shuffled = random.Random(ground.run.study.options.seed).sample(by_cost[:cut], cut)
    ordered = [*varied(shuffled, lambda each: ways(each.old, each.new)[0]), *by_cost[cut:]]
    return [ordered[n : n + ground.at_a_time] for n in range(0, len(ordered), ground.at_a_time)]


def _errors_of_estimates(ground: Ground, moved: Sequence[_Entry]) -> Iterator[tuple[float, float]]:
    """By what factor each build is wrong."""
    baseline, deadline = ground.loaded.old, _phase("estimates", ground)

    def count(own: Sequence[_Entry]) -> list[tuple[_Entry, int]]:
        plain = [replace(each.query, settings=()) for each in own]
        batch = batch_of(plain, "select count(*) from ({}) q;")
        parts = printed(baseline, batch, deadline, ground.patience).parts.items()
        return [(own[n // 2], int(c.output)) for n, c in parts if n % 2 and not c.trouble]

    for counted in in_parallel(count, _in_turn(ground, moved), deadline):
        for entry, rows in counted or ():
            old, new = (sorted((max(1, rows), max(1, p.rows))) for p in (entry.old, entry.new))
            yield old[1] / old[0], new[1] / new[0]


def _execute(ground: Ground, changed: Sequence[_Entry]) -> None:
    bench, deadline = ground.loaded, _phase("execute", ground)

    def execute(own: Sequence[_Entry]) -> None:
        batch = batch_of([each.query for each in own], first=ground.warm_up)
        old, new = bench.count(batch, deadline, seconds=ground.patience)
        for number in (n for n in old.parts.keys() & new.parts.keys() if n % 2):
            entry = own[number // 2]
            entry.pair = Pair(old.parts[number], new.parts[number])
            entry.change = _change(entry.pair, by_cpu=bench.yardstick.by_cpu)

    list(in_parallel(execute, _in_turn(ground, changed), deadline))


def _change(pair: Pair, *, by_cpu: bool) -> float | None:
    """None if there is no telling."""
    # A parallel plan's instructions include those of waiting for its workers.
    metric = "cpu" if by_cpu or pair.old.workers or pair.new.workers else "instructions"
    less, more = sorted(pair, key=lambda counts: getattr(counts, metric))
    if less.trouble or more.trouble not in ("", "endless"):
        return None
    (share, amount), small, large = _LEAST[metric], getattr(less, metric), getattr(more, metric)
    if large - small < max(amount, share * small):
        return None if more.trouble else 0.0
    return math.log(large / max(small, 1)) * (1 if more is pair.new else -1)


def _problems(ground: Ground, entries: Sequence[_Entry]) -> Iterator[tuple[Problem, Case]]:
    def is_doubtful(entry: _Entry) -> bool:
        old, new = entry.pair
        if old.trouble or new.trouble:
            # A plan that runs away is a slower one, but planning must end.
            return not old.trouble and (new.trouble != "endless" or not entry.new.text)
        is_free = entry.change is None or _CHOOSES_AMONG_TIES.search(entry.query.sql)
        return not is_free and old.answer[1] != new.answer[1]

    doubtful = sorted(filter(is_doubtful, entries), key=lambda each: each.query.size)
    for entry in list(varied(doubtful, lambda each: each.pair.new.trouble))[:_MOST_PROBLEMS]:
        query = entry.query
        parts = Part("\n".join(query.settings)), Part(query.sql, query.title)
        lead = Lead(batch := Batch(CORPUS, parts, SETTINGS), 1, entry.pair)
        if problems.may_be_a_problem(lead, ground.for_cases):
            again = ground.loaded.count(batch, ground.deadline, {1}, 5 * ground.patience)
            if problem := problems.confirmed(lead, again, ground.loaded):
                yield problem, ground.case(query)


def _choose(ground: Ground, changed: Sequence[_Entry], found: Planned) -> None:
    groups = []
    for sign, most in _MOST_WAYS.items():
        own = (each for each in changed if sign * (each.change or 0) > 0)
        every = list(alike({each: (ways(each.old, each.new), _weight(each)) for each in own}))
        # Beside the main change, one query that went the other way at a near tie is no news.
        telling = every[:1] + [e for e in every[1:] if sum(map(_weight, e[1])) >= _GROSS]
        groups += telling[:most]
        rest = (group for way, group in every if (way, group) not in groups)
        found.unexamined += (each.name for group in rest for each in group)
    chosen = in_parallel(lambda group: _suspect(ground, *group), groups, ground.deadline)
    for (_, group), suspect in zip(groups, chosen, strict=True):
        if suspect:
            found.suspects.append(suspect)
        else:
            found.unexamined += (each.name for each in group)


def _weight(entry: _Entry) -> float:
    return min(_GROSS, abs(entry.change or 0))


def _suspect(ground: Ground, way: str, group: Sequence[_Entry]) -> Suspect | None:
    """The smallest query that shows the change clearly."""
    ended = [each for each in group if not each.pair.ran_away] or group
    least = max(map(_weight, ended)) / 2
    clear = [each for each in ended if _weight(each) >= least]
    for entry in sorted(clear, key=lambda each: each.query.size)[:2]:
        case = ground.case(entry.query)
        # Counting it to its end could take hours, and timing knows when to give up.
        unverified = Suspect(case.id, case, ground.for_cases.new.name)
        if suspect := (
            unverified
            if entry.pair.ran_away
            else _verified(ground.for_cases, case, ground.deadline)
        ):
            return replace(
                suspect,
                cause=way,
                plans=(entry.old.shape, entry.new.shape),
                explained=(entry.old.text, entry.new.text),
                alike=tuple(each.name for each in group if each is not entry),
            )
    return None
