"""Makes the results of one point, with the footnotes that their figures call for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pgweigh import stats
from pgweigh.analysis import cells
from pgweigh.analysis.builds import can_relink, same_code
from pgweigh.analysis.notes import NoteIndex, loud_texts, texts
from pgweigh.analysis.points import PointRecords, counted_rounds, enough_rounds
from pgweigh.analysis.values import Observation, Result, Verdict
from pgweigh.model import BuildInfo, Manifest, Metric, Note

_STRONG_SKEW = 1.5
_ROUND_TRIP = 0.001


@dataclass(frozen=True)
class Context:
    """What all points of a run share."""

    manifest: Manifest
    builds: Sequence[BuildInfo]
    comparisons: int
    notes: NoteIndex


class PointResults:
    def __init__(self, manifest: Manifest, records: PointRecords) -> None:
        self.records = records
        self.notes = NoteIndex(records.notes())
        self.readings = cells.readings_by_cell(records.rounds)
        self.counted = {id(round_) for round_ in counted_rounds(manifest, records.rounds)}

    def results(self, context: Context) -> Iterator[Result]:
        for step, name in self._cells(context.manifest):
            metric = cells.metric_of(context.manifest, name)
            for build in context.builds[1:] or context.builds:
                yield self._result(context, step, metric, build)

    def _cells(self, manifest: Manifest) -> Iterator[tuple[str, str]]:
        """A step that has no value at all still gets a row, under the point's first metric."""
        outline = self.records.outline
        measured = dict.fromkeys(step for step, _ in self.readings)
        steps = dict.fromkeys([*(outline.steps if outline else ()), *measured])
        seen = dict.fromkeys(name for _, name in self.readings)
        planned = [metric.name for metric in manifest.metrics]
        names = [name for name in dict.fromkeys([*planned, *seen]) if name in seen]
        for place, name in enumerate(names or planned[:1] or ["time"]):
            for step in steps:
                if (step, name) in self.readings or (place == 0 and step not in measured):
                    yield step, name

    def _result(self, context: Context, step: str, metric: Metric, build: BuildInfo) -> Result:
        manifest, point = context.manifest, self.records.point
        names = (context.builds[0].name, build.name)
        readings = self.readings.get((step, metric.name), [])
        counted = [reading for reading in readings if id(reading.round) in self.counted]
        pairs, relinked = _deciding(counted, names, metric, enough_rounds(manifest))
        notes = context.notes.matching(step, metric.name, names)
        notes += self.notes.matching(step, metric.name, names)
        used = {id(reading.round) for reading in pairs}
        result = Result(
            point.workload,
            step,
            dict(point.params),
            metric.name,
            metric.unit,
            *names,
            cells.threshold_of(manifest, metric),
            metric.kind,
            metric.better,
            rounds=len(pairs),
            voided=any(note.level == "voids" for note in notes),
            over_layouts=relinked and can_relink(context.builds[0], build),
            method=metric.method,
            host=self.records.host,
            observations=tuple(_observation(r, names, id(r.round) in used) for r in readings),
        )
        if pairs and names[0] != names[1]:
            judgement = cells.judge_pair(manifest, metric, pairs, names, context.comparisons)
            result = _judged(_with_levels(result, pairs, pairs, judgement.comparison), judgement)
            if not result.voided:
                notes += map(Note, self._remarks(result, judgement, context.builds[0], build))
        else:
            sides = [cells.paired(counted, name, name) for name in names]
            result = _with_levels(result, sides[0], sides[1], None)
            if not pairs and not notes:
                notes.append(Note(self._why_no_value()))
        if _is_mostly_round_trip(result):
            notes.append(Note("Under 1 ms per execution: much of it is the client's round trip."))
        return replace(result, notes=texts(notes), warnings=loud_texts(notes))

    def _why_no_value(self) -> str:
        ending = self.records.ending
        if ending and ending.failure:
            return f"No value: {ending.failure.message}"
        if ending and ending.reason == "time limit":
            return "No value: the time limit came first."
        return "No value: no round measured this on every side."

    def _remarks(
        self, result: Result, judgement: cells.Judgement, baseline: BuildInfo, build: BuildInfo
    ) -> Iterator[str]:
        change = judgement.comparison.change
        reason = self.records.ending.reason if self.records.ending else None
        if change.rounds == 1:
            yield "One round gives no interval and no verdict."
        elif judgement.finding == "unclear":
            if judgement.settled:
                yield f"The change is too near the {result.threshold * 100:g}% threshold to call."
            elif reason == "time limit":
                yield "Still unclear at the time limit; a longer --max-time may settle it."
            elif reason == "round limit":
                yield "Still unclear at the round limit; more --rounds may settle it."
            elif abs(change.mean) > max(change.half_width, math.log1p(result.threshold)):
                yield "A verdict needs more evidence than a 95% interval; more rounds may give it."
        matters = change.half_width > math.log1p(result.threshold) / 4
        if abs(change.skew) > _STRONG_SKEW and matters:
            yield "The rounds are strongly skewed: a few lie far out, so the interval is rough."
        small = judgement.changed and result.kind == "time"
        small = small and cells.within_layout_effect(judgement.comparison)
        if small and not result.over_layouts and not same_code(baseline, build):
            if not can_relink(baseline, build):
                why = "prebuilt binaries cannot be relinked to rule that out"
            elif any(observation.purpose == "layout" for observation in result.observations):
                why = "too few rounds with fresh link orders were run to rule that out"
            else:
                why = "it was not measured over link orders (--layouts on)"
            yield f"Code layout alone can cause a change below {cells.LAYOUT_EFFECT:.0%}; {why}."


