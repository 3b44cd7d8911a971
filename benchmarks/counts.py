"""How steady, quick and wide counting is: python benchmarks/counts.py cases|percent"""

import collections
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from planted import SCRIPT, with_work, write_patch

import pgweigh
from pgweigh.builds.link_kit import links_of, objects_of
from pgweigh.cases.suite import load_suite
from pgweigh.counting.build import counting_build
from pgweigh.counting.change import function_of
from pgweigh.deadline import Deadline
from pgweigh.engine.context import open_run
from pgweigh.engine.progress import Progress
from pgweigh.reviewing.bench import in_parallel
from pgweigh.reviewing.benches import benches
from pgweigh.reviewing.sources import batches_for
from pgweigh.study import review_study


def count_all(counter, batches):
    started = time.monotonic()
    counts = list(in_parallel(lambda batch: counter.count(batch, Deadline()), batches, Deadline()))
    return counts, time.monotonic() - started


def cases():
    """Counts all cases on 18 twice, the second time beside two busy processes."""
    with open_run(review_study(["18", "18"], cflags="-O2"), Progress()) as run:
        counter, batches = next(benches(run, print)).old, batches_for(run, 1, load_suite())
        first, seconds = count_all(counter, batches)
        print(f"{sum(batch.size for batch in batches)} cases in {seconds:.0f} s", flush=True)
        busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
        try:
            second, _ = count_all(counter, batches)
        finally:
            for each in busy:
                each.kill()
        pairs = [
            (counts.instructions, other.parts[number].instructions)
            for batch, one, other in zip(batches, first, second, strict=True)
            for number, counts in one.parts.items()
            if batch.parts[number].title and number in other.parts
        ]
        for share in (0, 0.001, 0.01):
            within = sum(abs(one - other) <= share * one for one, other in pairs)
            print(f"{within / len(pairs):.2%} of {len(pairs)} differ by at most {share:.1%}")
        print_reach(run, set().union(*(each.functions for each in first)))


def print_reach(run, executed):
    build = run.builds[0]
    link = links_of(build)[build.bindir / "postgres"]
    own = frozenset(objects_of([link]))
    ran = collections.defaultdict(bool)
    for key, function in counting_build(build, run.workspace.path, own).functions.items():
        ran[function.place[0], function_of(function.symbol)] |= key in executed
    print(f"{sum(ran.values())} of the backend's {len(ran)} functions were executed")
    missed = collections.Counter(Path(file).name for (file, _), done in ran.items() if not done)
    print("Most of the others are in", missed.most_common(40))


def percent():
    """One build runs a loop 1% longer, in a query that does little else."""
    folder = Path(tempfile.mkdtemp(prefix="percent-"))
    (script := folder / "query.sql").write_text(SCRIPT)
    builds = [
        f"18+{write_patch(folder / f'{n}.patch', lambda text, n=n: with_work(text, n))}"
        for n in (30000, 30300)
    ]
    for trial in range(6):  # the first compiles
        started = time.monotonic()
        run = pgweigh.run(
            script,
            builds=builds,
            metrics=["instructions"],
            options=pgweigh.Options(rounds=2, layouts="off"),
            out=folder / str(trial),
        )
        (result,) = (each for each in run.results if each.metric == "instructions")
        seconds = time.monotonic() - started
        print(f"{result.method}: {result.ratio - 1:+.4%}, {result.verdict}, {seconds:.1f} s")


if __name__ == "__main__":
    {"cases": cases, "percent": percent}[sys.argv[1]]()
