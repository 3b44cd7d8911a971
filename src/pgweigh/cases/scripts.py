"""A case as text: for psql, and as files that `pgweigh run` accepts."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path

from pgweigh.cases.statements import needs_its_session
from pgweigh.model import Case

_WARM_UP = 2


def warm_up(case: Case) -> int:
    return 0 if case.once else _WARM_UP


def marked_script(case: Case, repeat: int) -> str:
    """With one step. What a restart would keep of the set-up runs only once."""
    setup = list(case.setup)
    stored = next((n for n, each in enumerate(setup) if needs_its_session(each)), len(setup))
    if stored:
        setup.insert(stored, "-- pgweigh: snapshot")
    setup += [case.sql] * (not case.once)  # it was counted warm
    # A mark holds plain words; the report takes the title from the case.
    name = "-".join(re.findall(r"\w+", case.title, re.ASCII)) or "case"
    # A step needs a statement, and psql's own queries for `\d` do not count as one.
    step = [case.sql, *["select;"] * case.sql.startswith("\\")]
    marks = f"-- pgweigh: step {name} repeat={repeat}", "-- pgweigh: end\n"
    return "\n".join([*setup, marks[0], *step, marks[1]])


def write_reproducer(
    case: Case,
    repeat: int,
    metrics: list[str],
    path: Path,
    settings: Mapping[str, str],
    setup: list[str],
) -> None:
    """A study file at `path`, with its script beside it."""

    def quoted(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    path.parent.mkdir(exist_ok=True)
    script = path.with_suffix(".sql")
    script.write_text(marked_script(case, repeat), "utf-8", "surrogateescape")
    lines = [
        f"[workloads.{quoted(case.origin.rpartition('/')[2])}]",
        f"script = {quoted(script.name)}",
        *[f"setup = {quoted(setup)}"] * bool(setup),
        f"metrics = {quoted(metrics)}",
        f"warmup = {warm_up(case)}",
        "\n[settings]",
        *(f"{quoted(name)} = {quoted(v)}" for name, v in {**case.settings, **settings}.items()),
    ]
    path.write_text("\n".join(lines) + "\n", "utf-8", "surrogateescape")
