"""Whole reports against files in golden/. PGWEIGH_UPDATE_GOLDEN=1 rewrites them."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from made_up_runs import POINT, build, finished, near, rounds, run

from pgweigh.analysis import analyse
from pgweigh.model import CheckResult, Ending, Failure, Note, Point, Profile
from pgweigh.report import render
from pgweigh.results import RunDirectory

GOLDEN = Path(__file__).parent / "golden"
PARENT = "INSERT INTO bench_check_constr_parent SELECT * FROM generate_series(1, :n)"
CHILD = "INSERT INTO bench_check_constr_child SELECT * FROM generate_series(1, :n * 10)"
COUNT = "SELECT count(*) FROM t"


def patch_run():
    toolchain = {"compiler": "gcc 12.2.0", "cflags": "-O2 -g", "commit": "a054b77e40d1234"}
    builds = [build("master", **toolchain), build("patch", patches=("/p/v3.patch",), **toolchain)]
    cells = {
        PARENT: {"master": [4.71] * 6, "patch": near(3.12)},
        CHILD: {"master": [6.02] * 6, "patch": near(6.03)},
        COUNT: {"master": [0.303] * 6, "patch": near(0.116)},
        (PARENT, "wal_bytes"): {"master": [127590000] * 6, "patch": [134390000] * 6},
        (CHILD, "wal_bytes"): {"master": [0] * 6, "patch": [0] * 6},
        (COUNT, "wal_bytes"): {"master": [0] * 6, "patch": [112] * 6},
    }
    plan = Note("The plan differs: Sort > GroupAggregate became Index Only Scan.", COUNT, "time")
    trunk = "main;PostgresMain;ExecInsert"
    stacks = {"patch": {f"{trunk};heap_insert": 2900, f"{trunk};ExecRelCheck": 200}}
    stacks["master"] = stacks["patch"] | {
        f"{trunk};ExecRelCheck;stringToNode;nodeRead": 500,
        f"{trunk};ExecRelCheck;stringToNode;nodeRead;pg_strtok": 1100,
    }
    records = [
        *finished(cells, notes=(plan,), load_average=1.1),
        *rounds({PARENT: {"master": [9], "patch": [3]}}, first=6, disturbance="steal time 31%"),
        *(Profile(POINT, PARENT, b, i, 1, 0.001, stacks[b]) for b in stacks for i in range(3)),
        CheckResult("regress", "patch", True, "231 of 231"),
        CheckResult("indent", "patch", False, "2 files would change", "run/artifacts/indent.diff"),
        CheckResult("warnings", "patch", None, "clang is not installed"),
    ]
    return run(
        records,
        builds,
        command="pgweigh run test.sql -b master -b patch=master+v3.patch -m wal_bytes --profile",
        pgweigh_version="0.1.0",
        created="2026-01-02T03:04:05Z",
        settings={"autovacuum": "off"},
    )


def sweep_run():
    tps = {2: (3093, 3080, 2929), 128: (3019, 3033, 567.1), 8192: (2599, 2069, 3.636)}
    records = []
    for method in ("hash", "range"):
        for n, (head, patch, old) in tps.items():
            point = Point("select", (("method", method), ("n", n)))
            sides = {"HEAD": [head] * 6, "patch": near(patch), "11": near(old)}
            if (method, n) == ("range", 8192):
                failure = Failure("server crashed", "LOG:  terminated by signal 9", "see the log")
                records.append(Ending(point, "failed", failure))
            else:
                records += finished({("select.sql", "tps"): sides}, point, clock="elapsed")
    builds = ["HEAD", "patch", build("11", version="11.22", origin="prebuilt", reference=True)]
    return run(records, builds, title="Copying partition bounds in the planner")


def series_run():
    names = ["master", "master+v3-0001-Add-a-cache.patch", "master+v3-0002-Use-the-cache.patch"]
    cells = {
        PARENT: dict(zip(names, [[4.71] * 6, near(4.86), near(3.12)], strict=True)),
        "SELECT 1/0": {},
        COUNT: dict(zip(names, [[0.3] * 6, near(0.3), near(0.1)], strict=True)),
    }
    notes = (
        Note("The step failed: division by zero.", "SELECT 1/0", level="warning"),
        Note("An earlier statement failed, so tables may be empty.", COUNT, level="voids"),
    )
    builds = [replace(build(name), assertions=True) for name in names]
    return run(finished(cells, notes=notes), builds)


def lone_run():
    cells = {COUNT: {"18": near(0.000303)}, (COUNT, "wal_bytes"): {"18": [8192] * 6}}
    return run(finished(cells, clock="elapsed"), ["18"])


def review_run():
    return RunDirectory.open(GOLDEN.parents[1] / "results/format-2").read()


def counted_run():
    return RunDirectory.open(GOLDEN.parents[1] / "results/format-3").read()


def rounded(report):
    """The last digits depend on the platform's logarithm."""
    parsed = json.loads(report, parse_float=lambda text: float(f"{float(text):.9g}"))
    for result in parsed["results"]:
        del result["observations"][1:]
    return json.dumps(parsed, indent=1) + "\n"


@pytest.mark.parametrize(
    ("make", "form", "suffix"),
    [
        *(
            (make, "text", "txt")
            for make in (patch_run, sweep_run, series_run, lone_run, review_run, counted_run)
        ),
        *((make, "markdown", "md") for make in (patch_run, sweep_run, lone_run, review_run)),
        (patch_run, "json", "json"),
    ],
)
def test_the_report_matches_its_golden_file(make, form, suffix):
    report = render(analyse(make()), form)
    report = rounded(report) if form == "json" else report
    file = GOLDEN / f"{make.__name__.removesuffix('_run')}.{suffix}"
    if os.environ.get("PGWEIGH_UPDATE_GOLDEN"):
        file.write_text(report)
    assert report == file.read_text()
