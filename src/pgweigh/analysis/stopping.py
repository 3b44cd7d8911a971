"""What the measuring loop asks after each round.

`rounds` are all those of one point, of every purpose, and `notes` are its outline's.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pgweigh import stats
from pgweigh.analysis import cells
from pgweigh.analysis.builds import can_relink, same_code
from pgweigh.analysis.cells import Pairing
from pgweigh.analysis.judging import Judgements, PointCells, judge_point
from pgweigh.analysis.notes import NoteIndex
from pgweigh.analysis.points import counted_rounds
from pgweigh.model import Manifest, Note, Purpose, Round
from pgweigh.study.metrics import PERCENTILES

_COUNTING: tuple[Purpose, ...] = ("resources", "counts", "instructions")
_FAIR_TRIAL = 3


def rounds_by_row(manifest: Manifest, rounds: Sequence[Round], purpose: Purpose) -> dict[str, int]:
    """For each row that rounds of this purpose hold, the counted rounds behind its least cell."""
    own = [round_ for round_ in rounds if round_.spec.purpose == purpose]
    counts: dict[str, list[int]] = defaultdict(list)
    baseline = manifest.builds[0].name
    for (step, _), readings in cells.readings_by_cell(counted_rounds(manifest, own)).items():
        for build in manifest.builds[1:] or manifest.builds:
            # A build whose partner has no value still has its own.
            found = cells.paired(readings, baseline, build.name) or max(
                (cells.paired(readings, name, name) for name in (baseline, build.name)), key=len
            )
            counts[step] += [len(found)] if found else []
    return {step: min(counts[step], default=0) for step in _rows(own, purpose)}


def open_rows(
    manifest: Manifest, rounds: Sequence[Round], purpose: Purpose, notes: Sequence[Note] = ()
) -> set[str]:
    """Of the rows that rounds of this purpose hold, those that more of them could help."""
    counted = counted_rounds(manifest, rounds)
    readings = cells.readings_by_cell(counted)
    rows: dict[str, list[Pairing]] = defaultdict(list)
    for cell in _pairings(manifest, readings, _note_index(manifest, rounds, notes)):
        pairs = cells.of_purpose(cell.pairs, purpose)
        superseded = purpose == "timing" and cells.deciding(cell.pairs, cell.names)[1]
        if not superseded and (pairs or cells.of_purpose(readings[_key(cell)], purpose)):
            rows[cell.step].append(cell._replace(pairs=pairs))
    judged = _judged(manifest, [cell for row in rows.values() for cell in row], readings)
    only_suspended = _rows(rounds, purpose).keys() - _rows(counted, purpose).keys()
    return only_suspended | {
        step for step, row in rows.items() if _is_open(manifest, row, purpose, judged)
    }


def rows_for_layouts(
    manifest: Manifest, rounds: Sequence[Round], notes: Sequence[Note] = ()
) -> set[str]:
    """The rows whose verdict link order could be behind, be it a change or `same`."""
    baseline = manifest.builds[0]
    timed = [round_ for round_ in rounds if round_.spec.purpose in ("timing", "layout")]
    readings = cells.readings_by_cell(counted_rounds(manifest, timed))
    return {
        cell.step
        for cell in _pairings(manifest, readings, _note_index(manifest, rounds, notes))
        if cell.metric.kind == "time"
        and can_relink(baseline, cell.build)
        and not same_code(baseline, cell.build)
        and not cells.is_gross(cells.of_purpose(cell.pairs, "timing"), cell.names)
    }


def promising_rows(manifest: Manifest, rounds: Sequence[Round], purpose: Purpose) -> set[str]:
    """The rows that may yet show a change, and have not shown a gross one beyond doubt.

    To give up on the others raises no false alarm.
    """
    own = [round_ for round_ in rounds if round_.spec.purpose == purpose and not round_.suspended]

    def promises(cell: Pairing) -> bool:
        change = stats.compare(*cell.values).change
        limit = math.log1p(cells.threshold_of(manifest, cell.metric))
        scattered = change.rounds >= 2 * stats.MIN_ROUNDS and abs(change.mean) < change.half_width
        return change.rounds < _FAIR_TRIAL or (abs(change.mean) > limit and not scattered)

    pairings = _pairings(manifest, cells.readings_by_cell(own), NoteIndex(()))
    counted = cells.readings_by_cell(counted_rounds(manifest, own))
    sound = list(_pairings(manifest, counted, NoteIndex(())))
    judged = _judged(manifest, sound, counted)
    shown = {
        cell.key
        for cell in sound
        if len(cell.pairs) > stats.MIN_ROUNDS
        and cells.is_gross(cell.pairs, cell.names)
        and judged[cell.key].changed
    }
    return {cell.step for cell in pairings if promises(cell) and cell.key not in shown}


def _judged(
    manifest: Manifest, pairings: Sequence[Pairing], counted: cells.SamplesByCell
) -> Judgements:
    compared = [cell for cell in pairings if cell.pairs and len(manifest.builds) > 1]
    return judge_point(manifest, PointCells(compared, cells.count_comparisons(manifest, counted)))


def _key(cell: Pairing) -> tuple[str, str]:
    return cell.step, cell.metric.name


def _rows(rounds: Sequence[Round], purpose: Purpose) -> dict[str, None]:
    return {s.step: None for r in rounds if r.spec.purpose == purpose for s in r.samples}


def _note_index(manifest: Manifest, rounds: Sequence[Round], notes: Sequence[Note]) -> NoteIndex:
    every = (*manifest.notes, *notes, *(note for round_ in rounds for note in round_.notes))
    return NoteIndex(note for note in every if note.level == "voids")


def _pairings(
    manifest: Manifest, by_cell: cells.SamplesByCell, voids: NoteIndex
) -> Iterator[Pairing]:
    """The comparisons that more rounds could help."""
    for (step, name), readings in by_cell.items():
        if name in PERCENTILES:
            continue
        for build in manifest.builds[1:] or manifest.builds:
            names = (manifest.builds[0].name, build.name)
            pairs = cells.paired(readings, *names)
            if (
                pairs
                and not cells.has_bound(pairs, names)
                and not voids.matching(step, name, names)
            ):
                yield Pairing(step, cells.metric_of(manifest, name), build, names, pairs)


def _is_open(
    manifest: Manifest, row: Sequence[Pairing], purpose: Purpose, judged: Judgements
) -> bool:
    if manifest.fixed_rounds:
        return any(len(cell.pairs) < manifest.fixed_rounds for cell in row)
    varying = [cell for cell in row if not _settles_early(manifest, cell, purpose, judged)]
    if not varying:
        return False
    # One number for the row: cells that differ by a round would never be due together.
    if not stats.time_to_look(min(len(cell.pairs) for cell in varying), len(manifest.builds)):
        return True
    return not all(_settles(manifest, cell, judged) for cell in varying)


def _settles(manifest: Manifest, cell: Pairing, judged: Judgements) -> bool:
    if len(manifest.builds) > 1:
        return judged[cell.key].settled
    level = stats.level(cell.values[1])
    if len(cell.pairs) < stats.MIN_ROUNDS or level.interval is None:
        return False
    allowed = cells.threshold_of(manifest, cell.metric) * abs(level.value)
    return (level.interval[1] - level.interval[0]) / 2 <= allowed


def _settles_early(manifest: Manifest, cell: Pairing, purpose: Purpose, judged: Judgements) -> bool:
    """Counts that repeat exactly; and instructions, whose rounds are dear, if they nearly do."""
    if purpose not in _COUNTING or len(cell.pairs) < 2:
        return False
    if (spread := cell.spread) == 0 or purpose != "instructions":
        return spread == 0
    allowed = cells.threshold_of(manifest, cell.metric) / 2
    if len(manifest.builds) == 1:
        return spread <= allowed
    judgement = judged[cell.key]
    return judgement.finding != "unclear" and spread <= max(allowed, abs(judgement.mean) / 100)
