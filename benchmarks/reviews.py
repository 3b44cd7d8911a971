"""Scores `pgweigh review`: python benchmarks/reviews.py seen|unseen|reach [NAME ...]"""

import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pgweigh
from pgweigh.builds.link_kit import SERVER, objects_in
from pgweigh.coverage import Tracer
from pgweigh.coverage.binaries import function_addresses, installed
from pgweigh.coverage.objects import function_of, read_object
from pgweigh.deadline import Deadline
from pgweigh.engine.context import open_run
from pgweigh.engine.progress import Progress
from pgweigh.reviewing.suite import load_suite
from pgweigh.reviewing.traced import trace_topics
from pgweigh.study import review_study

MISTAKES = Path(__file__).parent / "mistakes"


def score(patch, out):
    """Whether it has a regression, any finding, how many of those `run` confirms, and the time."""
    builds = ["18", f"patch=18+{patch}"]
    started = time.monotonic()
    run = pgweigh.review(builds, out=out / patch.stem)
    seconds = time.monotonic() - started
    review = run.analysis.review
    confirmed = 0
    for number, finding in enumerate(review.findings):
        leader = finding.results[0]
        again = pgweigh.run(
            run.directory / leader.reproducer, builds=builds, out=out / f"{patch.stem}-{number}"
        )
        same_cell = (each for each in again.results if each.metric == leader.metric)
        confirmed += next(same_cell).verdict == leader.verdict
    leaders = [finding.results[0] for finding in review.findings]
    shown = "; ".join(f"{r.workload}: {r.step}, {r.metric} {r.ratio or 0:.2f}" for r in leaders)
    print(
        f"{patch.stem}: {seconds:.0f} s, {review.screened} steps, {len(review.problems)} problems, "
        f"{confirmed} of {len(leaders)} confirmed by run. {shown}",
        flush=True,
    )
    return Counter(
        harmless=(harmless := patch.stem.startswith("harmless")),
        false_alarms=harmless and bool(leaders or review.problems),
        harmful=not harmless,
        found=not harmless and any(leader.verdict == "worse" for leader in leaders),
        findings=len(leaders),
        confirmed=confirmed,
    ), seconds


def score_all(folder, names):
    patches = [
        p for p in sorted((MISTAKES / folder).glob("*.patch")) if not names or p.stem in names
    ]
    out = Path(tempfile.mkdtemp(prefix="reviews-"))
    print(f"The runs are kept in {out}", flush=True)
    counts, seconds = zip(*(score(patch, out) for patch in patches), strict=True)
    print(dict(sum(counts, Counter())))
    print(f"Median {statistics.median(seconds):.0f} s, longest {max(seconds):.0f} s")


def reach(prefixes):
    """The share of the optimised server's functions that the suite's steps execute, when warm."""
    with open_run(review_study(["18", "18"], cflags="-O2"), Progress()) as run:
        build = run.builds[0]
        sites = {
            f"{source}:{symbol}": [(SERVER, address)]
            for (source, symbol), address in function_addresses(installed(build, SERVER)).items()
            if ".cold" not in symbol
        }
        topics = trace_topics(run, build, Tracer(sites, run.workspace), load_suite(), Deadline())
        steps = [step for topic in topics for step in topic.steps]
        ran = {function_of(name.partition(":")[2]) for s in steps for name in s.reaches[build.name]}
        areas = Counter()
        for path, owner in sorted(objects_in(build.link_kit).items()):
            if owner == SERVER:
                names = set(read_object(build.link_kit / path).symbols_by_function())
                area = path.name.partition("_")[0] if "postgres_lib" in str(path) else "other"
                areas.update({(area, "all"): len(names), (area, "ran"): len(names & ran)})
                if path.name.startswith(tuple(prefixes)):
                    print(path.name, *sorted(names - ran))
    for area in sorted({area for area, _ in areas}):
        print(f"{area}: {areas[area, 'ran']} of {areas[area, 'all']}")
    ran, every = (sum(n for (_, kind), n in areas.items() if kind == k) for k in ("ran", "all"))
    print(f"{len(steps)} steps execute {ran} of {every} functions, {ran / every:.1%}")


if __name__ == "__main__":
    part, *rest = sys.argv[1:]
    reach(rest) if part == "reach" else score_all(part, rest)
