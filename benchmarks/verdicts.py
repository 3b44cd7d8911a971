"""Are the verdicts right, and how soon do they come?"""

import contextlib
import itertools
import statistics
import time
from collections import Counter
from unittest import mock

import subjects
from contest import bursty_neighbour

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
    print(f"  the largest estimate is {largest:.2%}; target: none better or worse")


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
    print(f"1% at --threshold 0.5%, found within 15 s: {found} of 10; target 9")
    errors = [abs(ratio - 1.01) for ratio in ratios]
    print(
        f"  half of {len(errors)} rounds were off by over {statistics.median(errors):.2%}, ", end=""
    )
    print(f"{sum(error > 0.03 for error in errors)} by over 3%, the worst by {max(errors):.1%}")


def many_queries(directory, size):
    script = directory / "many.sql"
    query = "SELECT sum(g % {}) FROM generate_series(1, {}) g;\n"
    script.write_text("".join(query.format(n + 2, 10000 + 250 * n) for n in range(113)))
    for number, neighbour in enumerate((contextlib.nullcontext, bursty_neighbour)):
        with neighbour():
            started, options = time.monotonic(), pgweigh.Options(max_time=42)
            run = pgweigh.run(
                script, out=directory / f"many-{number}", builds=["18", "18"], options=options
            )
        intervals = [result.interval for result in run.results if result.interval]
        width = statistics.median((high - low) / 2 for low, high in intervals)
        verdicts = Counter(result.verdict for result in run.results)
        print(f"113 queries, {'beside a neighbour' if number else 'alone'}: ", end="")
        print(f"{len(intervals)} intervals in {time.monotonic() - started:.0f} s; target 45 s")
        print(f"  the median is +-{width:.1%}; {dict(verdicts)}")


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
    print(f"  with the rehearsal and warm-ups, {1 - _covered(turns) / wall:.1%}; target 15%")
