"""The standing suite, which is the study files that come with pgweigh, and users' own scripts."""

from __future__ import annotations

from collections.abc import Collection
from importlib.resources import files
from pathlib import Path

from pgweigh.cases.batch import Batch, Part, as_written
from pgweigh.errors import BadInput
from pgweigh.script import Script, find_rows, load_script
from pgweigh.study import BaseWorkload
from pgweigh.study.studyfile import read_study_file
from pgweigh.study.values import nearest

SUITE = Path(str(files("pgweigh") / "suite"))
SETTINGS = {"autovacuum": "off", "fsync": "off", "jit": "off"}
"""For the cases that bring none of their own."""


def load_suite(only: Collection[str] = ()) -> list[Batch]:
    """`only` names study files or workloads."""
    topics, known = [], []
    for file in sorted(SUITE.glob("*.toml")):
        study = read_study_file(file, None, with_builds=False).study
        known += [file.stem, *study.workloads]
        for name, workload in study.workloads.items():
            if not only or name in only or file.stem in only:
                topics.append(_topic(name, workload, study.settings))
    for name in only:
        if name not in known:
            raise BadInput(f'the suite has no part "{name}"', hint=nearest(name, known))
    return topics


def suite_helpers() -> list[str]:
    """The definitions that the suite's scripts share, as they stand in a case's set-up."""
    return [as_written(each) for each in load_script(SUITE / "helpers.sql").statements]


def _topic(name: str, spec: BaseWorkload, settings: dict[str, str]) -> Batch:
    path = spec.own_setup()
    assert path
    script = load_script(path)
    setup = [f"create extension if not exists {each} cascade;" for each in spec.extensions]
    setup += map(as_written, script.statements[: script.snapshot_at])
    steps = (Part(_text(script, step.span), step.name) for step in script.steps)
    return Batch(name, (*map(Part, setup), *steps), settings | spec.settings, kind="suite")


def script_batch(path: Path) -> Batch:
    """Each row that `pgweigh run` would measure is a case, and all before it is its set-up."""
    script = load_script(path)
    rows = {span.start: (span, row.label) for row in find_rows(script) for span in row.spans}
    parts, at = [], 0
    while at < len(script.statements):
        span, title = rows.get(at, (range(at, at + 1), ""))
        if script.statements[at].command != "timing":
            parts.append(Part(_text(script, span), title))
        at = span.stop
    return Batch(path.stem, tuple(parts), SETTINGS, builds_on_itself=True, kind="user")


def _text(script: Script, span: range) -> str:
    return "\n".join(map(as_written, script.statements[span.start : span.stop]))
