"""Reads a review of format 2, which was stored as stages, as a survey with its suspects."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pgweigh.model import Case, Ending, Manifest, Outline, Problem, Record, Round, Survey, Suspect


@dataclass(frozen=True)
class _Step:
    name: str
    sql: str
    repeat: int | None = None
    reaches: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Topic:
    name: str
    setup: tuple[str, ...]
    steps: tuple[_Step, ...]
    settings: dict[str, str] = field(default_factory=dict)
    metrics: tuple[str, ...] = ()
    derived: bool = False


@dataclass(frozen=True)
class Stage:
    """`screen`, `confirm`, `explain` or `end`. The records up to the next one belong to it."""

    name: str
    topics: tuple[_Topic, ...]
    suite_steps: int = 0
    narrowed: bool = False


def migrated(records: Sequence[Record | Stage], manifest: Manifest) -> Iterator[Record]:
    stages: dict[str, Stage] = {}
    for number, record in enumerate(records):
        if not isinstance(record, Stage):
            # Profiling took up the confirmed points again.
            if not (
                "explain" in stages and "end" not in stages and isinstance(record, Outline | Ending)
            ):
                yield record
            continue
        stages[record.name] = record
        if record.name == "confirm":
            yield from _suspects(record, records[:number], manifest)
            yield _survey(stages["screen"], records[:number], manifest)
        elif record.name == "end" and "confirm" not in stages:
            yield Survey()


def _suspects(stage: Stage, earlier: Sequence[object], manifest: Manifest) -> Iterator[Suspect]:
    baseline, *others = (build.name for build in manifest.builds)
    for topic in stage.topics:
        origin, (step,) = topic.name.partition("/")[0], topic.steps
        rounds = (r for r in earlier if isinstance(r, Round) and r.spec.point.workload == origin)
        samples = [s for round_ in rounds for s in round_.samples if s.step == step.name]
        case = Case(origin, step.name, topic.setup, step.sql, topic.settings)
        for build in others:
            looks = {
                metric: [
                    [s.value for s in samples if (s.metric, s.build) == (metric, name)]
                    for name in (baseline, build)
                ]
                for metric in topic.metrics
            }
            counts = {
                m: (statistics.fmean(old), statistics.fmean(new))
                for m, (old, new) in looks.items()
                if old and new
            }
            changed = step.reaches.get(build, ())
            yield Suspect(
                topic.name, case, build, counts, False, changed, step.repeat or 1, " ".join(changed)
            )


def _survey(stage: Stage, earlier: Sequence[object], manifest: Manifest) -> Survey:
    rounds = (record for record in earlier if isinstance(record, Round))
    tried = {(r.spec.point.workload, sample.step) for r in rounds for sample in r.samples}
    troubled = {(r.point.workload, r.step) for r in earlier if isinstance(r, Problem)}
    steps = [(t, step, (t.name, step.name)) for t in stage.topics for step in t.steps]
    missed = [topic.name for topic, _, key in steps if key not in tried and key not in troubled]
    traced = {build for _, step, _ in steps for build in step.reaches}
    return Survey(
        suite_steps=stage.suite_steps,
        narrowed=stage.narrowed,
        counted=len(tried),
        derived=sum(topic.derived and key in tried for topic, _, key in steps),
        left_out={name: missed.count(name) for name in missed},
        reached={
            build: tuple(
                {f for _, s, key in steps if key in tried for f in s.reaches.get(build, ())}
            )
            for build in traced.union(manifest.changed_functions if stage.narrowed else ())
        },
    )
