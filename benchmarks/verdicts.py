"""Are the verdicts right, and how soon do they come?"""

import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections import Counter
from unittest import mock

import subjects

import pgweigh
from pgweigh import schedules
from pgweigh.workloads.sql.session import SqlSession


def _shown(result):
    low, high = (bound - 1 for bound in result.interval)
    return f"{result.ratio - 1:+.2%} ({low:+.2%} to {high:+.2%}), {result.rounds} rounds"


def same_build(directory, size):
    results = [subjects.CPU.weigh(directory, 0) for _ in range(10)]
    largest = max(abs(result.ratio - 1) for result in results)
    print("Same build on both sides:", *(result.verdict for result in results))
    print(f"  the largest estimate is {largest:.2%}")


def planted(directory, size):
    for schedule in ("duet", "alternate"):
        result = subjects.CPU.weigh(directory, 10, schedule=schedule)
        print(f"10% more work under {schedule}: {_shown(result)}")
    result = subjects.SLEEP.weigh(directory, 100)
    print(f"Twice the sleep: {result.ratio:.3f}x under {result.schedule}")


def one_percent(directory, size):
    found, times, ratios = 0, [], []
    for _ in range(10):
        started = time.monotonic()
        result = subjects.CPU.weigh(directory, 1, threshold=0.005, max_time=30)
        times.append(time.monotonic() - started)
        found += result.verdict == "worse" and times[-1] <= 15
        ratios += [each.value / each.baseline_value for each in result.observations]
        print(f"  {times[-1]:.1f} s: {_shown(result)}, {result.verdict}, {result.schedule}")
    print(f"1% at --threshold 0.5%, found within 15 s: {found} of 10")
    errors = [abs(ratio - 1.01) for ratio in ratios]
    print(
        f"  half of {len(errors)} rounds were off by over {statistics.median(errors):.2%}, ", end=""
    )
    print(f"{sum(error > 0.03 for error in errors)} by over 3%, the worst by {max(errors):.1%}")


def ten_percent(directory, size):
    """The whole command, from the start of Python."""
    command = [sys.executable, "-m", "pgweigh", "run", subjects.CPU.write(directory)]
    command += ["-b", "base=18,my.units=100", "-b", "planted=18,my.units=110", "--format", "json"]
    found, times = 0, []
    for seed in range(10):
        started, own = time.monotonic(), ["--seed", str(seed), "--out", directory / str(seed)]
        finished = subprocess.run([*command, *own], check=True, capture_output=True)
        times.append(time.monotonic() - started)
        (result,) = json.loads(finished.stdout)["results"]
        found += result["verdict"] == "worse"
        print(f"  {times[-1]:.1f} s: {result['ratio'] - 1:+.1%} in {result['rounds']} rounds")
    print(f"10% was found in {found} of 10, in a median of {statistics.median(times):.1f} s")


def many_queries(directory, size):
    """Each query's work is in proportion to its rows, of which every eleventh gets a fifth more."""
    slower = range(5, 113, 11)
    lines = ["CREATE TABLE t AS SELECT generate_series(1, 100000) a;", "VACUUM ANALYZE t;"]
    for n in range(113):
        rows = f"{200 + 5 * n} * {subjects.UNITS if n in slower else 100}"
        lines.append(f"SELECT max(a % {n + 2}) FROM (TABLE t LIMIT {rows}) s;")
    (script := directory / "many.sql").write_text("\n".join(lines))
    for seed in range(3):
        started = time.monotonic()
        results = pgweigh.run(
            script,
            out=directory / f"many-{seed}",
            builds=["base=18,my.units=100", "planted=18,my.units=120"],
            options=pgweigh.Options(max_time=60, threshold=0.05, seed=seed),
        ).results
        print(f"113 queries in {time.monotonic() - started:.0f} s")
        for name, is_planted in (("slower", True), ("unchanged", False)):
            own = [each for each in results if ("my.units" in each.sql) == is_planted]
            print(f"  {name}: {dict(Counter(each.verdict for each in own))}")


def twenty_cells(directory, size):
    script = directory / "twenty.sql"
    query = "SELECT sum(g % {0}) FROM generate_series(1, {0}000) g;\n"
    script.write_text("".join(query.format(n) for n in range(2, 22)))
    false = cells = 0
    for number in range(size.null_runs):
        options = pgweigh.Options(seed=number)
        out = directory / f"twenty-{number}"
        results = pgweigh.run(script, out=out, builds=["18", "18"], options=options).results
        false += any(result.changed for result in results)
        cells += sum(result.verdict == "same" for result in results)
    print(f"Runs of 20 unchanged cells with a false verdict: {false} of {size.null_runs}")
    print(f"  {cells} of {20 * size.null_runs} cells were called the same")


def solo_intervals(directory, size):
    """The contest counts the intervals of the other two schedules."""
    results = [
        subjects.CPU.weigh(directory, percent, schedule="solo", rounds=4)
        for percent in (2, 10) * size.null_runs
    ]
    held = sum(
        result.interval[0] <= truth <= result.interval[1]
        for result, truth in zip(results, itertools.cycle((1.02, 1.1)))
    )
    print(f"95% intervals under solo that hold the truth: {held} of {len(results)}")


@contextlib.contextmanager
def _spans_inside(owner, name):
    spans, original = [], getattr(owner, name)

    def timed(*arguments):
        started = time.monotonic()
        try:
            return original(*arguments)
        finally:
            spans.append((started, time.monotonic()))

    with mock.patch.object(owner, name, timed):
        yield spans


def _covered(spans):
    seconds = reached = 0.0
    for start, end in sorted(spans):
        seconds += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return seconds


def overhead(directory, size):
    with _spans_inside(SqlSession, "run") as steps, _spans_inside(schedules, "duet") as turns:
        started = time.monotonic()
        subjects.CPU.weigh(directory, 0, rounds=1000, max_time=60)
        wall = time.monotonic() - started
    print(f"Of {wall:.0f} s, no server ran the step for {1 - _covered(steps) / wall:.1%}")
    print(f"  with the rehearsal and warm-ups, {1 - _covered(turns) / wall:.1%}")
