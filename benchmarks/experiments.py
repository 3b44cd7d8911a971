"""How soon the quick questions, C steps, extensions and replication get their verdicts."""

import time

import subjects

import pgweigh

C_STEP = """
#include "postgres.h"
#include "pgweigh.h"
#include "utils/guc.h"

static int passes;
static uint64 state = 1;
PGWEIGH_SETUP() { passes = atoi(GetConfigOption("my.units", false, false)) / 5; }
PGWEIGH_STEP(mix)
{
    for (int i = 0; i < passes; i++)
        state = (state ^ (state >> 29)) * UINT64CONST(0x9e3779b97f4a7c15);
}
"""
EXTENSION = {
    "Makefile": "MODULES = e\nEXTENSION = e\nDATA = e--1.sql\n"
    "PGXS := $(shell $(PG_CONFIG) --pgxs)\ninclude $(PGXS)\n",
    "e.control": "default_version = '1'\nmodule_pathname = '$libdir/e'\n",
    "e--1.sql": "CREATE FUNCTION mix(bigint) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';",
    "e.c": """
#include "postgres.h"
#include "fmgr.h"
PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(mix);
Datum mix(PG_FUNCTION_ARGS)
{
    uint64 state = PG_GETARG_INT64(0);
    for (int i = 0; i < UNITS * 100; i++)
        state = (state ^ (state >> 29)) * UINT64CONST(0x9e3779b97f4a7c15);
    PG_RETURN_INT64(state % 7);
}
""",
}
REPLICATION = """
[workloads.w]
kind = "replication"
mode = "{mode}"
setup = "setup.sql"
load = "load.sql"
metrics = ["time"]
"""
ROWS_IN_A_UNIT = {"physical": 10_000, "logical": 2_500}


def _trials(directory, what, limit, *files, builds, wanted=("worse",), **choices):
    found, times = 0, []
    for seed in range(10):
        out, started = directory / f"run-{what}-{seed}", time.monotonic()
        options = pgweigh.Options(seed=seed, max_time=limit)
        run = pgweigh.run(*files, builds=builds, options=options, out=out, **choices)
        times.append(time.monotonic() - started)
        result = run.results[0]
        found += result.verdict in wanted and times[-1] <= limit
        low, high = (bound - 1 for bound in result.interval)
        print(
            f"  {times[-1]:.0f} s: {result.baseline_value:.3g} {result.unit}, "
            f"{result.ratio - 1:+.1%} ({low:+.1%} to {high:+.1%}), {result.verdict}"
        )
    print(f"{what}: {found} of 10 within {limit} s, median {sorted(times)[5]:.0f} s")


def _planted(percent):
    return ["base=18,my.units=100", f"planted=18,my.units={100 + percent}"]


def pgbench_question(directory, size):
    verdicts = ("better", "worse", "same")
    builds = ["17", "18"]
    _trials(directory, "select-only", 45, builds=builds, wanted=verdicts, pgbench="select-only")


def c_step(directory, size):
    (directory / "mix.c").write_text(C_STEP)
    _trials(directory, "C step", 30, directory / "mix.c", builds=_planted(5))


def extension(directory, size):
    for units in (100, 105):
        (folder := directory / f"e{units}").mkdir()
        for name, text in EXTENSION.items():
            (folder / name).write_text(text.replace("UNITS", str(units)))
    builds = [f"18+ext:{directory}/e{units}" for units in (100, 105)]
    query = "SELECT count(mix(g)) FROM generate_series(1, 2000) g"
    _trials(directory, "extension", 30, builds=builds, sql=query)


def catch_up(directory, size):
    (directory / "setup.sql").write_text("CREATE TABLE t (a int) WITH (autovacuum_enabled = off);")
    for mode, rows in ROWS_IN_A_UNIT.items():
        unit = f"INSERT INTO t SELECT generate_series(1, {rows}); COMMIT"
        (directory / "load.sql").write_text(subjects.repeated(unit))
        (directory / "study.toml").write_text(REPLICATION.format(mode=mode))
        _trials(directory, mode, 120, directory / "study.toml", builds=_planted(10))
