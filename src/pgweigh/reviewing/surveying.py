"""All of a review that comes before timing: count, count again, search, and choose the suspects."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pgweigh.analysis.review import STATISTICS
from pgweigh.cases.batch import Batch
from pgweigh.cases.suite import load_suite
from pgweigh.counting.edits import Edits
from pgweigh.counting.store import open_folder
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.model import CORPUS, Case, Depth, Note, Problem, Survey, Suspect
from pgweigh.reviewing import choosing
from pgweigh.reviewing.bench import Bench
from pgweigh.reviewing.benches import benches
from pgweigh.reviewing.moves import keep_moves
from pgweigh.reviewing.no_code import no_code_note
from pgweigh.reviewing.planning import Planned, corpus_again, plan_corpus
from pgweigh.reviewing.polishing import Polisher
from pgweigh.reviewing.recounting import recount
from pgweigh.reviewing.scope import Scope
from pgweigh.reviewing.searching import search
from pgweigh.reviewing.seeds import seeds
from pgweigh.reviewing.sources import batches_for
from pgweigh.reviewing.sweep import Lead, Sweep, sweep
from pgweigh.search.family import Mutator

_PHASES = {
    "sweep": (0.6, math.inf),
    "corpus": (0.3, math.inf),
    "again": (0.2, 8),
    "seeds": (0.3, 30),
    "search": (0.6, 90),
    "polish": (0.6, 30),
}
"""Each one's share of the time that is left, and its seconds without --max-time."""
_FIRST_LOOK = {
    "sweep": (0.7, 15),
    "whole sweep": (0.7, math.inf),
    "corpus": (0.5, 12),
    "again": (0.4, 6),
    "seeds": (0.4, 5),
    "search": (0.01, 0),
    "polish": (0.5, 8),
}
"""Each one's share of the time that is left, and the most seconds that it gets."""
_GENERATIONS = 10
_MOST_SUSPECTS = {True: 5, False: 40}
"""By whether the builds differ by a patch."""
_SUSPECTS_OF_A_FIRST_LOOK = 3


@dataclass
class Surveyed:
    survey: Survey = field(default_factory=Survey)
    suspects: list[Suspect] = field(default_factory=list)
    problems: list[tuple[Problem, Case]] = field(default_factory=list)


def survey(
    run: RunContext, scope: Scope, deadline: Deadline, note: Callable[[Note], None], directory: Path
) -> Surveyed:
    suite = [] if scope.depth == "recheck" else load_suite(run.study.options.topics)
    earlier, statistics = scope.earlier or (), directory / STATISTICS
    titles = None if scope.earlier is None else tuple(each.case.title for each in earlier)
    steps = sum(batch.size for batch in suite)
    found = Surveyed(Survey(steps, narrowed=True, earlier=titles, depth=scope.depth))
    counted: dict[str, Batch] = {}
    for number, bench in enumerate(benches(run, note), 1):
        own = Deadline(deadline.remaining() / (len(run.builds) - number), deadline)
        phase = functools.partial(_phase, deadline=own, depth=scope.depth)
        found.suspects += _again(bench, [e for e in earlier if e.case.origin != CORPUS], own)
        if scope.depth == "recheck":
            _add(found, corpus_again(run, bench, earlier, statistics, own, note))
            continue
        batches = sorted(batches_for(run, number, suite), key=lambda b: -_affinity(b, bench))
        with open_folder() as folder:
            store = folder, run.snapshots.checksums
            # A move that is not counted now is lost to the history.
            name = "whole sweep" if scope.keeps_moves and scope.depth != "whole" else "sweep"
            swept = sweep(bench, batches, store, phase(name), run.progress)
        counted |= {batch.key: batch for batch in swept.counted}
        if not (swept.counted or swept.left_out or (bench.change and bench.change.functions)):
            note(no_code_note([bench.new.name]))
        planned = plan_corpus(run, bench, earlier, statistics, phase("corpus"), note)
        swept.blocks |= planned.blocks
        standing = _examine(run, bench, swept, own, found)
        _add(found, planned)
        if scope.keeps_moves:
            keep_moves(directory, swept.moved, standing)
    sizes = [(batch.size, batch.is_derived) for batch in counted.values()]
    derived = sum(size for size, is_derived in sizes if is_derived)
    found.survey = replace(found.survey, counted=sum(size for size, _ in sizes), derived=derived)
    found.suspects = list(_with_unique_titles(found.suspects))
    return found


def _again(bench: Bench, earlier: Sequence[Suspect], deadline: Deadline) -> Iterator[Suspect]:
    """All but those that counts show to be fixed. If counts cannot tell, timing must."""
    for old in earlier:
        again = Polisher(bench, Mutator(), deadline, Deadline()).verified(old.case)
        if not again or again.counts or again.plans or not (old.counts or old.plans):
            again = again or Suspect(old.case.id, old.case, bench.new.name, repeat=old.repeat)
            yield replace(again, earlier=old.case.title)


