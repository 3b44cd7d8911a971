"""Workloads whose work is a known multiple of one unit, set by the custom setting my.units.

The baseline does 100 units, so 102 units are a planted slowdown of 2%.
"""

from dataclasses import dataclass
from pathlib import Path

import pgweigh

UNITS = "current_setting('my.units')::int"


def repeated(unit):
    return f"DO $$ BEGIN FOR i IN 1..{UNITS} LOOP {unit}; END LOOP; END $$;"


@dataclass(frozen=True)
class Subject:
    name: str
    step: str
    setup: str = ""
    kind: str = "sql"

    def write(self, directory: Path) -> Path:
        (directory / "step.sql").write_text(self.step + "\n")
        study = f'[workloads.{self.name}]\nkind = "{self.kind}"\nscript = "step.sql"\n'
        if self.setup:
            (directory / "setup.sql").write_text(self.setup + "\n")
            study += 'setup = "setup.sql"\n'
        (directory / "study.toml").write_text(study + 'metrics = ["time"]\n')
        return directory / "study.toml"

    def weigh(self, directory: Path, percent: int, **options):
        runs = len(list(directory.glob("run-*")))
        run = pgweigh.run(
            self.write(directory),
            out=directory / f"run-{runs}",
            builds=["base=18,my.units=100", f"planted=18,my.units={100 + percent}"],
            options=pgweigh.Options(seed=runs, **options),
        )
        if run.errors:
            raise run.errors[0]
        return run.results[0]


CPU = Subject("cpu", repeated("PERFORM sum(g % 7) FROM generate_series(1, 10000) g"))
MEMORY = Subject(
    "memory",
    repeated(
        "PERFORM sum((SELECT v FROM t WHERE k = hashint4(i * 1000 + g) & 524287))"
        " FROM generate_series(1, 600) g"
    ),
    "CREATE TABLE t AS SELECT g k, g v, repeat('x', 100) pad FROM generate_series(0, 524287) g;\n"
    "CREATE UNIQUE INDEX ON t (k);\nVACUUM (FREEZE, ANALYZE) t;",
)
WRITE = Subject(
    "write",
    # A commit in each unit: a single flush at the end would be a cost that does not grow.
    repeated("INSERT INTO t SELECT generate_series(1, 4000); COMMIT"),
    # Nor does the filling of new WAL files, which comes in lumps of 16 MB.
    "CREATE TABLE t (a int) WITH (autovacuum_enabled = off);\n"
    "ALTER SYSTEM SET wal_init_zero = off;\nSELECT pg_reload_conf();",
)
PARALLEL = Subject(
    "parallel",
    "SELECT sum(work(a)) FROM t;",
    "CREATE TABLE t WITH (fillfactor = 10, parallel_workers = 2) AS"
    " SELECT generate_series(1, 8000) a;\nVACUUM ANALYZE t;\n"
    "CREATE FUNCTION work(a int) RETURNS int LANGUAGE plpgsql PARALLEL SAFE COST 10000 AS $$\n"
    f"BEGIN FOR i IN 1..{UNITS} * 10 LOOP a := a % 7 + i; END LOOP; RETURN a; END $$;",
)
PGBENCH = Subject(
    "pgbench",
    "SELECT work();",
    "CREATE FUNCTION work() RETURNS void LANGUAGE plpgsql AS $$\n"
    f"BEGIN FOR i IN 1..{UNITS} LOOP PERFORM sum(g) FROM generate_series(1, 300) g; END LOOP;"
    " END $$;",
    kind="pgbench",
)
SLEEP = Subject("sleep", f"SELECT pg_sleep({UNITS} / 1000.0);")
ALL = (CPU, MEMORY, WRITE, PARALLEL, PGBENCH)
