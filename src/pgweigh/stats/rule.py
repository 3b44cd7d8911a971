"""What the rounds support, and when more of them would add nothing."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, digamma, stdtr

from pgweigh.stats.changes import Changes, Counts, Flags, Floats, for_each, student
from pgweigh.stats.intervals import ALPHA, MIN_ROUNDS, critical_t, widened
from pgweigh.stats.slow_servers import ROUNDS_FOR_ONE_SLOW

_FIRST_LOOK = 4
_STOPPING_LEVEL, _EARLY_PRECISION = 0.01, 1 / 4
"""To stop at the first look, the 99% interval must be within a quarter of the change."""
_OVERWHELMING = 10
"""Times the evidence of a verdict: a look before the sequence begins then adds few false ones."""
_FINEST = 1 / 4
"""Of the threshold: what is this precise and still unclear lies at the threshold itself."""
_LARGE_CHANGE_PRECISION = 1 / 6
"""Of the change: what is known this well needs no guard against skew."""
_SLOW_SHARE = 1 / 3
"""Of the rounds: a small change waits until so common a kind of round would have shown up."""
_WARINESS = 3
"""Times the skew that the rounds show, which a small change must withstand to stop."""
_UNSEEN_SKEW = 0.75
"""A few rounds can miss a long tail, and one look has no later rounds to find it."""
_DISSENT = 4
"""Evidence is divided by this where a round that was set aside spoke against it."""
_LATER_ROUNDS = np.unique(np.geomspace(MIN_ROUNDS, 100_000, 55).round().astype(np.int64))


@dataclass(frozen=True)
class Rule:
    threshold: float
    comparisons: int
    """Among how many the run's false verdicts are shared."""
    sequential: bool
    """The values had a say in the number of rounds."""

    def is_same(self, changes: Changes) -> Flags:
        """Even if the rounds that were set aside are really twice as common as they were here."""
        reach = abs(changes.mean) + changes.half_width
        reach = np.maximum(reach, abs(changes.mean + 2 * changes.pull))
        return np.asarray((reach < self._limit) | (reach == 0))

    def evidence(self, changes: Changes) -> Floats:
        """Of a change: an e-value, in units of `comparisons / ALPHA`. So 1 is enough alone."""
        size, df, level = abs(changes.mean), changes.df, ALPHA / self.comparisons
        toward_zero = -np.sign(changes.mean)
        repeated = self.looked_repeatedly(changes)
        # Only a long tail that points toward zero can hide that nothing changed.
        unseen = _UNSEEN_SKEW * (~repeated & (changes.rounds + changes.set_aside >= MIN_ROUNDS))
        usual, tail = student(df, ALPHA), np.maximum(toward_zero * changes.skew, unseen)
        error = changes.error * widened(usual, tail, changes.rounds) / usual
        t = size / np.maximum(error, 1e-30)
        # Benjamini and Yekutieli's way to make an e-value of one look's p-value.
        harmonic = digamma(self.comparisons + 1) + np.euler_gamma
        chance = np.maximum(2 * stdtr(df, -t) * harmonic, 1e-100)
        one_look = np.where(chance <= ALPHA, level / chance, 0)
        growth = (df + 1) / 2 * np.log1p(t * t / df)
        growth -= _boundary(changes.rounds, changes.borrowed, level)
        found = np.where(repeated, np.exp(np.minimum(growth, 200)), one_look)
        found = found / np.where(toward_zero * changes.pull * changes.set_aside > 0, _DISSENT, 1)
        return np.where(size > np.maximum(self._limit, changes.half_width), found, 0)

    def looked_repeatedly(self, changes: Changes) -> Flags:
        """What ends before the sequence begins is judged as one look."""
        return self.sequential & (changes.rounds + changes.set_aside >= MIN_ROUNDS)

    def settled(self, changes: Changes) -> Flags:
        """Whether the finding is safe, whatever other rows show, and its size known well enough."""
        size, half_width, limit = abs(changes.mean), changes.half_width, self._limit
        rounds, evidence = changes.rounds + changes.set_aside, self.evidence(changes)
        t = _sequence_t(changes.rounds, changes.borrowed)
        radius = half_width * t / student(changes.df, ALPHA)
        same = self.is_same(changes) & ((size + radius < limit) | (radius <= limit * _FINEST))
        at_threshold = (radius <= limit * _FINEST) & (size <= limit) & (size + half_width >= limit)
        seen_rare = rounds >= ROUNDS_FOR_ONE_SLOW * changes.set_aside
        large = seen_rare & (radius <= size * _LARGE_CHANGE_PRECISION)
        # A long tail on one side often yields a run of close values on the other side of the
        # truth, which looks just like a small change.
        tail_seen = (1 - _SLOW_SHARE) ** rounds <= ALPHA / self.comparisons
        wary = self.evidence(replace(changes, skew=changes.skew * _WARINESS))
        changed = ((evidence >= 1) & large) | ((wary >= 1) & tail_seen & (half_width <= limit))
        later = (same & seen_rare) | at_threshold | changed
        return np.where(rounds >= MIN_ROUNDS, later, self._is_plain(changes))

    def half_width(self, changes: Changes) -> Floats:
        """To be shown. To stop for a change favours close rounds, so then it is the 99% one."""
        stopped = self.sequential & self.settled(changes) & (self.evidence(changes) >= 1)
        usual = changes.half_width
        wider = usual * student(changes.df, _STOPPING_LEVEL) / student(changes.df, ALPHA)
        # The evidence has ruled out the other sign.
        return np.where(stopped, np.minimum(wider, abs(changes.mean)), usual)

    def _is_plain(self, changes: Changes) -> Flags:
        margin = changes.error * student(changes.df, _STOPPING_LEVEL)
        first = changes.rounds + changes.set_aside == _FIRST_LOOK
        if (plain := first & (margin <= abs(changes.mean) * _EARLY_PRECISION)).any():
            plain &= self.evidence(changes) >= _OVERWHELMING
        return np.asarray(plain)

    def rounds_for_a_verdict(self, changes: Changes, bar: float) -> Floats:
        """In all, if the estimate and the noise stay as they are. Infinite if no number will do."""
        rounds = _LATER_ROUNDS[:, None]
        later = replace(changes, rounds=rounds, pull=changes.pull * changes.rounds / rounds)
        rule = replace(self, sequential=True)
        decided = rule.is_same(later) | (rule.evidence(later) >= bar)
        needed = np.where(decided & (rounds > changes.rounds), rounds + changes.set_aside, np.inf)
        return np.asarray(needed.min(0))

    @property
    def _limit(self) -> float:
        return math.log1p(self.threshold)


