"""Puts a review's analysis together, from what it counted and what it timed."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgweigh.analysis.assemble import GO_ON, analyse_points
from pgweigh.analysis.builds import build_notes
from pgweigh.analysis.coverage import coverage_of
from pgweigh.analysis.findings import Evidence, findings, script_for
from pgweigh.analysis.notes import loud_texts, texts
from pgweigh.analysis.summary import summaries
from pgweigh.analysis.values import Analysis, Finding, ProblemFound, Result, Review, Since
from pgweigh.errors import BadInput
from pgweigh.model import (
    CheckResult,
    Ending,
    Machine,
    Manifest,
    MoreRounds,
    Note,
    Outline,
    Point,
    Problem,
    Profile,
    Record,
    Round,
    RunData,
    Survey,
    Suspect,
)

SAME_RESULTS = "same results"
STATISTICS = "reproducers/statistics.sql"
"""It gives any build the statistics with which a review planned on the data of --setup."""
_UNITS = dict.fromkeys(("memory", "kept_bytes", "wal_bytes", "copied_bytes"), "bytes")
_UNITS |= {"cpu": "s", "time": "s"}
_NOT_TIMED = "This count is why the case was timed. It gives no verdict."


def analyse(data: RunData, baseline: str | None = None) -> Analysis:
    """Compares every build with `baseline`, by default the first."""
    if not data.manifest.is_review:
        return analyse_points(data, baseline)
    if baseline not in (None, data.manifest.builds[0].name):
        hint = "Review again, with that build first."
        raise BadInput("a review has only the baseline that it was made with", hint=hint)
    return _analyse_review(data)


def reproducer_path(topic: str, step: str) -> str:
    name = f"{topic} {step}"
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:36].rstrip("-")
    return f"reproducers/{words}-{hashlib.sha256(name.encode()).hexdigest()[:4]}.toml"


def survey_of(data: RunData) -> Survey | None:
    return next((record for record in reversed(data.records) if isinstance(record, Survey)), None)


def suspects_of(data: RunData) -> list[Suspect]:
    return list({(r.name, r.build): r for r in data.records if isinstance(r, Suspect)}.values())


def timing_of(data: RunData, points: Sequence[Point] | None = None) -> RunData:
    """The rounds of the suspects, or of other points, as a run of their own."""
    if points is None:
        points = list(dict.fromkeys(Point(each.name) for each in suspects_of(data)))
    records = (
        r for r in data.records if isinstance(r, Machine | MoreRounds) or _point_of(r) in points
    )
    manifest = replace(data.manifest, notes=(), changed_functions={}, is_review=False)
    return RunData(replace(manifest, points=tuple(points)), tuple(records))


def _point_of(record: Record) -> Point | None:
    if isinstance(record, Round):
        return record.spec.point
    return record.point if isinstance(record, Outline | Ending | Profile) else None


def _analyse_review(data: RunData) -> Analysis:
    manifest, suspects, timing = data.manifest, suspects_of(data), timing_of(data)
    timed = analyse_points(timing)
    evidence = [_evidence(manifest, suspect, timed) for suspect in suspects]
    found = tuple(findings(evidence))
    rest = [each for each in evidence if not each.leader and (each.counted or each.suspect.plans)]
    problems = dict.fromkeys(_found(r) for r in data.records if isinstance(r, Problem))
    survey = survey_of(data) or Survey()
    ended = {record.point for record in timing.records if isinstance(record, Ending)}
    review = Review(
        findings=found,
        problems=tuple(each for each in problems if each.kind != "skipped"),
        skipped=tuple(each for each in problems if each.kind == "skipped"),
        suite_steps=survey.suite_steps,
        narrowed=survey.narrowed,
        screened=survey.counted,
        derived=survey.derived,
        mutants=survey.mutants,
        limits=survey.limits,
        suspects=sum(bool(each.counts or each.plans) for each in suspects),
        cleared=tuple(each.timed[0] for each in rest if _is_cleared(each)),
        undecided=tuple(_doubt(manifest, each) for each in rest if not _is_cleared(each)),
        unexamined=(*survey.unexamined, *(title for each in rest for title in each.suspect.alike)),
        left_out=tuple(survey.left_out),
        left_out_steps=sum(survey.left_out.values()),
        since=None if survey.earlier is None else _since(survey.earlier, evidence, found),
        plans=survey.plans,
        depth=survey.depth,
        finished=bool(survey_of(data)) and ended >= set(timing.manifest.points),
    )
    general = [r for r in data.records if isinstance(r, Note | CheckResult | Machine)]
    whole = analyse_points(RunData(manifest, (*general, *_result_checks(review))))
    notes = list(build_notes(manifest.builds, manifest.settings))
    rounds = (seen for each in found for seen in each.results[0].observations)
    if any(seen.counted and seen.disturbance for seen in rounds):
        text = "Other work kept the machine busy while these times were taken."
        notes.append(Note(text, level="warning"))
    for failure in timed.failures:
        reason = (failure.detail or failure.message).partition("\n")[0]
        notes.append(Note(f'"{failure.point}" could not be timed: {reason}', level="warning"))
    judged = [r for each in evidence for r in (*each.timed, *each.counted * bool(each.leader))]
    looks = [_as_screened(r) for each in rest for r in each.counted]
    cases = {Point(each.name): each.case for each in suspects}
    return replace(
        whole,
        results=(*judged, *looks, *_first_looks(data, timing)),
        notes=tuple(dict.fromkeys((*texts(notes), *whole.notes))),
        warnings=tuple(dict.fromkeys((*loud_texts(notes), *whole.warnings))),
        hints=(*whole.hints, *[GO_ON] * (not review.finished)),
        profiles=tuple(each.profile for each in evidence if each.profile),
        plans=tuple(
            replace(p, point=Point(cases[p.point].origin), step=cases[p.point].title)
            for p in timed.plans
        ),
        disturbed=timed.disturbed,
        machines=timed.machines,
        load_average=timed.load_average,
        coverage=coverage_of(manifest, survey.reached, survey.lines),
        review=review,
        summary=tuple(summaries([result for each in evidence for result in each.timed])),
    )


def _evidence(manifest: Manifest, suspect: Suspect, timed: Analysis) -> Evidence:
    case, point = suspect.case, Point(suspect.name)
    path = reproducer_path(case.origin, case.title)
    rows = (r for r in timed.results if (r.point, r.build) == (point, suspect.build) and r.rounds)
    profiles = (p for p in timed.profiles if (p.point, p.build) == (point, suspect.build))
    return Evidence(
        suspect,
        [
            replace(
                row,
                workload=case.origin,
                step=case.title,
                reproducer=path,
                script=script_for(case, row.metric),
            )
            for row in rows
        ],
        [_counted(manifest, suspect, metric, *pair) for metric, pair in suspect.counts.items()],
        next((replace(p, point=Point(case.origin), step=case.title) for p in profiles), None),
    )


def _counted(manifest: Manifest, suspect: Suspect, metric: str, old: float, new: float) -> Result:
    case, unit = suspect.case, _UNITS.get(metric, "")
    result = Result(
        *(case.origin, case.title, {}, metric, unit, manifest.builds[0].name, suspect.build),
        threshold=manifest.threshold or 0.0,
        kind="count",
        better="lower",
        baseline_value=old,
        value=new,
        ratio=new / old if old > 0 else None,
        rounds=2,
        verdict="worse" if new > old else "better",
        changed=True,
        method="counted" if metric == "memory" else None,
        reproducer=reproducer_path(case.origin, case.title),
        sql=case.sql,
        script=script_for(case, metric),
    )
    return result if suspect.is_counted and unit != "s" else _as_screened(result)


def _is_cleared(evidence: Evidence) -> bool:
    """Timing has ruled out a change of the threshold's size, on the side that counts point to."""
    if not evidence.timed:
        return False
    time = evidence.timed[0]
    if time.verdict == "same" or not time.interval or time.voided:
        return time.verdict == "same"
    rises = {(row.value or 0) > (row.baseline_value or 0) for row in evidence.counted}
    slower, faster = time.interval[1] > 1 + time.threshold, time.interval[0] < 1 - time.threshold
    return not (slower and rises != {False}) and not (faster and rises != {True})


