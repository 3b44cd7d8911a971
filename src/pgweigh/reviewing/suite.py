"""The standing suite: the study files that come with pgweigh, as topics."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import cast

from pgweigh.errors import BadInput
from pgweigh.model import Topic, TopicStep
from pgweigh.script import Statement, load_script
from pgweigh.study.studyfile import read_study_file
from pgweigh.study.values import nearest
from pgweigh.workloads.sql.workload import SqlSpec

SUITE = Path(str(files("pgweigh") / "suite"))


def load_suite(only: Collection[str] = ()) -> list[Topic]:
    """`only` names study files or workloads."""
    topics, known = [], []
    for file in sorted(SUITE.glob("*.toml")):
        study = read_study_file(file, None, with_builds=False).study
        known += [file.stem, *study.workloads]
        for name, workload in study.workloads.items():
            if not only or name in only or file.stem in only:
                topics.append(_topic(name, cast(SqlSpec, workload), study.settings))
    for name in only:
        if name not in known:
            raise BadInput(f'the suite has no part "{name}"', hint=nearest(name, known))
    return topics


def _topic(name: str, spec: SqlSpec, settings: dict[str, str]) -> Topic:
    script = spec.load(load_script)
    texts = [as_written(statement) for statement in script.statements]
    setup = texts[: script.snapshot_at]
    missing = [
        each
        for each in spec.extensions
        if not re.search(rf"extension.* {each}\b", "\n".join(setup))
    ]
    return Topic(
        name,
        (*(f"create extension if not exists {each} cascade;" for each in missing), *setup),
        tuple(
            TopicStep(s.name, "\n".join(texts[s.span.start : s.span.stop])) for s in script.steps
        ),
        settings | spec.settings,
    )


def as_written(statement: Statement) -> str:
    data = b"".join(statement.data.chunks()) if statement.data else b""
    return f"{statement.text}\n{data.decode(errors='surrogateescape')}".strip()


def without_settings(topics: Collection[Topic], names: Collection[str]) -> Iterator[Topic]:
    """Less the steps whose own SET would hide one of these settings."""
    sets = re.compile(
        rf"\bset\s+(?:local\s+|session\s+)?(?:{'|'.join(map(re.escape, names))})\b", re.I
    )
    for topic in topics:
        if not names:
            yield topic
        elif not any(map(sets.search, topic.setup)):
            steps = tuple(step for step in topic.steps if not sets.search(step.sql))
            yield from [replace(topic, steps=steps)] if steps else []