def _add(found: Surveyed, planned: Planned) -> None:
    found.suspects += planned.suspects
    found.problems += planned.problems
    so_far = found.survey
    if planned.left_out:
        so_far.left_out[CORPUS] = so_far.left_out.get(CORPUS, 0) + planned.left_out
    unexamined = (*so_far.unexamined, *planned.unexamined)
    found.survey = replace(so_far, plans=so_far.plans + planned.changes, unexamined=unexamined)


def _phase(name: str, deadline: Deadline, depth: Depth, *, is_patch: bool = True) -> Deadline:
    left = deadline.remaining()
    if depth == "first look":
        share, seconds = _FIRST_LOOK[name]
        return Deadline(min(share * left, seconds), deadline)
    share, seconds = _PHASES[name]
    return Deadline(share * left if left < math.inf or not is_patch else seconds, deadline)


def _affinity(batch: Batch, bench: Bench) -> float:
    """What to count first, should the time run out. Of the rest, long ones must not come last."""
    paths = (
        " ".join(path for path, _ in bench.change.edits.functions.values()) if bench.change else ""
    )
    is_named = batch.origin.rpartition("/")[2].partition("-")[0][:6] in paths
    return (
        8 * batch.is_users
        + 4 * batch.answers_may_change
        + 2 * is_named
        + (not batch.is_derived)
        + batch.size / 1e4
    )


def _examine(
    run: RunContext, bench: Bench, swept: Sweep, deadline: Deadline, found: Surveyed
) -> list[Lead]:
    """Returns the leads that differed in a second count too."""
    change, options, name = bench.change, run.study.options, bench.new.name
    is_patch = change is not None
    edits = change.edits if change else Edits()
    lines = [*edits.lines.values(), *edits.removed, *edits.functions]
    mutator = Mutator.for_lines(
        lines, bench.new.counting.build.setting_names(), {*bench.old.settings, *bench.new.settings}
    )
    depth = found.survey.depth
    is_whole = depth == "whole"
    most = _MOST_SUSPECTS[is_patch] if is_whole else _SUSPECTS_OF_A_FIRST_LOOK
    phase = functools.partial(_phase, deadline=deadline, depth=depth, is_patch=is_patch)
    generations = math.inf if options.max_time else _GENERATIONS
    run.progress.status(f"counting again what differs on {name}")
    second = recount(bench, swept, phase("again"), deadline)
    run.progress.status("choosing the cases to search from")
    searched = search(
        bench,
        mutator,
        seeds(bench, mutator, swept, second.standing, most, phase("seeds"), is_whole=is_whole),
        seed=options.seed,
        generations=generations if is_patch and is_whole else 0,
        deadline=phase("search"),
        progress=run.progress,
    )
    pool = searched.pool
    run.progress.status("reducing the suspects")
    polisher = Polisher(bench, mutator, phase("polish"), deadline)
    suspects, others = choosing.differing(pool, second.standing, polisher, most)
    found.suspects += [*suspects, *choosing.busy(pool, suspects, polisher)]
    found.problems += second.problems
    so_far = found.survey
    for batch in swept.left_out:
        so_far.left_out[batch.origin] = so_far.left_out.get(batch.origin, 0) + batch.size
    found.survey = replace(
        so_far,
        narrowed=so_far.narrowed and is_patch and not bench.yardstick.by_cpu,
        mutants=so_far.mutants + searched.mutants,
        limits=tuple(sorted({*so_far.limits, *searched.limits_crossed})),
        unexamined=(*so_far.unexamined, *second.unexamined, *others),
    )
    if change and bench.new.module:
        blocks = swept.blocks.union(*(tried.pair.new.blocks or () for tried in pool))
        found.survey.reached[name] = change.functions_in(blocks)
        found.survey.lines[name] = {
            f"{path}:{line}": not own.isdisjoint(blocks)
            for (path, line), own in sorted(change.lines.items())
        }
    return second.standing


def _with_unique_titles(suspects: Sequence[Suspect]) -> Iterator[Suspect]:
    """A title names a case's point, its rows and its reproducer."""
    owners: dict[tuple[str, str], list[str]] = {}
    distinct: dict[tuple[str, str], Suspect] = {}
    for suspect in suspects:
        distinct.setdefault((suspect.name, suspect.build), suspect)
    for suspect in distinct.values():
        case = suspect.case
        own = owners.setdefault((case.origin, case.title), [])
        own += [suspect.name] * (suspect.name not in own)
        number = own.index(suspect.name) + 1
        title = case.title + f" #{number}" * (number > 1)
        yield replace(suspect, name=f"{case.origin}: {title}", case=replace(case, title=title))
