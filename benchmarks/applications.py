"""An application of 2,000 shapes with five planted changes of plan, and a log of 1 GB."""

import random
import subprocess
import sys
import time

import pgweigh

TABLES, SHAPES, PLANTED = 20, 2000, 5
SETUP = f"""
select format('create table t%s as select g id, g %% 97 kind, g * 7 %% 1000 price
                 from generate_series(1, 20000) g', n),
       format('alter table t%s add primary key (id)', n)
  from generate_series(0, {TABLES - 1}) n \\gexec
vacuum analyze;
"""
PLANTED_SQL = (
    "select count(*) from t0 a join t1 b on a.price = b.price where a.id < 300 and b.id < 3000",
    "select count(*) from t2 a join t3 b on a.kind = b.price where a.id < 500 and b.id < 2000",
    "select max(b.id) from t4 a join t5 b on a.price = b.kind where a.id < 1000 and b.id < 900",
    "select sum(a.id) from t6 a join t7 b on a.price = b.price where a.id < 700 and b.id < 700",
    "select min(b.id) from t8 a join t9 b on a.kind = b.price where a.id < 200 and b.id < 4000",
)
"""Only these join on columns without an index, so only they lose their hash joins."""
BUILDS = ["old=18,enable_mergejoin=off", "new=18,enable_mergejoin=off,enable_hashjoin=off"]
READING = """
import resource, sys, pathlib
from pgweigh.logs import read_logs
shapes = read_logs([pathlib.Path(sys.argv[1])])
print(len(shapes), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
"""


def _entry(shape, chance):
    """A few shapes have most of the calls, and half of them have parameters."""
    start = f"2026-03-02 10:15:01.120 UTC [{chance.randrange(4000, 4100)}] app@shop "
    took, key = f"LOG:  duration: {chance.random():.3f} ms", chance.randrange(1, 20000)
    sql = f"SELECT id, kind, price + {key % 7} AS c{shape}\n\tFROM t{shape % TABLES} WHERE id ="
    if shape % 2:
        return f"{start}{took}  statement: {sql} {key};\n"
    return f"{start}{took}  execute S_1: {sql} $1\n{start}DETAIL:  Parameters: $1 = '{key}'\n"


def _entries(count):
    chance, shapes = random.Random(0), range(SHAPES - PLANTED)
    popular = chance.choices(shapes, [1 / (shape + 1) for shape in shapes], k=count)
    planted = (f"LOG:  duration: 0.500 ms  statement: {sql}\n" for sql in PLANTED_SQL)
    return "".join([*(_entry(shape, chance) for shape in (*shapes, *popular)), *planted])


def application(directory, size):
    (directory / "setup.sql").write_text(SETUP)
    (log := directory / "postgresql.log").write_text(_entries(50_000))
    started = time.monotonic()
    run = pgweigh.run(log, setup=directory / "setup.sql", builds=BUILDS, out=directory / "run")
    seconds = time.monotonic() - started
    slower = sorted((r for r in run.results if r.verdict == "worse"), key=lambda r: -r.ratio)
    first = [result for result in slower[:PLANTED] if " join " in result.sql]
    cured = sum(result.cure == "enable_hashjoin=on" for result in first)
    print(
        f"Of {PLANTED} planted changes among {SHAPES:,} shapes, {len(first)} came first and "
        f"{cured} had their cure, in {seconds:.0f} s"
    )


def large_log(directory, size):
    block = _entries(200_000)
    with (log := directory / "postgresql.log").open("w") as file:
        while file.tell() < 2**30:
            file.write(block)
    started = time.monotonic()
    shapes, megabytes = subprocess.check_output([sys.executable, "-c", READING, log]).split()
    print(
        f"A log of 1 GB with {int(shapes):,} shapes: {time.monotonic() - started:.0f} s and "
        f"{int(megabytes)} MB"
    )
