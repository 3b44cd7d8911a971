"""pgweigh, hyperfine and a median of three, each with the same time for the same planted change."""

import contextlib
import math
import statistics
import sys
import time
from collections import defaultdict

import subjects
from rivals import Rivals

import pgweigh
from pgweigh import process

EFFECTS = (0, 2, 10, 100)
CONTENDERS = ("pgweigh", "hyperfine", "median of 3")
_NEIGHBOUR = """
import random, time
random.seed(1)
block = bytearray(64 << 20)
end = time.monotonic() + 6 * 3600
while time.monotonic() < end:
    time.sleep(random.uniform(0.1, 2.0))
    burst = time.monotonic() + random.uniform(0.1, 2.0)
    while time.monotonic() < burst:
        block[:] = bytes(len(block))
"""


@contextlib.contextmanager
def bursty_neighbour():
    """Copies memory half of the time. As our child it is never taken for a disturbance."""
    neighbour = process.spawn([sys.executable, "-c", _NEIGHBOUR])
    try:
        yield
    finally:
        process.kill(neighbour)


def contest(directory, size):
    held = defaultdict(list)
    print(f"RMS error of the estimate, {size.trials} trial(s) of each effect")
    print(
        "| Workload | Machine | pgweigh | hyperfine | median of 3 | Share of the best | Seconds |"
    )
    print("|---|---|--:|--:|--:|--:|---|")
    for machine, setting in (("as it is", contextlib.nullcontext), ("neighbour", bursty_neighbour)):
        for subject in subjects.ALL:
            with Rivals(subject, directory) as rivals, setting():
                errors, seconds = _errors(subject, rivals, directory, size, held)
            rms = {name: math.sqrt(statistics.mean(e * e for e in errors[name])) for name in errors}
            share = rms["pgweigh"] / min(rms["hyperfine"], rms["median of 3"])
            cells = " | ".join(f"{rms[name]:.2%}" for name in CONTENDERS)
            used = ", ".join(f"{statistics.mean(seconds[name]):.0f}" for name in CONTENDERS)
            print(f"| {subject.name} | {machine} | {cells} | {share:.2f} | {used} |")
    for schedule, inside in held.items():
        print(f"95% intervals under {schedule} that hold the truth: {sum(inside)} of {len(inside)}")


def _weigh(subject, directory, percent, budget, held):
    try:
        result = subject.weigh(directory, percent, rounds=1000, max_time=budget)
    except pgweigh.RunFailed as error:
        print(f"{subject.name} +{percent}%: {error.message}; scored as no change")
        return 1.0
    print(result.schedule, result.rounds, result.interval, *result.notes, file=sys.stderr)
    if result.interval:
        low, high = result.interval
        held[result.schedule].append(low <= 1 + percent / 100 <= high)
    return result.ratio


def _errors(subject, rivals, directory, size, held):
    errors, seconds = defaultdict(list), defaultdict(list)
    for percent in EFFECTS * size.trials:
        truth = 1 + percent / 100
        rivals.plant(percent)
        for name in CONTENDERS:  # pgweigh first, since the others get the time that it took
            rivals.settle()
            started = time.monotonic()
            if name == "pgweigh":
                ratio = _weigh(subject, directory, percent, size.budget, held)
            else:
                measure = rivals.hyperfine if name == "hyperfine" else rivals.median_of_three
                ratio = measure(seconds["pgweigh"][-1])
            seconds[name].append(time.monotonic() - started)
            errors[name].append(math.log(ratio / truth))
            print(f"{subject.name} +{percent}% {name}: {ratio:.4f}", file=sys.stderr)
    return errors, seconds
