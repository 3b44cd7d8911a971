"""`upgrade`: pg_upgrade from older builds gives the baseline's schema, and sound indexes."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build, Layouts, open_builds, plan_builds, with_extensions
from pgweigh.builds.cache import say_nothing
from pgweigh.builds.preloading import ByHand, to_preload, with_preloads
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.comparing import difference
from pgweigh.checks.memory import remembered
from pgweigh.checks.verdict import Broken, Verdict, counted, listed
from pgweigh.checks.workloads import after_workload, workload_key
from pgweigh.cluster import Psql, Server
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput
from pgweigh.model import Point
from pgweigh.study import (
    BaseWorkload,
    Study,
    UpgradeCheck,
    points,
    settings_for,
    workload_at,
)
from pgweigh.study.substitution import placeholders
from pgweigh.workloads import PointContext, Side
from pgweigh.workloads.snapshots import setup_variables
from pgweigh.workloads.upgrade.workload import UpgradeSpec

_CATALOG_INDEXES = """
SELECT c.oid, c.relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_am a ON a.oid = c.relam
WHERE c.relkind = 'i' AND a.amname = 'btree' AND c.oid < 16384 ORDER BY 2
"""
_HEAP_IS_CHECKED_SINCE = 11
# The key of \restrict is random.
_NOT_SCHEMA = re.compile(r"^(?:\\(?:un)?restrict |-- Dumped (?:from|by) ).*\n", re.MULTILINE)


@dataclass(frozen=True)
class Upgraded:
    schema: str
    indexes: int
    corruption: dict[str, str]
    """What amcheck said, by DATABASE.INDEX."""


def check(bench: Bench, spec: UpgradeCheck, subject: Subject) -> Verdict:
    baseline = bench.baseline
    # Two releases of pg_dump word one schema differently.
    newest = max((baseline.build, subject.build), key=lambda build: build.major)
    dumper = newest if baseline.build.major != subject.build.major else None
    problems: dict[str, list[str]] = {}
    logs = []
    plans = plan_builds(spec.old, say=bench.say)
    with open_builds(plans, bench.workspace.path, bench.say) as olds:
        for old in olds:
            observe = functools.partial(_observe, bench, spec, old, dumper)
            try:
                before, after = (
                    (None, observe(subject))
                    if subject is baseline
                    else bench.both(subject, observe)
                )
            except Broken as error:
                found = {"the upgrade fails": f"{error}\n"}
            else:
                found = find_problems(before, after, baseline.name, subject.name)
            for problem, log in found.items():
                problems.setdefault(problem, []).append(old.name)
                logs.append(f"=== from {old.name}: {problem}\n{log}")
    if problems:
        parts = [f"from {listed(names)}: {problem}" for problem, names in problems.items()]
        return Verdict(False, "; ".join(parts), "".join(logs))
    tables = counted(len(re.findall(r"^CREATE (?:\w+ )?TABLE ", after.schema, re.M)), "table")
    same = f" as on {baseline.name}" if before else ""
    faulty = {index.rpartition(".")[2] for index in after.corruption}  # on the baseline too
    clean = f"{after.indexes - len(faulty)} of {after.indexes} catalog indexes clean"
    return Verdict(True, f"from {', '.join(old.name for old in olds)}: {tables}{same}, {clean}")


def find_problems(
    before: Upgraded | None, after: Upgraded, baseline: str, name: str
) -> dict[str, str]:
    """Each in a few words, with its log."""
    problems = {}
    if before and (diff := difference(before.schema, after.schema, baseline, name)):
        problems[f"the schema differs from {baseline}'s"] = diff
    if new := [i for i in after.corruption if not (before and i in before.corruption)]:
        indexes = listed(index.rpartition(".")[2] for index in new)
        log = "".join(f"{index}: {after.corruption[index]}\n" for index in new)
        problems[f"amcheck faults {indexes}"] = log
    return problems


def _observe(
    bench: Bench, spec: UpgradeCheck, old: Build, dumper: Build | None, subject: Subject
) -> Upgraded:
    if old.major > subject.build.major:
        raise BadInput(f"pg_upgrade cannot go back from {old.name} to {subject.name}")
    if not (subject.build.bindir / "pg_upgrade").exists():
        raise BadInput(f"{subject.name} has no pg_upgrade")
    dumper = dumper or subject.build
    context = _context(bench, spec, old, subject)
    (side,) = context.sides

    def observe() -> Upgraded:
        with after_workload(context, side) as server:
            return Upgraded(_dump(dumper, server), *_check_indexes(bench.client, server))

    key = ("upgrade", workload_key(context, side), dumper.info.identity)
    return remembered(Upgraded, key, observe)


def _schema(study: Study, spec: UpgradeCheck) -> tuple[BaseWorkload, Point]:
    """The workload whose set-up makes the schema, at its first point."""
    if not study.workloads:
        return BaseWorkload(setup=spec.setup), Point("")

    def fitness(point: Point) -> tuple[bool, ...]:
        each = study.workloads[point.workload]
        return (bool(each.setup), each.setup == spec.setup, bool(each.old_build()))

    point = max(points(study), key=fitness)  # the first of the fittest
    workload = workload_at(study, point)
    script = workload.own_setup()
    return workload.model_copy(update={"setup": spec.setup or workload.setup or script}), point


def _context(bench: Bench, spec: UpgradeCheck, old: Build, subject: Subject) -> PointContext:
    """That of a study whose one workload is this upgrade."""
    source, first = _schema(bench.study, spec)
    # Other variables would only keep a cached result from being found.
    used = setup_variables(source)
    study = bench.study
    for settings in (study.settings, study.options.settings, subject.build.spec.settings):
        used.update(*map(placeholders, settings.values()))
    params = tuple((name, value) for name, value in first.params if name in used)
    workload = UpgradeSpec.model_validate(
        {
            "kind": "upgrade",
            "from": old.spec,
            "setup": source.setup,
            "vacuum": source.vacuum,
            "extensions": source.extensions,
            "settings": {"fsync": "off", **source.settings},
            "sweep": {name: (value,) for name, value in params},
        }
    )
    study = study.model_copy(update={"workloads": {"upgrade": workload}})
    point = Point("upgrade", params)
    new = subject.build
    if modules := tuple(path for path in source.extensions if isinstance(path, Path)):
        old, new = (with_extensions(b, modules, bench.workspace.path) for b in (old, new))
    settings = settings_for(study, point, new.spec)
    preloads = to_preload(new, (), ByHand.of([settings], ()))
    return PointContext(
        study=study,
        point=point,
        spec=workload,
        sides=(Side(new, with_preloads(settings, preloads)),),
        metrics=(),
        client=bench.client,
        workspace=bench.workspace,
        snapshots=bench.snapshots,
        layouts=Layouts([new], bench.workspace.path, keep_on=None),
        deadline=Deadline(),
        say=say_nothing,
        old=old,
    )


def _dump(dumper: Build, server: Server) -> str:
    finished = process.run(
        [dumper.program("pg_dumpall"), "--schema-only", "--no-password"],
        env={**dumper.env, **server.client_environment()},
    )
    schema = _NOT_SCHEMA.sub("", finished.stdout.decode(errors="backslashreplace"))
    return re.sub(r"(?m)^(CREATE TABLESPACE .* LOCATION) .*", r"\1 ...", schema)  # each copy's own


def _check_indexes(client: Build, server: Server) -> tuple[int, dict[str, str]]:
    """Of all databases. amcheck comes after the dump, which must not show it."""
    with Psql(client, server) as psql:
        databases = psql.ask("SELECT datname FROM pg_catalog.pg_database WHERE datallowconn")
        if not psql.ask("SELECT 1 FROM pg_available_extensions WHERE name = 'amcheck'"):
            raise BadInput(f"{server.build.name} has no amcheck")
    against_heap = ", true" if server.build.major >= _HEAP_IS_CHECKED_SINCE else ""
    names, corruption = set(), {}
    for (database,) in databases:
        with Psql(client, server, database=database) as psql:
            psql.command("CREATE EXTENSION IF NOT EXISTS amcheck SCHEMA pg_catalog;")
            schema = psql.ask_value(
                "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'amcheck'"
            )
            for oid, name in psql.ask(_CATALOG_INDEXES):
                names.add(name)
                query = f"SELECT {schema}.bt_index_parent_check({oid}{against_heap});"
                if errors := psql.send([query.encode()], "amcheck").errors:
                    corruption[f"{database}.{name}"] = errors[0]
    return len(names), corruption
