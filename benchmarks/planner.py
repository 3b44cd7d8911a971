"""Scores a review's corpus: python benchmarks/planner.py [equal | NAME ...]

`equal` gives the plans that differ between equal builds, and the time that planning takes. Each
other name is a planner patch, which gets a whole review. Run nothing else meanwhile.
"""

import sys
import tempfile
import time
from pathlib import Path

from planted import write_patch

import pgweigh
from pgweigh.deadline import Deadline
from pgweigh.engine.context import open_run
from pgweigh.engine.progress import Progress
from pgweigh.model import CORPUS
from pgweigh.reviewing.bench import in_parallel
from pgweigh.reviewing.benches import benches
from pgweigh.reviewing.grounds import OwnGround
from pgweigh.study.loading import review_study

COSTS = "src/backend/optimizer/path/costsize.c"
PATCHES = {
    # Building a hash table is thought to cost thirty times as much.
    "harmful-cost": (
        COSTS,
        "startup_cost += (cpu_operator_cost * num_hashclauses + cpu_tuple_cost)",
        "startup_cost += 30 * (cpu_operator_cost * num_hashclauses + cpu_tuple_cost)",
    ),
    # The two ends of a range are taken to be independent.
    "harmful-selectivity": (
        "src/backend/optimizer/path/clausesel.c",
        "s2 = rqlist->hibound + rqlist->lobound - 1.0;",
        "s2 = rqlist->hibound * rqlist->lobound;",
    ),
    # An index is no longer read backwards for the sake of its order.
    "harmful-path": (
        "src/backend/optimizer/path/indxpath.c",
        "BackwardScanDirection);\n\t\tuseful_pathkeys = truncate",
        "BackwardScanDirection);\n\t\tuseful_pathkeys = !index_clauses ? NIL : truncate",
    ),
    # A sort costs a hundredth of a percent more.
    "harmless-cost": (
        COSTS,
        "comparison_cost += 2.0 * cpu_operator_cost;",
        "comparison_cost += 2.0002 * cpu_operator_cost;",
    ),
    # A row is rounded down where it was rounded to the even number.
    "harmless-selectivity": (COSTS, "nrows = rint(nrows);", "nrows = ceil(nrows - 0.5);"),
    # A sequential scan is not tried in parallel for a table of a single page.
    "harmless-path": (
        "src/backend/optimizer/path/allpaths.c",
        "if (rel->consider_parallel && required_outer == NULL)",
        "if (rel->consider_parallel && required_outer == NULL && rel->pages > 1)",
    ),
}


def patch_file(name, folder):
    file, before, after = PATCHES[name]

    def change(text):
        assert text.count(before) == 1, name
        return text.replace(before, after)

    return write_patch(folder / f"{name}.patch", change, file)


def equal(out):
    """With an empty cache, and a setting that keeps one build's plans from standing for both."""
    study = review_study(["18", "same=18,deadlock_timeout=2s"], cflags="-O2")
    with open_run(study, Progress()) as run, tempfile.TemporaryDirectory() as cache:
        bench, deadline = next(benches(run, print)), Deadline()
        started = time.monotonic()
        ground = OwnGround(run, bench, deadline, Path(cache))
        shares = list(in_parallel(ground.plans, range(ground.shares), deadline))
        seconds = time.monotonic() - started
    pairs = [(old.parts[n], new.parts[n]) for old, new in shares for n in old.parts if n % 2]
    planned = sum(not (old.trouble or new.trouble) for old, new in pairs)
    differing = sum(old.output != new.output for old, new in pairs)
    print(f"Equal builds: {differing} of {planned} plans differ, costs and estimates included")
    print(f"Loading and planning: {seconds / 2:.1f} s for each build", flush=True)


def score(name, out):
    builds = ["18", f"patch=18+{patch_file(name, out)}"]
    started = time.monotonic()
    review = pgweigh.review(builds, out=out / name).analysis.review
    seconds = time.monotonic() - started
    worse = [finding for finding in review.findings if finding.verdict == "worse"]
    own = sum(finding.results[0].workload == CORPUS for finding in worse)
    print(f"{name}: {seconds:.0f} s, {len(worse)} regressions, {own} of them from the corpus")
    print(f"  {review.plans}")
    for leader in (finding.results[0] for finding in review.findings):
        print(f"  {leader.workload}: {leader.step}, {leader.metric} {leader.ratio or 0:.2f}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    folder = Path(tempfile.mkdtemp(prefix="planner-"))
    print(f"The runs are kept in {folder}")
    for part in sys.argv[1:] or ["equal", *PATCHES]:
        equal(folder) if part == "equal" else score(part, folder)
