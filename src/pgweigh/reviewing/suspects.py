"""Which steps each later stage of a review takes up, in order of importance; pure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pgweigh.analysis import Result, Review
from pgweigh.analysis.review import step_workload
from pgweigh.analysis.screening import suspicion
from pgweigh.model import Topic
from pgweigh.reviewing.slicing import needed_setup

_ROUND_SECONDS = 0.1
_MOST_REPEATS = 30
_PROFILED_ROUNDS = 4
"""A profile needs this many times the executions of a timed round."""
_GAIN_WEIGHT = 0.5
_REPETITION_WEIGHT = 0.7
"""A suspect counts for this much less with each one before it that is likely of its cause."""
_MOST_OF_ONE_CAUSE = 8


def one_step(topics: Sequence[Topic], topic_name: str, step_name: str) -> Topic:
    topic = next(each for each in topics if each.name == topic_name)
    step = next(each for each in topic.steps if each.name == step_name)
    setup = needed_setup(topic.setup, step.sql)
    return replace(topic, name=step_workload(topic_name, step_name), setup=setup, steps=(step,))


def to_confirm(topics: Sequence[Topic], looks: Sequence[Result], *, narrowed: bool) -> list[Topic]:
    steps = {(topic.name, step.name): step for topic in topics for step in topic.steps}
    suspects = sorted(filter(suspicion, looks), key=lambda look: -abs(suspicion(look)))
    causes: Counter[object] = Counter()
    weights: dict[tuple[str, str], float] = defaultdict(float)
    metrics: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for look in suspects:
        key, size = (look.workload, look.step), suspicion(look)
        place = steps[key].reaches.get(look.build) if narrowed else look.workload
        causes[cause := (look.build, look.metric, size > 0, place)] += 1
        if causes[cause] <= _MOST_OF_ONE_CAUSE or not narrowed:
            weight = min(abs(size), 1) * _REPETITION_WEIGHT ** causes[cause]
            weights[key] = max(weights[key], weight * (1 if size > 0 else _GAIN_WEIGHT))
            metrics[key][look.metric] = None
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for look in (look for look in looks if look.metric == "time"):
        key = (look.workload, look.step)
        seconds[key] = max(seconds[key], look.value or 0, look.baseline_value or 0)
    chosen = []
    for key in sorted(weights, key=lambda key: -weights[key]):
        repeat = max(1, min(_MOST_REPEATS, round(_ROUND_SECONDS / max(seconds[key], 1e-6))))
        topic = _repeated(one_step(topics, *key), repeat)
        chosen.append(replace(topic, metrics=tuple(metrics[key])))
    return chosen


def to_explain(confirmed: Iterable[Topic], review: Review) -> list[Topic]:
    """The leading step of each finding in time."""
    by_name = {topic.name: topic for topic in confirmed}
    leaders = (finding.results[0] for finding in review.findings)
    names = dict.fromkeys(step_workload(r.workload, r.step) for r in leaders if r.kind == "time")
    repeats = {name: by_name[name].steps[0].repeat or 1 for name in names}
    return [
        _repeated(by_name[name], repeat * _PROFILED_ROUNDS if repeat > 1 else 1)
        for name, repeat in repeats.items()
    ]


def _repeated(topic: Topic, repeat: int) -> Topic:
    return replace(topic, steps=(replace(topic.steps[0], repeat=repeat),))
