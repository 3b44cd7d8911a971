"""Makes the results of one point, with the footnotes that their figures call for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pgweigh import stats
from pgweigh.analysis import applications, cells
from pgweigh.analysis.builds import can_relink, same_code
from pgweigh.analysis.judging import Finding, Judgement, Judgements, PointCells
from pgweigh.analysis.notes import NoteIndex, hints, listed, loud_texts, texts
from pgweigh.analysis.points import PointRecords, counted_rounds
from pgweigh.analysis.values import Observation, Result, Verdict
from pgweigh.model import BuildInfo, Manifest, Note
from pgweigh.study.metrics import PERCENTILES

NO_TIME = Note(
    "No value: the time limit came first.",
    hint="To measure the rest, run: pgweigh resume RUN --max-time 10m",
)
_STRONG_SKEW = 1.5
_ROUND_TRIP = 0.001
_ROUND_TRIP_NOTE = Note(
    "Under 1 ms per execution: much of it is the client's round trip, which shrinks a change.",
    hint="To leave out the round trip, give the statement more rows, or add -m cpu",
)
_TIME_LIMITS = {"30s": 30, "2m": 120, "10m": 600, "1h": 3600, "8h": 8 * 3600}
"""Few, since the guess is rough, and so that rows share their notes."""
_LOST_IN_SLICES = 0.05
"""Of the added time. Pauses lengthen the computing around it, but not its waiting."""
_FAR_BEYOND = 2
"""A bound is one reading, perhaps on another clock, so it must be so many times the other side."""


@dataclass(frozen=True)
class Context:
    """What all points of a run share."""

    manifest: Manifest
    builds: Sequence[BuildInfo]
    notes: NoteIndex


class _Cell(NamedTuple):
    pairing: cells.Pairing
    relinked: bool
    notes: list[Note]

    @property
    def voided(self) -> bool:
        return any(note.level == "voids" for note in self.notes)

    @property
    def compared(self) -> bool:
        return bool(self.pairing.pairs) and len(set(self.pairing.names)) > 1

    @property
    def bounded(self) -> bool:
        return self.compared and cells.has_bound(self.pairing.pairs, self.pairing.names)


class PointResults:
    def __init__(self, context: Context, records: PointRecords) -> None:
        self._context, self.records, manifest = context, records, context.manifest
        self.notes = NoteIndex(records.notes())
        self.readings = cells.readings_by_cell(records.rounds)
        counted = counted_rounds(manifest, records.rounds)
        self.counted = {id(round_) for round_ in counted}
        self._counted_readings = cells.readings_by_cell(counted)
        usages = records.outline.application if records.outline else ()
        self._usages = {usage.step: usage for usage in usages}
        cures = records.ending.cures if records.ending else ()
        self._cures = {(cure.step, cure.build): cure.setting for cure in cures}
        self._measured_steps = dict.fromkeys(step for step, _ in self.readings)
        self._all = list(self._pair_up())

    def to_judge(self) -> PointCells:
        sound = (c.pairing for c in self._all if c.compared and not (c.bounded or c.voided))
        comparisons = cells.count_comparisons(self._context.manifest, self._counted_readings)
        return PointCells(list(sound), comparisons)

    def results(self, judgements: Judgements) -> Iterator[Result]:
        return (self._result(cell, judgements.get(cell.pairing.key)) for cell in self._all)

    def _pair_up(self) -> Iterator[_Cell]:
        manifest, builds = self._context.manifest, self._context.builds
        for step, name in self._cells(manifest):
            metric = cells.metric_of(manifest, name)
            counted = self._counted_readings.get((step, name), [])
            for build in builds[1:] or builds:
                names = (builds[0].name, build.name)
                pairs, relinked = cells.deciding(cells.paired(counted, *names), names)
                notes = self._context.notes.matching(step, name, names)
                notes += self.notes.matching(step, name, names)
                yield _Cell(cells.Pairing(step, metric, build, names, pairs), relinked, notes)

    def _cells(self, manifest: Manifest) -> Iterator[tuple[str, str]]:
        """A step or a metric that has no value at all still gets rows, to say why."""
        outline = self.records.outline
        steps = dict.fromkeys([*(outline.steps if outline else ()), *self._measured_steps])
        seen = dict.fromkeys(name for _, name in self.readings)
        wanted = seen | dict.fromkeys(outline.metrics if outline else ())
        planned = [metric.name for metric in manifest.metrics]
        names = [name for name in dict.fromkeys([*planned, *wanted]) if name in wanted]
        for place, name in enumerate(names or planned[:1] or ["time"]):
            for step in steps:
                empty = name not in seen or (place == 0 and step not in self._measured_steps)
                if empty or (step, name) in self.readings:
                    yield step, name

    def _result(self, cell: _Cell, judgement: Judgement | None) -> Result:
        context, point, notes = self._context, self.records.point, [*cell.notes]
        manifest, (step, metric, build, names, pairs) = context.manifest, cell.pairing
        readings = self.readings.get((step, metric.name), [])
        counted = self._counted_readings.get((step, metric.name), [])
        used = {id(reading.round) for reading in pairs}
        used -= {id(reading.round) for reading in judgement.set_aside} if judgement else set()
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
            voided=cell.voided,
            failed_on=tuple(dict.fromkeys(n.build for n in notes if n.failed and n.build)),
            over_layouts=cell.relinked and can_relink(context.builds[0], build),
            method=metric.method,
            host=self.records.host,
            sql=self.records.outline.sql.get(step) if self.records.outline else None,
            observations=tuple(_observation(r, names, id(r.round) in used) for r in readings),
        )
        if cell.bounded:
            result = _bounded(_with_levels(result, pairs, pairs, None), pairs)
        elif cell.compared:
            kept = cell.pairing._replace(pairs=[pair for pair in pairs if id(pair.round) in used])
            half_width = judgement.half_width if judgement else None
            comparison = stats.compare(*kept.values, half_width=half_width)
            result = _with_levels(result, pairs, pairs, comparison)
            result = replace(result, ratio=comparison.ratio, interval=comparison.interval)
            if judgement:
                result = _with_verdict(result, judgement.finding)
                if judgement.changed and pairs[-1].samples[build.name].sliced:
                    result = _allowing_for_slices(result)
                notes += self._doubts(result, judgement, comparison.change.skew)
                if judgement.changed and cells.within_layout_effect(comparison):
                    notes += _layout_remarks(result, context.builds[0], build)
        else:
            sides = [cells.paired(counted, name, name) for name in names]
            result = _with_levels(result, sides[0], sides[1], None)
            # Where only this metric is missing, a note on the whole step is no reason for that.
            alone = not counted and step in self._measured_steps
            if not pairs and not any(note.metric or not alone for note in notes):
                notes.append(self._why_no_value())
        if unfinished := dict.fromkeys(side.build for side in result.sides if side.lower_bound):
            text = f"The step never finished on {listed(unfinished)}; > marks the time it had run."
            notes.append(Note(text))
        outline = self.records.outline
        if _is_mostly_round_trip(result) and (outline is None or outline.round_trips):
            notes.append(_ROUND_TRIP_NOTE)
        if usage := self._usages.get(step):
            result = replace(result, calls=usage.calls)
            notes.append(Note(applications.on_row(usage)))
        if metric.name == "time" and names[0] == manifest.builds[0].name:
            result = replace(result, cure=self._cures.get((step, build.name)))
        return replace(result, notes=texts(notes), warnings=loud_texts(notes), hints=hints(notes))

    def _why_no_value(self) -> Note:
        ending = self.records.ending
        if ending and ending.failure:
            return Note(f"No value: {ending.failure.message}")
        if ending and ending.reason == "time limit":
            return NO_TIME
        return Note("No value: no round measured this on every side.")

    def _doubts(self, result: Result, judgement: Judgement, skew: float) -> Iterator[Note]:
        size, limit = abs(judgement.mean), math.log1p(result.threshold)
        if result.rounds == 1:
            hint = "For a verdict, run: pgweigh resume RUN --rounds 6"
            yield Note("One round gives no interval and no verdict.", hint=hint)
            return
        if result.ratio is not None and result.interval is None:
            yield Note(f"The {result.rounds} rounds differ too much for a useful interval.")
        if numbers := [pair.round.spec.index + 1 for pair in judgement.set_aside]:
            which = f"Rounds {listed(numbers)} are" if numbers[1:] else f"Round {numbers[0]} is"
            yield Note(f"{which} set aside: far from the rest, as when one server is slow.")
        if judgement.finding == "unclear":
            if size > max(judgement.half_width, limit):
                yield Note(_why_no_verdict(judgement))
            elif size + judgement.half_width < limit:
                yield Note("If rounds like those set aside are common, the change is not small.")
            if result.metric not in PERCENTILES:  # no round is run for their sake
                yield self._way_to_a_verdict(result, judgement)
        if abs(skew) > _STRONG_SKEW and judgement.half_width > limit / 4:
            yield Note("The rounds are skewed: a few lie far out, so the interval is rough.")

    def _way_to_a_verdict(self, result: Result, judgement: Judgement) -> Note:
        own = {(each.purpose, each.round) for each in result.observations}
        spent = sum(r.seconds for r in self.records.rounds if (r.spec.purpose, r.spec.index) in own)
        more = judgement.rounds_for_a_verdict - result.rounds
        seconds = more * spent / result.rounds if math.isfinite(more) else math.inf
        limit = next((text for text, enough in _TIME_LIMITS.items() if seconds <= enough), None)
        if not limit and judgement.half_width > math.log1p(result.threshold):
            rounds = 2 * max(10, len(self.records.rounds), self._context.manifest.fixed_rounds or 0)
            return Note(
                "The noise is too large to tell how long a verdict would take.",
                hint=f"For narrower intervals, run: pgweigh resume RUN --rounds {rounds}",
            )
        if judgement.settled or not limit:
            return Note(
                f"The change is too near the {result.threshold * 100:g}% threshold to call.",
                hint="To decide a change near the threshold, run again with another --threshold",
            )
        hint = f"To decide the unclear steps, run: pgweigh resume RUN --max-time {limit}"
        return Note("", hint=hint)


def _why_no_verdict(judgement: Judgement) -> str:
    chances = [f"{judgement.comparisons} comparisons"] * (judgement.comparisons > 1)
    chances += ["repeated looks"] * judgement.looked_repeatedly
    chances += ["rounds set aside"] * bool(judgement.set_aside)
    return (
        f"With {listed(chances) or 'so few rounds'}, chance alone can put a 95% interval this far "
        "from zero; a verdict needs more rounds."
    )


def _layout_remarks(result: Result, baseline: BuildInfo, build: BuildInfo) -> Iterator[Note]:
    """For a small change."""
    if result.kind == "time" and not result.over_layouts and not same_code(baseline, build):
        why, option = "it was not measured over link orders", "--layouts on"
        if not can_relink(baseline, build):
            why, option = "prebuilt binaries cannot be relinked to rule that out", "--cflags=-O2"
        elif any(observation.purpose == "layout" for observation in result.observations):
            why = "too few rounds with fresh link orders were run to rule that out"
        yield Note(
            f"Code layout alone can cause a change below {cells.LAYOUT_EFFECT:.0%}; {why}.",
            hint=f"To rule out code layout, run again with {option}",
        )


def _observation(reading: cells.RoundSamples, names: tuple[str, str], counted: bool) -> Observation:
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
    before: Sequence[cells.RoundSamples],
    after: Sequence[cells.RoundSamples],
    comparison: stats.Comparison | None,
) -> Result:
    if not before and not after:
        return result
    sides = ((before, result.baseline), (after, result.build))
    old, new = (
        (comparison.baseline, comparison.build)
        if comparison
        else (_level(side, name) for side, name in sides)
    )
    latest = [side[-1].samples[name] if side else None for side, name in sides]
    # The clock is that of a side that finished, if there is one.
    sample = min(filter(None, reversed(latest)), key=lambda sample: sample.lower_bound)
    old_is_bound, new_is_bound = (bool(sample and sample.lower_bound) for sample in latest)
    constant = all(level and level.interval and level.spread == 0 for level in (old, new))
    return replace(
        result,
        clock=sample.clock,
        schedule=sample.schedule,
        baseline_value=old.value if old else None,
        baseline_interval=old.interval if old else None,
        value=new.value if new else None,
        value_interval=new.interval if new else None,
        baseline_lower_bound=old_is_bound,
        lower_bound=new_is_bound,
        exact=constant and result.kind == "count",
    )


def _level(readings: Sequence[cells.RoundSamples], build: str) -> stats.Level | None:
    if not readings:
        return None
    values = cells.values_of(readings, build)
    if readings[-1].samples[build].lower_bound:
        return stats.Level(max(values), None, 0.0)
    return stats.level(values)


def _bounded(result: Result, pairs: Sequence[cells.RoundSamples]) -> Result:
    """A bound gives a verdict only if it is far beyond every round of a side that finished."""
    before, after = result.baseline_value, result.value
    if not before or not after or (result.lower_bound and result.baseline_lower_bound):
        return result
    bound, other = (after, result.baseline) if result.lower_bound else (before, result.build)
    finding: Finding = "unclear"
    if bound >= max(cells.values_of(pairs, other)) * max(_FAR_BEYOND, 1 + result.threshold):
        finding = "higher" if result.lower_bound else "lower"
    return _with_verdict(replace(result, ratio=after / before), finding)


def _allowing_for_slices(result: Result) -> Result:
    if result.clock != "elapsed" or not (result.ratio and result.interval):
        return result
    (low, high), ratio = result.interval, result.ratio
    more = 1 + _LOST_IN_SLICES * (1 - min(ratio, 1 / ratio))
    return replace(result, interval=(low, high * more) if ratio > 1 else (low / more, high))


def _with_verdict(result: Result, finding: Finding) -> Result:
    verdict: Verdict = "unclear"
    changed = finding in ("higher", "lower") and not result.voided
    if changed and result.better != "none":
        verdict = "better" if finding == result.better else "worse"
    elif finding == "same" and not result.voided:
        verdict = "same"
    return replace(result, verdict=verdict, changed=changed)


def _is_mostly_round_trip(result: Result) -> bool:
    values = [value for value in (result.baseline_value, result.value) if value is not None]
    elapsed = (result.metric, result.clock, result.unit) == ("time", "elapsed", "s")
    return elapsed and any(value < _ROUND_TRIP for value in values)