def _doubt(manifest: Manifest, evidence: Evidence) -> Result:
    """What is known of a suspect: its time if it has one, and otherwise a count."""
    timed = [row for row in evidence.timed if row.rounds > 1]
    unknown = replace(_counted(manifest, evidence.suspect, "time", 0, 0), value=None, rounds=0)
    return timed[0] if timed else _as_screened([*evidence.counted, unknown][0])


def _since(earlier: Sequence[str], evidence: Sequence[Evidence], found: Sequence[Finding]) -> Since:
    """A regression remains until it is cleared."""
    again = [each for each in evidence if each.suspect.earlier]
    remaining = [
        each
        for each in again
        if (each.leader.verdict == "worse" if each.leader else not _is_cleared(each))
    ]
    remain = {each.suspect.earlier for each in remaining}
    known = {each.suspect.case.title for each in remaining}
    worse = (f for f in found if f.verdict == "worse")
    return Since(
        fixed=tuple(title for title in earlier if title not in remain),
        remain=tuple(title for title in earlier if title in remain),
        new=tuple(f.title for f in worse if known.isdisjoint(row.step for row in f.results)),
    )


def _result_checks(review: Review) -> Iterator[CheckResult]:
    different = [problem for problem in review.problems if problem.kind == "different"]
    for build in dict.fromkeys(problem.build for problem in different):
        count = sum(problem.build == build for problem in different)
        detail = "one case gives" if count == 1 else f"{count} cases give"
        yield CheckResult(SAME_RESULTS, build, False, f"{detail} a different result")


def _first_looks(data: RunData, timing: RunData) -> Iterator[Result]:
    """The rounds with which a review of format 2 chose its suspects."""
    points = dict.fromkeys(r.spec.point for r in data.records if isinstance(r, Round))
    others = [point for point in points if point not in timing.manifest.points]
    looks = analyse_points(timing_of(data, others)).results
    return (_as_screened(look) for look in looks if look.observations)


def _found(problem: Problem) -> ProblemFound:
    origin, title = problem.point.workload, problem.step
    path = None if problem.kind == "skipped" else reproducer_path(origin, title)
    sql, script = (problem.case.sql, script_for(problem.case, "")) if problem.case else ("", "")
    return ProblemFound(
        origin, title, problem.build, problem.kind, problem.detail, path, sql, script
    )


def _as_screened(look: Result) -> Result:
    bare = replace(look, verdict="unclear", changed=False, interval=None, exact=False)
    return replace(bare, screened=True, notes=(_NOT_TIMED,), warnings=())
