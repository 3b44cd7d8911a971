"""The steps that a review screens: those that execute the changed code, or else all."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pgweigh.analysis.notes import listed
from pgweigh.coverage import CannotTrace, Change
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.model import Note, Stage, Topic, TopicStep
from pgweigh.reviewing.derived import derive_topics, with_more_data
from pgweigh.reviewing.scripts import script_of
from pgweigh.reviewing.suite import load_suite, without_settings
from pgweigh.reviewing.traced import trace_topics
from pgweigh.script.labels import unique_labels

_MOST_FUNCTIONS = 1000
_DERIVING_SHARE = 0.3
_CHECK_SECONDS = 15.0


def screen_stage(run: RunContext, deadline: Deadline, note: Callable[[Note], None]) -> Stage:
    study = run.study
    given = {*study.options.settings, *(name for b in run.builds for name in b.spec.settings)}
    suite = load_suite(study.options.topics)
    total = sum(len(topic.steps) for topic in suite)
    topics = list(without_settings(suite, given))
    if hidden := total - sum(len(topic.steps) for topic in topics):
        note(
            Note(f"{hidden} steps are left out, since they set {listed(sorted(given))} themselves.")
        )
    reasons = list(_reasons_for_whole_suite(run))
    changes = {name: change for name, change in run.code.changes.items() if change}
    if not (reasons or run.code.tracers):
        note(no_code_note(list(changes)))
        return Stage("screen", (), total, narrowed=True)
    topics.sort(key=lambda topic: -sum(_affinity(topic, c) for c in changes.values()))
    try:
        topics = _traced(run, topics, deadline)
    except CannotTrace as error:
        reasons.append(error.message)
    untraced = sum(len(s.reaches) < len(run.code.tracers) for topic in topics for s in topic.steps)
    if untraced and not reasons:
        note(Note(f"{untraced} steps could not be traced, and count as executing changed code."))
    if reasons:
        note(Note(f"The whole suite was chosen, since {reasons[0]}."))
    else:
        whole = set()
        if catalogs := sorted({name for change in changes.values() for name in change.catalogs}):
            whole = {topic.name for topic in load_suite(["ddl"])}
            note(Note(f"All DDL steps were screened too, for the indexes of {listed(catalogs)}."))
        chosen = (t if t.name in whole else _reaching(t, len(run.code.tracers)) for t in topics)
        topics = [topic for topic in chosen if topic.steps]
    # What was never traced comes last, and then only if there is time.
    topics.sort(key=lambda topic: (not topic.derived, not any(s.reaches for s in topic.steps)))
    names = {build: set(change.functions) for build, change in changes.items()}
    listed_only = [replace(t, steps=tuple(_listed(s, names) for s in _as_rows(t))) for t in topics]
    unedited = {name for c in changes.values() for name in c.functions if name not in c.edited}
    return Stage("screen", tuple(listed_only), total, not reasons, tuple(sorted(unedited)))


def no_code_note(builds: Sequence[str]) -> Note:
    verb = "change" if len(builds) > 1 else "changes"
    return Note(f"{listed(builds)} {verb} no compiled code of the server or its modules.")


def _reasons_for_whole_suite(run: RunContext) -> Iterator[str]:
    baseline, *others = run.builds
    for build in others:
        change = run.code.changes.get(build.name)
        own, base = ((b.spec.settings, b.spec.initdb, b.spec.env) for b in (build, baseline))
        if not change or own != base:
            yield f"{build.name} is not just {baseline.name} with a patch, compiled alike"
        elif data := change.untraceable or (not change.sites and change.catalogs):
            yield f"{build.name} changes data that any code may read: {listed(data)}"
        elif len(change.sites) > _MOST_FUNCTIONS:
            yield f"{build.name} changes {len(change.functions)} functions"


def _traced(run: RunContext, suite: list[Topic], deadline: Deadline) -> list[Topic]:
    derived: list[Topic] = []
    traced = [
        (p, b) for p, b in zip(run.plans, run.builds, strict=True) if b.name in run.code.tracers
    ]
    for _, build in traced:
        share = Deadline((1 - _DERIVING_SHARE) * deadline.remaining() / len(traced), deadline)
        suite = trace_topics(run, build, run.code.tracers[build.name], suite, share)
    few = all(len(each.sites) <= _MOST_FUNCTIONS for each in run.code.changes.values() if each)
    for plan, build in traced if few and suite and not run.study.options.topics else ():
        reached = Counter(n for t in suite for s in t.steps for n in s.reaches.get(build.name, ()))
        derived += derive_topics(run, plan, build, reached, suite[0].settings, deadline)
        derived += with_more_data(suite, build.name)
    derived = [replace(topic, name=f"{topic.name}-{n}") for n, topic in enumerate(derived, 1)]
    for _, build in traced:
        derived = trace_topics(
            run, build, run.code.tracers[build.name], derived, Deadline(_CHECK_SECONDS)
        )
    working = (replace(t, steps=tuple(s for s in t.steps if s.reaches)) for t in derived)
    return [*(topic for topic in working if topic.steps), *suite]


def _reaching(topic: Topic, builds: int) -> Topic:
    steps = (s for s in topic.steps if len(s.reaches) < builds or any(s.reaches.values()))
    return replace(topic, steps=tuple(steps))


def _as_rows(topic: Topic) -> Iterator[TopicStep]:
    """Named as their rows will be, by which results find their steps."""
    labels = unique_labels([(step.name, "") for step in topic.steps])
    return (replace(step, name=label) for step, label in zip(topic.steps, labels, strict=True))


def _listed(step: TopicStep, functions: dict[str, set[str]]) -> TopicStep:
    reaches = {
        build: tuple(name for name in names if name in functions[build])
        for build, names in step.reaches.items()
    }
    return replace(step, reaches=reaches)


def _affinity(topic: Topic, change: Change) -> int:
    """A guess at what to try first, should the time run out."""
    names = " ".join([*change.files, *change.binaries, *change.functions[:100]])
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}", names)} - {"postgres"}
    text = script_of(topic).lower()
    return sum(100 * (word in topic.name) + min(10, text.count(word)) for word in words)