def _deciding(
    readings: Sequence[cells.Reading], names: tuple[str, str], metric: Metric, enough: int
) -> tuple[list[cells.Reading], bool]:
    """The rounds that give the verdict, and whether they are layout rounds."""
    pairs = cells.paired(readings, *names)
    layouts = [pair for pair in pairs if pair.round.spec.purpose == "layout"]
    others = [pair for pair in pairs if pair.round.spec.purpose != "layout"]
    if layouts and (len(layouts) >= enough or not others):
        return layouts, True
    if len(layouts) > 2 and metric.kind == "time":
        # Time ran out early. For a small change, an honest `unclear` beats one link order's word.
        timed = stats.compare(*(cells.values_of(others, name) for name in names))
        if cells.within_layout_effect(timed) and abs(timed.change.mean) > timed.change.half_width:
            return layouts, True
    return others, False


def _observation(reading: cells.Reading, names: tuple[str, str], counted: bool) -> Observation:
    round_, before, after = reading.round, *map(reading.samples.get, names)
    return Observation(
        round_.spec.index,
        round_.spec.purpose,
        round_.started,
        before.value if before else None,
        after.value if after else None,
        counted,
        round_.disturbance or round_.tolerated,
    )


def _with_levels(
    result: Result,
    before: Sequence[cells.Reading],
    after: Sequence[cells.Reading],
    comparison: stats.Comparison | None,
) -> Result:
    if not before and not after:
        return result
    sides = ((before, result.baseline), (after, result.build))
    old, new = (
        (comparison.baseline, comparison.build)
        if comparison
        else (stats.level(cells.values_of(side, name)) if side else None for side, name in sides)
    )
    sample = after[-1].samples[result.build] if after else before[-1].samples[result.baseline]
    constant = all(level and level.interval and level.spread == 0 for level in (old, new))
    return replace(
        result,
        clock=sample.clock,
        schedule=sample.schedule,
        baseline_value=old.value if old else None,
        baseline_interval=old.interval if old else None,
        value=new.value if new else None,
        value_interval=new.interval if new else None,
        exact=constant and result.kind == "count",
    )


def _judged(result: Result, judgement: cells.Judgement) -> Result:
    verdict: Verdict = "unclear"
    changed = judgement.changed and not result.voided
    if changed and result.better != "none":
        verdict = "better" if judgement.finding == result.better else "worse"
    elif judgement.finding == "same" and not result.voided:
        verdict = "same"
    comparison = judgement.comparison
    return replace(
        result,
        ratio=comparison.ratio,
        interval=comparison.interval,
        verdict=verdict,
        changed=changed,
    )


def _is_mostly_round_trip(result: Result) -> bool:
    values = [value for value in (result.baseline_value, result.value) if value is not None]
    elapsed = (result.metric, result.clock, result.unit) == ("time", "elapsed", "s")
    return elapsed and any(value < _ROUND_TRIP for value in values)
