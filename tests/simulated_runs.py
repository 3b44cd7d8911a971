"""Puts many made-up runs through the whole rule at once. Run it for docs/statistics.md's rates."""

import math
from typing import NamedTuple

import numpy as np

from pgweigh import stats


def _spike(rng, shape):
    return rng.normal(0, 0.3, shape) + (rng.random(shape) < 0.1) * 3.18


def _normal(rng, shape):
    return rng.normal(size=shape)


def _shared(rng, shape):
    return (rng.normal(size=shape) + 2 * rng.normal(size=(shape[0], 1, shape[2]))) / math.sqrt(5)


NOISES = {
    "normal": _normal,
    "mostly shared by the rows": _shared,
    "slow servers": _normal,
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape) / math.sqrt(3),
    "exponential, both builds": lambda rng, shape: rng.laplace(size=shape) / math.sqrt(2),
    "spikes, both builds": lambda rng, shape: (_spike(rng, shape) - _spike(rng, shape)) / 2**0.5,
    "exponential, one build": lambda rng, shape: rng.exponential(size=shape) - 1,
}
"""Each is the noise in one round's log ratio, with mean 0 and standard deviation 1."""


def noise(kind, size, runs, rows, rounds, unlike=0.0):
    """`unlike` is the deviation of the log of the rows' sizes of noise."""
    rng = np.random.default_rng(1)
    values = NOISES[kind](rng, (runs, rows, rounds)) * size
    values *= rng.lognormal(0, unlike, (runs, rows, 1))
    if kind == "slow servers":
        shape = (2, runs, 1, rounds)
        baseline, build = (rng.random(shape) < 0.02) * np.log(rng.uniform(1.05, 1.15, shape))
        values += build - baseline
    return values


class Ends(NamedTuple):
    """Each by run and row."""

    mean: np.ndarray
    half_width: np.ndarray
    rounds: np.ndarray
    changed: np.ndarray
    same: np.ndarray
    settled: np.ndarray

    @property
    def any_changed(self):
        return self.changed.any(-1).mean()

    def coverage(self, truth):
        return (abs(self.mean - truth) <= self.half_width).mean()


def _changes(values):
    return stats.moderated([stats.summarise(values, stats.slow_rounds(values))])[0]


def measure(values, threshold=0.02, fixed=False):
    """Runs each row of two builds until it is settled, or the rounds run out."""
    runs, rows, most = values.shape
    rule = stats.Rule(threshold, rows, sequential=not fixed)
    seen, going = values.copy(), np.arange(runs)
    looks = [n for n in range(1, most) if stats.time_to_look(n, 2) and not fixed]
    for look, until in zip(looks, [*looks[1:], most], strict=False):
        settled = rule.settled(_changes(seen[going, :, :look]))
        seen[going, :, look:until] = np.where(
            settled[..., None], np.nan, values[going, :, look:until]
        )
        seen[going[settled.all(-1)], :, look:] = np.nan
        if not len(going := going[~settled.all(-1)]):
            break
    changes = _changes(seen)
    evidence = rule.evidence(changes)
    changed = evidence >= 1 / np.maximum(stats.discoveries(evidence), 1)[:, None]
    rounds = changes.rounds + changes.set_aside
    same, settled = rule.is_same(changes), rule.settled(changes)
    return Ends(changes.mean, rule.half_width(changes), rounds, changed, same, settled)


def null_runs(kind, size, rows, unlike=0.0, rounds=40, fixed=False, runs=None):
    runs = runs or (4000 if rows == 1 else 2000 if fixed else 400)
    return measure(noise(kind, size, runs, rows, rounds, unlike), fixed=fixed)


def planted(kind, size, change, threshold, rounds, runs=2000):
    """One row."""
    return measure(noise(kind, size, runs, 1, rounds) + math.log1p(change), threshold)


def many_queries(kind, size, rounds, runs=100):
    """The shares of runs in which just the 10 slower of 113 rows change, and of `same` rows."""
    slower = np.arange(113) < 10
    values = noise(kind, size, runs, 113, rounds, unlike=0.3) + slower[:, None] * math.log(1.2)
    ends = measure(values, 0.05)
    return (ends.changed == slower).all(-1).mean(), ends.same[:, ~slower].mean()


def _print_rates():
    sizes, tables = (0.013, 0.02, 0.03, 0.1), [(0.03, 0.5), (0.1, 0), (0.1, 0.5)]
    print("False verdicts of 1 and 20 rows, adaptive and at --rounds 6; coverage")
    for kind in NOISES:
        figures = []
        for how in ({}, {"rounds": 6, "fixed": True}):
            figures.append(max(null_runs(kind, s, 1, **how).any_changed for s in sizes))
            figures.append(max(null_runs(kind, s, 20, u, **how).any_changed for s, u in tables))
        ends = ((planted(kind, s, c, 0.02, 40), c) for s in sizes for c in (0, 0.1, -0.1))
        figures.append(min(each.coverage(math.log1p(c)) for each, c in ends))
        print(f"  {kind}:", *(f"{figure:.1%}" for figure in figures))
    for size in (0.004, 0.006):
        ends = [planted("slow servers", size, 0.01, 0.005, n) for n in (7, 8, 10, 12)]
        print(f"1% in {size:.1%} noise, by round 7, 8, 10, 12:")
        print("  found:", *(f"{each.changed.mean():.0%}" for each in ends))
        print("  and settled:", *(f"{(each.changed & each.settled).mean():.0%}" for each in ends))
    rounds = planted("slow servers", 0.006, 0.1, 0.02, 40).rounds
    print(f"10% in 0.6% noise: settled in 4 rounds {(rounds == 4).mean():.0%}")
    for size, rounds in ((0.02, 4), (0.02, 6), (0.03, 8), (0.04, 12)):
        right, same = many_queries("slow servers", size, rounds)
        print(f"113 rows, {size:.0%} noise, {rounds} rounds: right {right:.0%}, same {same:.0%}")


if __name__ == "__main__":
    _print_rates()
