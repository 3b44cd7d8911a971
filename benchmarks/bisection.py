"""Does bisect find a planted 10% slowdown among 32 commits, one of which does not compile?

python benchmarks/bisection.py [--trials 5]

Each trial has a new history, so it compiles each commit that it weighs, in the work tree of 18 at
-O2. A last one spreads the slowdown over three commits.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

from planted import SCRIPT, make_history

from pgweigh.api import bisect
from pgweigh.engine.progress import Progress

COMMITS = 32
STEPS = 10_000


class Timeline(Progress):
    """Shows where the time goes."""

    def __init__(self):
        self.started = time.monotonic()

    def say(self, text):
        print(f"{time.monotonic() - self.started:6.1f} s  {text}", flush=True)


def trial(steps, broken):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (repository := directory / "repository").mkdir()
        commits = make_history(repository, steps, broken, salt=random.randrange(1 << 30))
        script = directory / "test.sql"
        script.write_text(SCRIPT)
        timeline = Timeline()
        ends = commits[0], commits[-1]
        found = bisect(script, *ends, repo=repository, out=directory / "out", progress=timeline)
        print(found.report(), f"{time.monotonic() - timeline.started:.0f} s\n", flush=True)
        return commits, found.outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--no-spread", action="store_true", help="leave out the last trial")
    arguments = parser.parse_args()
    right = 0
    for seed in range(arguments.trials):
        # The broken commit is the first that is probed. Next to it, no search could decide.
        broken = COMMITS // 2
        places = [n for n in range(1, COMMITS + 1) if n not in (broken, broken + 1)]
        culprit = random.Random(seed).choice(places)
        steps = [STEPS + STEPS // 10 * (n >= culprit) for n in range(COMMITS + 1)]
        commits, outcome = trial(steps, {broken})
        right += outcome.culprit is not None and outcome.culprit.id == commits[culprit]
    print(f"Found the planted commit in {right} of {arguments.trials} trials", flush=True)
    spread = True
    if not arguments.no_spread:
        spread = trial([STEPS + STEPS // 10 * n for n in (0, 1, 2, 3)], ())[1].spread
        print(f"A change spread over three commits is called spread: {spread}")
    return 0 if right == arguments.trials and spread else 1


if __name__ == "__main__":
    sys.exit(main())
