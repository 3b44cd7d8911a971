"""What the measuring loop asks after each round. `rounds` are of one point and one purpose."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from pgweigh import stats
from pgweigh.analysis import cells
from pgweigh.analysis.builds import can_relink, same_code
from pgweigh.analysis.notes import NoteIndex
from pgweigh.analysis.points import counted_rounds
from pgweigh.model import BuildInfo, Manifest, Metric, Note, Round

_PERCENTILES = frozenset({"latency_p50", "latency_p95", "latency_p99"})


def count_comparisons(manifest: Manifest, rounds: Sequence[Round]) -> int:
    """How many verdicts these rounds of one point give."""
    return len(cells.readings_by_cell(rounds)) * max(1, len(manifest.builds) - 1)


def is_settled(
    manifest: Manifest, rounds: Sequence[Round], comparisons: int, notes: Sequence[Note] = ()
) -> bool:
    """Whether the point needs no more rounds.

    `comparisons` is the number of verdicts in the whole run; `notes` are the outline's.
    """
    quiet = [round_ for round_ in rounds if round_.disturbance is None]
    dear = len(quiet) >= 2 and quiet[0].spec.purpose == "instructions"
    if not dear and not stats.time_to_look(len(quiet), len(manifest.builds)):
        return False
    baseline = manifest.builds[0].name
    for metric, build, pairs in _open_cells(manifest, rounds, quiet, notes):
        early = len(pairs) < stats.MIN_ROUNDS
        if early and not dear:
            return False
        if build.name == baseline:
            level = stats.level(cells.values_of(pairs, baseline))
            done = _precise(level, cells.threshold_of(manifest, metric), early)
        else:
            judgement = cells.judge_pair(
                manifest, metric, pairs, (baseline, build.name), comparisons
            )
            done = _nearly_constant(judgement) if early else judgement.settled
        if not done:
            return False
    return True


def wants_layouts(
    manifest: Manifest, rounds: Sequence[Round], comparisons: int, notes: Sequence[Note] = ()
) -> bool:
    """Whether link order could be behind a verdict that these rounds give, or are heading for."""
    baseline = manifest.builds[0]
    for metric, build, pairs in _open_cells(
        manifest, rounds, counted_rounds(manifest, rounds), notes
    ):
        if metric.kind == "time" and can_relink(baseline, build) and not same_code(baseline, build):
            names = (baseline.name, build.name)
            judgement = cells.judge_pair(manifest, metric, pairs, names, comparisons)
            # No verdict can come of an estimate within the threshold, or within its own noise.
            change = judgement.comparison.change
            beyond = abs(change.mean) > max(math.log1p(judgement.threshold), 2 * change.error)
            if beyond and cells.within_layout_effect(judgement.comparison):
                return True
    return False


def _open_cells(
    manifest: Manifest, rounds: Sequence[Round], counted: Sequence[Round], notes: Sequence[Note]
) -> Iterator[tuple[Metric, BuildInfo, list[cells.Reading]]]:
    """The comparisons that more rounds could help."""
    index = NoteIndex([*manifest.notes, *notes, *(note for r in rounds for note in r.notes)])
    baseline = manifest.builds[0].name
    for (step, name), readings in cells.readings_by_cell(counted).items():
        if name in _PERCENTILES:
            continue
        for build in manifest.builds[1:] or manifest.builds:
            pairs = cells.paired(readings, baseline, build.name)
            matching = index.matching(step, name, (baseline, build.name))
            if pairs and not any(note.level == "voids" for note in matching):
                yield cells.metric_of(manifest, name), build, pairs


def _nearly_constant(judgement: cells.Judgement) -> bool:
    size = abs(judgement.comparison.change.mean)
    if judgement.finding == "unclear":
        return judgement.comparison.change.error == 0
    return judgement.spread <= max(judgement.threshold / 2, size / 100)


def _precise(level: stats.Level, threshold: float, early: bool) -> bool:
    if level.interval is None:
        return False
    if early:
        return level.spread <= threshold / 2
    return (level.interval[1] - level.interval[0]) / 2 <= threshold * abs(level.value)
