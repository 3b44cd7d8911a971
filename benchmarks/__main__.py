"""pgweigh's precision and speed, beside the other ways to measure.

    python benchmarks [--size quick|full] [PART ...]

Run nothing else meanwhile. builds.py and bisection.py, which compile a lot, are run by themselves.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import experiments
import verdicts
from agreement import agreement
from applications import application, large_log
from contest import contest
from layouts import layouts
from operations import operations, two_minutes
from scaling import scaling
from servers import servers
from set_ups import set_ups
from waiting import waiting


@dataclass(frozen=True)
class Size:
    budget: int
    """pgweigh's --max-time in each trial of the contest."""
    trials: int
    null_runs: int
    operation_budget: int
    operation_trials: int


SIZES = {"quick": Size(12, 1, 10, 25, 10), "full": Size(30, 5, 60, 60, 20)}
PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (
        verdicts.same_build,
        verdicts.planted,
        verdicts.one_percent,
        verdicts.ten_percent,
        verdicts.many_queries,
        verdicts.twenty_cells,
        verdicts.solo_intervals,
        verdicts.overhead,
        experiments.pgbench_question,
        experiments.c_step,
        experiments.extension,
        experiments.catch_up,
        contest,
        operations,
        two_minutes,
        agreement,
        waiting,
        servers,
        set_ups,
        layouts,
        scaling,
        application,
        large_log,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Parts: " + ", ".join(PARTS))
    parser.add_argument("--size", choices=SIZES, default="quick")
    parser.add_argument("parts", nargs="*", metavar="PART")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    sys.stdout.reconfigure(line_buffering=True)
    for name in arguments.parts or PARTS:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="pgweigh-benchmark-") as directory:
            PARTS[name](Path(directory), SIZES[arguments.size])
        print(f"[{name}: {time.monotonic() - started:.0f} s]\n")


main()
