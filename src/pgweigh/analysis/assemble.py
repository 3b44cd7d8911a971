"""Puts a run's analysis together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgweigh.analysis.applications import on_the_rest
from pgweigh.analysis.builds import build_notes
from pgweigh.analysis.coverage import coverage_notes, coverage_of, reached_in
from pgweigh.analysis.judging import judge_run
from pgweigh.analysis.notes import NoteIndex, hints, listed, loud_texts, texts, wording
from pgweigh.analysis.points import PointRecords, gather
from pgweigh.analysis.profiles import profile_differences
from pgweigh.analysis.summary import summaries
from pgweigh.analysis.sweeps import trends
from pgweigh.analysis.values import Analysis, DisturbedRound, FailedPoint, StepPlans
from pgweigh.analysis.verdicts import Context, PointResults
from pgweigh.errors import BadInput
from pgweigh.model import BuildInfo, CheckResult, Machine, Manifest, Note, Point, RunData

GO_ON = "To go on, run: pgweigh resume RUN"


def analyse_points(data: RunData, baseline: str | None = None) -> Analysis:
    """Compares every build with `baseline`, by default the first."""
    manifest = data.manifest
    builds = _baseline_first(manifest, baseline)
    records = gather(data)
    stored = [*manifest.notes, *(r for r in data.records if isinstance(r, Note))]
    general = [note for note in stored if note.step is None and note.metric is None]
    footnotes = NoteIndex(n for n in stored if n.step or n.metric or n.level == "voids")
    context = Context(manifest, builds, footnotes)
    points = [PointResults(context, point) for point in records]
    judged = zip(points, judge_run(manifest, [point.to_judge() for point in points]), strict=True)
    results = tuple(result for point, found in judged for result in point.results(found))
    disturbed = tuple(_disturbed_rounds(points))
    as_run = builds[0] == manifest.builds[0]
    coverage = coverage_of(manifest, reached_in(data)) if as_run else None
    notes = [
        *(build_notes(builds, manifest.settings) if records else ()),
        *general,
        *(note for p in records if p.outline for note in on_the_rest(p.outline.application)),
        *(coverage_notes(manifest, coverage) if as_run and any(p.rounds for p in records) else ()),
        *footnotes.unused(),
        *_unmatched_notes(points),
        *_never_quiet_notes(disturbed, len(records)),
        *_progress_notes(records),
        *_host_notes(records),
    ]
    checks = {(r.name, r.build): r for r in data.records if isinstance(r, CheckResult)}
    loads = [r.load_average for p in records for r in p.rounds if r.load_average is not None]
    return Analysis(
        manifest=manifest,
        builds=builds,
        results=results,
        notes=texts(notes),
        warnings=loud_texts(notes),
        hints=hints(notes),
        checks=tuple(checks.values()),
        failures=tuple(_failures(records)),
        trends=tuple(trends(results)),
        profiles=tuple(profile_differences(records, [build.name for build in builds])),
        plans=tuple(_plans(records)),
        disturbed=disturbed,
        machines=_machines(data, records),
        load_average=(min(loads), max(loads)) if loads else None,
        coverage=coverage,
        summary=tuple(summaries(results)),
        outlines={point.point: point.outline for point in records if point.outline},
    )


def _baseline_first(manifest: Manifest, baseline: str | None) -> tuple[BuildInfo, ...]:
    names = [build.name for build in manifest.builds]
    if baseline is not None and baseline not in names:
        raise BadInput(
            f'this run has no build named "{baseline}"', hint=f"choose one of: {', '.join(names)}"
        )
    return tuple(sorted(manifest.builds, key=lambda build: build.name != baseline))


def _failures(records: Sequence[PointRecords]) -> Iterator[FailedPoint]:
    for point in records:
        if point.ending and (failure := point.ending.failure):
            yield FailedPoint(
                point.point, failure.message, failure.detail, failure.hint, failure.exit_status
            )
        elif point.ending and point.ending.reason == "failed":
            yield FailedPoint(point.point, "measuring failed", None, None, 3)


def _plans(records: Sequence[PointRecords]) -> Iterator[StepPlans]:
    for point in records:
        steps: dict[str, dict[str, str]] = defaultdict(dict)
        for plan in point.outline.plans if point.outline else ():
            steps[plan.step][plan.build] = plan.text
        yield from (StepPlans(point.point, step, plans) for step, plans in steps.items())


def _disturbed_rounds(points: Sequence[PointResults]) -> Iterator[DisturbedRound]:
    for point in points:
        for r in point.records.rounds:
            if reason := r.disturbance or r.tolerated:
                spec, counted = r.spec, id(r) in point.counted
                yield DisturbedRound(
                    spec.point, spec.purpose, spec.index, reason, r.load_average, counted
                )


def _unmatched_notes(points: Sequence[PointResults]) -> Iterator[Note]:
    for point in points:
        for note in point.notes.unused():
            place = [str(point.records.point)] if len(points) > 1 else []
            text = ": ".join(filter(None, [*place, note.step, wording(note)]))
            yield replace(note, text=text, build=None)


def _never_quiet_notes(disturbed: Sequence[DisturbedRound], points: int) -> Iterator[Note]:
    timed = (r for r in disturbed if r.counted and r.purpose in ("timing", "layout"))
    if noisy := dict.fromkeys(round_.point for round_ in timed):
        where = f" during {listed(noisy)}" if len(noisy) < points else ""
        count = sum(r.counted and r.purpose in ("timing", "layout") for r in disturbed)
        text = (
            f"The machine was never quiet for long{where}, so disturbed rounds were counted, "
            f"{count} in all."
        )
        hint = "For narrower intervals, stop other work and run: pgweigh run RUN"
        yield Note(text, level="warning", hint=hint)


def _progress_notes(records: Sequence[PointRecords]) -> Iterator[Note]:
    if unfinished := [point.point for point in records if point.ending is None]:
        which = f" ({listed(unfinished)})" if len(records) > 1 else ""
        yield Note(f"The run is unfinished{which}.", level="warning", hint=GO_ON)
    skipped = [
        point.point
        for point in records
        if point.ending and point.ending.reason == "time limit" and not point.rounds
    ]
    if skipped:
        hint = "To measure the rest, run: pgweigh resume RUN --max-time 10m"
        text = f"The time limit came before any round of {listed(skipped)}."
        yield Note(text, level="warning", hint=hint)


def _host_notes(records: Sequence[PointRecords]) -> Iterator[Note]:
    hosts: dict[str, list[Point]] = defaultdict(list)
    for point in records:
        if point.host:
            hosts[point.host].append(point.point)
    if len(hosts) > 1:
        for host, points in hosts.items():
            yield Note(f"Measured on {host}: {listed(points, most=20)}.")
    if moved := [point.point for point in records if point.abandoned]:
        yield Note(f"Earlier rounds from another machine are not counted for {listed(moved)}.")


def _machines(data: RunData, records: Sequence[PointRecords]) -> tuple[Machine, ...]:
    workers = (record for record in data.records if isinstance(record, Machine))
    known = {machine.host: machine for machine in (data.manifest.machine, *workers)}
    hosts = {point.host for point in records}
    return tuple(m for host, m in known.items() if host in hosts) or tuple(known.values())
