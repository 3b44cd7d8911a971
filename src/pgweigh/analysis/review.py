"""Puts a review's analysis together from those of its stages."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import replace

from pgweigh.analysis.assemble import analyse_points
from pgweigh.analysis.builds import build_notes
from pgweigh.analysis.coverage import coverage_of
from pgweigh.analysis.findings import findings
from pgweigh.analysis.notes import loud_texts, texts
from pgweigh.analysis.screening import suspicion
from pgweigh.analysis.summary import summaries
from pgweigh.analysis.values import Analysis, ProblemFound, Result, Review
from pgweigh.errors import BadInput
from pgweigh.model import (
    CheckResult,
    Ending,
    Machine,
    Note,
    Point,
    Problem,
    Record,
    RunData,
    Stage,
    StageName,
)

FINISHED = Stage("end", ())
_OUT_OF_TIME = "time ran out"
_FIRST_LOOK = "Only screened, which gives no verdict."


def analyse(data: RunData, baseline: str | None = None) -> Analysis:
    """Compares every build with `baseline`, by default the first."""
    if not data.manifest.is_review:
        return analyse_points(data, baseline)
    if baseline not in (None, data.manifest.builds[0].name):
        hint = "Review again, with that build first."
        raise BadInput("a review has only the baseline that it was made with", hint=hint)
    return _analyse_review(data)


def step_workload(topic: str, step: str) -> str:
    """The name of a workload that holds just this step."""
    return f"{topic}/{step}"


def reproducer_path(topic: str, step: str) -> str:
    name = f"{topic} {step}"
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:36].rstrip("-")
    return f"reproducers/{words}-{hashlib.sha256(name.encode()).hexdigest()[:4]}.toml"


def stage_of(data: RunData, name: StageName) -> tuple[Stage | None, RunData]:
    """The stage, if it has begun, and its records as a run of their own."""
    stage, current = None, None
    records: list[Record] = []
    for record in data.records:
        if isinstance(record, Stage):
            current = record.name
            stage = record if current == name else stage
        elif current == name and not isinstance(record, Note | CheckResult):
            records.append(record)
    manifest = replace(
        data.manifest,
        points=tuple(Point(topic.name) for topic in stage.topics) if stage else (),
        fixed_rounds=data.manifest.fixed_rounds if name == "confirm" else None,
        notes=(),
        changed_functions={},
        is_review=False,
    )
    return stage, RunData(manifest, tuple(records))


def _topic(workload: str) -> str:
    return workload.partition("/")[0]


def _analyse_review(data: RunData) -> Analysis:
    manifest = data.manifest
    stage, screening = stage_of(data, "screen")
    topics = stage.topics if stage else ()
    steps = {(topic.name, step.name): step for topic in topics for step in topic.steps}
    looks = [result for result in analyse_points(screening).results if result.observations]
    confirmed = analyse_points(stage_of(data, "confirm")[1])
    results = [_as_confirmed(result) for result in confirmed.results if result.rounds]
    profiles = [
        replace(profile, point=Point(_topic(profile.point.workload)))
        for profile in analyse_points(stage_of(data, "explain")[1]).profiles
    ]
    problems = list(dict.fromkeys(_found(r) for r in screening.records if isinstance(r, Problem)))
    tried = {(look.workload, look.step) for look in looks}
    untried = steps.keys() - tried - {(each.workload, each.step) for each in problems}
    suspects = [look for look in looks if suspicion(look)]
    judged = {_cell(result): result for result in results}
    review = Review(
        findings=tuple(findings(results, steps, profiles, stage.unedited if stage else ())),
        problems=tuple(each for each in problems if each.kind != "skipped"),
        skipped=tuple(each for each in problems if each.kind == "skipped"),
        suite_steps=stage.suite_steps if stage else 0,
        narrowed=bool(stage and stage.narrowed),
        screened=len(tried),
        derived=sum((t.name, s.name) in tried for t in topics if t.derived for s in t.steps),
        suspects=len({(look.workload, look.step) for look in suspects}),
        undecided=_undecided(suspects, judged),
        left_out=tuple(dict.fromkeys(key[0] for key in steps if key in untried)),
        left_out_steps=len(untried),
    )
    reached: dict[str, set[str]] = {}
    for key, step in steps.items():
        for build, functions in step.reaches.items():
            reached.setdefault(build, set()).update(functions if key in tried else ())
    for build in manifest.changed_functions if review.narrowed else ():
        reached.setdefault(build, set())
    general = [r for r in data.records if isinstance(r, Note | CheckResult | Machine)]
    whole = analyse_points(RunData(manifest, tuple(general)))
    notes = list(build_notes(manifest.builds, manifest.settings))
    if FINISHED not in data.records:
        notes.append(Note("The review is unfinished; `pgweigh resume` goes on.", level="warning"))
    if any(round_.counted for round_ in confirmed.disturbed):
        text = "The machine was often busy, so some disturbed rounds were counted."
        notes.append(Note(text, level="warning"))
    # A first look at time alone is kept, or the report would be three times as long for nothing.
    rest = (look for look in looks if look.metric == "time" or look in suspects)
    return replace(
        whole,
        results=(*results, *(_as_screened(look) for look in rest if _cell(look) not in judged)),
        notes=tuple(dict.fromkeys((*texts(notes), *whole.notes))),
        warnings=tuple(dict.fromkeys((*loud_texts(notes), *whole.warnings))),
        failures=tuple(
            failure
            for failure in (*analyse_points(_endings(screening)).failures, *confirmed.failures)
            if not failure.message.startswith(_OUT_OF_TIME)
        ),
        profiles=tuple(profiles),
        plans=tuple(replace(p, point=Point(_topic(p.point.workload))) for p in confirmed.plans),
        disturbed=confirmed.disturbed,
        machines=confirmed.machines,
        load_average=confirmed.load_average,
        coverage=coverage_of(manifest, reached),
        review=review,
        summary=tuple(summaries(results)),
    )


def _endings(data: RunData) -> RunData:
    return replace(data, records=tuple(r for r in data.records if isinstance(r, Ending)))


def _cell(result: Result) -> tuple[str, ...]:
    return result.workload, result.step, result.metric, result.build


def _found(problem: Problem) -> ProblemFound:
    topic, step = problem.point.workload, problem.step
    path = None if problem.kind == "skipped" else reproducer_path(topic, step)
    return ProblemFound(topic, step, problem.build, problem.kind, problem.detail, path)


def _as_confirmed(result: Result) -> Result:
    topic = _topic(result.workload)
    path = reproducer_path(topic, result.step) if result.changed else None
    return replace(result, workload=topic, reproducer=path)


def _as_screened(look: Result) -> Result:
    bare = replace(look, verdict="unclear", changed=False, interval=None, exact=False)
    return replace(bare, screened=True, notes=(_FIRST_LOOK,), warnings=())


def _undecided(
    suspects: Iterable[Result], judged: dict[tuple[str, ...], Result]
) -> tuple[Result, ...]:
    """The worst first."""
    open_ = []
    for look in sorted(suspects, key=lambda look: -suspicion(look)):
        fresh = judged.get(_cell(look))
        if not fresh or fresh.rounds < 2:
            open_.append(_as_screened(look))
        elif fresh.verdict == "unclear" and fresh.ratio and fresh.interval:
            beyond = abs(math.log(fresh.ratio)) > math.log1p(fresh.threshold)
            if beyond and not fresh.interval[0] < 1 < fresh.interval[1]:
                open_.append(fresh)
    return tuple(open_)
