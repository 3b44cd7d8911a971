"""What changed in a file of a query set that got slower, and which settings may cure it."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pgweigh.cluster import StatementFailed
from pgweigh.compare.causes import Explained, causes, remedies
from pgweigh.probes.base import Unreadable
from pgweigh.probes.uncounted_queries import rolled_back
from pgweigh.workloads.base import Step
from pgweigh.workloads.sql.plans import with_settings
from pgweigh.workloads.sql.session import SqlSession, set_config

Setting = tuple[str, str]

_ANALYZE = "ANALYZE, BUFFERS, TIMING OFF, "
_QUICK_SECONDS = 0.3
_HOPELESS, _JITTER_SECONDS = 3, 0.001
"""A setting is dropped if it leaves so many times the baseline's time, beyond that jitter."""
_SETTINGS = """
    SELECT name, pg_catalog.current_setting(name),
           category LIKE 'Query Tuning%' OR name ~ 'work_mem|hash_mem|per_gather|^jit'
      FROM pg_catalog.pg_settings WHERE context IN ('user', 'superuser')
"""


@dataclass(frozen=True)
class Diagnosis:
    causes: list[str] | None
    """None if the step has no plans to compare."""
    hopes: list[Setting]
    """The best first. One execution is all that speaks for each."""


def diagnose(
    step: Step, baseline: SqlSession, build: SqlSession, seconds: tuple[float, float]
) -> Diagnosis:
    """`seconds` are what one execution was measured to take on each."""
    step = replace(step, settings={each.side.name: {} for each in (baseline, build)})
    for session in (baseline, build):
        session.prepare(step)
    if not (baseline.psql and build.psql):
        return Diagnosis(None, [])
    given, usual = _differing_settings(baseline, build)
    old = _executed(baseline, step, {}, 3 * seconds[0] + 1)
    new = (
        None
        if build.side.name in step.unfinished
        else _executed(build, step, {}, 3 * seconds[1] + 1)
    )
    new = new or _explain(build, step, {})
    if not (old and new and old.statements):
        return Diagnosis(None, given)
    halfway = math.sqrt(old.seconds * (new.seconds if new.ran else seconds[1]))
    limit = min(halfway, _HOPELESS * old.seconds + _JITTER_SECONDS)
    hopes: list[tuple[bool, Setting]] = []
    for name, value in dict.fromkeys(
        [*given, *usual * (old.shape != new.shape), *remedies(old, new)]
    ):
        planned = _explain(build, step, {name: value})
        is_idle = planned and (planned.shape, planned.jit_level) == (new.shape, new.jit_level)
        if not planned or (is_idle and (name, value) not in given and name != "work_mem"):
            continue
        tried = _executed(build, step, {name: value}, 2 * limit + 0.1)
        if tried and tried.seconds < limit:
            hopes.append((tried.shape != old.shape, (name, value)))
            if tried.shape == old.shape and (len(hopes) > 1 or (name, value) in given):
                break
    return Diagnosis(list(causes(old, new)), [s for _, s in sorted(hopes, key=lambda h: h[0])])


def _differing_settings(
    baseline: SqlSession, build: SqlSession
) -> tuple[list[Setting], list[Setting]]:
    """What would make the build like the baseline: of the builds' own settings, and of the rest."""
    old = {name: value for name, value, _ in baseline.player.psql.ask(_SETTINGS)}
    given, usual = [], []
    for name, value, bears_on_plans in build.player.psql.ask(_SETTINGS):
        wanted = old.get(name, "off" if value == "on" and "enable_" in name else value)
        if wanted != value and (name in baseline.side.settings or name in build.side.settings):
            given.append((name, wanted))
        elif wanted != value and bears_on_plans == "t":
            usual.append((name, wanted))
    return given, usual


def _executed(
    session: SqlSession, step: Step, settings: Mapping[str, str], seconds: float
) -> Explained | None:
    """The quickest of a few executions. None if one fails or takes longer than `seconds`."""
    limited = {**settings, "statement_timeout": f"{math.ceil(seconds * 1000)}"}
    found: list[Explained] = []
    while len(found) < 5 and sum(each.seconds for each in found) < _QUICK_SECONDS:
        if not (explained := _explain(session, step, limited, _ANALYZE)):
            return None
        found.append(explained)
    return min(found, key=lambda explained: explained.seconds)


def _explain(
    session: SqlSession, step: Step, settings: Mapping[str, str], options: str = ""
) -> Explained | None:
    psql = session.player.psql

    def each_plan() -> Iterator[Mapping[str, object]]:
        statements = session.player.script.statements[step.span.start : step.span.stop]
        for statement, own in with_settings(statements):
            with rolled_back(psql):
                for name, value in settings.items():
                    psql.ask(set_config(name, value))
                for setting in own:
                    psql.command(f"{setting.body}\n;")
                rows = psql.ask(f"EXPLAIN ({options}FORMAT JSON) {statement.explained_body}")
            yield from (plan for plan in json.loads(rows[0][0]) if isinstance(plan, dict))

    with contextlib.suppress(StatementFailed, Unreadable):
        return Explained(list(each_plan()))
    return None
