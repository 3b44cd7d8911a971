"""The whole rule, from noise to verdict. Run this file to print the rates in docs/statistics.md."""

import math
import random
import sys

import pytest

from pgweigh import stats

MOST_ROUNDS = 40
NOISES = {
    "normal": lambda rng: rng.gauss(0, 1),
    "heavy-tailed": lambda rng: rng.gauss(0, 1) / math.sqrt(rng.gammavariate(1.5, 2)),
    "skewed, both builds": lambda rng: (rng.expovariate(1) - rng.expovariate(1)) / math.sqrt(2),
    "skewed, one build": lambda rng: rng.expovariate(1) - 1,
    "spikes, both builds": lambda rng: (spike(rng) - spike(rng)) / math.sqrt(2),
}
"""Each is the noise in one round's log ratio, with mean 0 and standard deviation 1."""


def spike(rng):
    return rng.gauss(0, 0.3) + (rng.random() < 0.1) * 3.18


def measure(rng, noise, size, cells=1, truth=0.0, threshold=0.02, comparisons=1):
    """One point, run until it stops: each cell's estimate and finding."""
    values = [[] for _ in range(cells)]

    def look(cell):
        change = stats.estimate(cell)
        return change, stats.judge(change, threshold, comparisons)

    for done in range(1, MOST_ROUNDS + 1):
        for cell in values:
            cell.append(truth + size * NOISES[noise](rng))
        stops = (stats.settled(c, threshold, comparisons, f) for c, f in map(look, values))
        if stats.time_to_look(done, 2) and all(stops):
            break
    return [look(cell) for cell in values]


def false_alarm_rate(noise, size, runs, points):
    """The share of runs of 20 unchanged cells that call any of them changed."""
    rng = random.Random(1)
    alarms = 0
    for _ in range(runs):
        cells = [measure(rng, noise, size, 20 // points, comparisons=20) for _ in range(points)]
        alarms += any(found in ("higher", "lower") for point in cells for _, found in point)
    return alarms / runs


def coverage(noise, size, truth, runs):
    rng = random.Random(2)
    changes = [measure(rng, noise, size, truth=truth)[0][0] for _ in range(runs)]
    return sum(abs(change.mean - truth) <= change.half_width for change in changes) / runs


def small_change(runs):
    """For a 2% change: how often 12 rounds find it, how often the rule does, and when it stops."""
    rng, truth = random.Random(3), math.log(1.02)
    twelve = [stats.estimate([rng.gauss(truth, 0.013) for _ in range(12)]) for _ in range(runs)]
    stopped = [measure(rng, "normal", 0.013, truth=truth, threshold=0.01)[0] for _ in range(runs)]
    return (
        sum(stats.judge(change, 0.01, 1) == "higher" for change in twelve) / runs,
        sum(found == "higher" for _, found in stopped) / runs,
        sum(change.rounds for change, _ in stopped) / runs,
    )


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("size", [0.03, 0.1])
def test_at_most_one_run_in_twenty_has_a_false_verdict(noise, size):
    assert false_alarm_rate(noise, size, runs=150, points=1) <= 0.05


@pytest.mark.parametrize("noise", ["normal", "skewed, one build"])
def test_false_verdicts_stay_rare_when_each_cell_stops_by_itself(noise):
    assert false_alarm_rate(noise, 0.04, runs=150, points=20) <= 0.05


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("size", "truth"), [(0.005, 0), (0.02, 0), (0.013, 0.02), (0.02, 0.1)])
def test_intervals_hold_the_truth_after_adaptive_stopping(noise, size, truth):
    assert coverage(noise, size, truth, runs=1500) >= 0.9


def test_a_change_of_twice_the_threshold_is_found_in_about_twelve_rounds():
    in_twelve, in_the_end, rounds = small_change(runs=500)
    assert in_twelve >= 0.9
    assert in_the_end >= 0.95
    assert rounds <= 13


if __name__ == "__main__":
    for name in sys.argv[1:] or NOISES:
        sizes = (0.013, 0.03, 0.05, 0.1)
        alarms = [max(false_alarm_rate(name, s, 500, p) for s in sizes) for p in (1, 20)]
        held = min(coverage(name, s, truth, 1500) for s in sizes for truth in (0, 0.02, 0.1))
        print(f"{name}: false verdicts {alarms[0]:.1%}, {alarms[1]:.1%}; coverage {held:.1%}")
    print("2% change: found by round 12, found at all, mean rounds:", small_change(2000))