def discoveries(evidence: Floats) -> Counts:
    """The e-BH procedure: the largest k for which k comparisons have evidence of 1/k or more."""
    k = np.arange(1, evidence.shape[-1] + 1)
    return np.asarray((k * (-np.sort(-evidence) >= 1 / k)).max(-1, initial=0))


def time_to_look(rounds: int, builds: int) -> bool:
    """When each build has had each place equally often, unless that takes half as long again."""
    missing = -rounds % builds
    return rounds >= _FIRST_LOOK and (missing == 0 or missing > rounds / 2)


def needed_t(rounds: int) -> float:
    """The |t| that gives a lone comparison its verdict, after so many adaptive rounds."""
    if rounds < MIN_ROUNDS:
        return critical_t(rounds, ALPHA)
    return float(_sequence_t(np.array([rounds]), np.array([0]))[0])


def _sequence_t(rounds: Counts, borrowed: Counts) -> Floats:
    """The |t| that chance exceeds in 5% of all runs, at any look, however many there are."""
    df = np.maximum(rounds - 1, 1) + borrowed
    return np.sqrt(df * np.expm1(2 * _boundary(rounds, borrowed, ALPHA) / (df + 1)))


def _boundary(rounds: Counts, borrowed: Counts, level: float) -> Floats:
    """Of Lai's (1976) martingale, for the log of (1 + t^2/df)^((df + 1)/2).

    Cut off at this boundary and divided by its mean at the first look, it is an e-value.
    """

    def at_first(df: Counts) -> Floats:
        return np.asarray(-(df + 1) / 2 * np.log(betaincinv(df / 2, 1.5, level)))

    first = for_each(MIN_ROUNDS - 1 + borrowed, at_first)
    return np.asarray(first + np.log(rounds / MIN_ROUNDS) / 2)
