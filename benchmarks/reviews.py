"""Scores `pgweigh review`: python benchmarks/reviews.py seen|unseen [--confirm] [NAME ...]"""

import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pgweigh

MISTAKES = Path(__file__).parent / "mistakes"


def score(patch, out, confirm):
    """Whether it has a regression, any finding, how many of those `run` confirms, and the time."""
    builds = ["18", f"patch=18+{patch}"]
    started = time.monotonic()
    run = pgweigh.review(builds, out=out / patch.stem)
    seconds = time.monotonic() - started
    review = run.analysis.review
    confirmed = 0
    for number, finding in enumerate(review.findings if confirm else ()):
        leader = finding.results[0]
        again = pgweigh.run(
            run.directory / leader.reproducer, builds=builds, out=out / f"{patch.stem}-{number}"
        )
        same_cell = (each for each in again.results if each.metric == leader.metric)
        confirmed += any(each.verdict == leader.verdict for each in same_cell)
    leaders = [finding.results[0] for finding in review.findings]
    shown = "; ".join(f"{r.workload}: {r.step}, {r.metric} {r.ratio or 0:.2f}" for r in leaders)
    print(
        f"{patch.stem}: {seconds:.0f} s, {review.screened} cases, {len(review.problems)} problems, "
        f"{review.suspects} suspects, {len(review.undecided)} undecided, "
        f"{len(review.unexamined)} not timed. {shown}",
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


def score_all(folder, words):
    names = [word for word in words if word != "--confirm"]
    patches = [
        p for p in sorted((MISTAKES / folder).glob("*.patch")) if not names or p.stem in names
    ]
    out = Path(tempfile.mkdtemp(prefix="reviews-"))
    print(f"The runs are kept in {out}", flush=True)
    counts, seconds = zip(*(score(patch, out, names != words) for patch in patches), strict=True)
    print(dict(sum(counts, Counter())))
    print(f"Median {statistics.median(seconds):.0f} s, longest {max(seconds):.0f} s")


if __name__ == "__main__":
    part, *rest = sys.argv[1:]
    score_all(part, rest)
