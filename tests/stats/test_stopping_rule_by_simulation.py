"""The whole rule, from noise to verdict."""

import math

import numpy as np
import pytest
from simulated_runs import NOISES, many_queries, measure, noise, null_runs, planted

from pgweigh import stats


def test_normal_noise_crosses_the_sequence_nearly_as_often_as_allowed_in_400_rounds():
    values, n = np.random.default_rng(2).normal(size=(4000, 400)), np.arange(1, 401)
    mean, square = (np.cumsum(values**power, axis=1) / n for power in (1, 2))
    first = stats.MIN_ROUNDS - 1
    t = abs(mean[:, first:]) * np.sqrt((n - 1)[first:] / (square - mean**2)[:, first:])
    crossed = (t > [stats.needed_t(int(rounds)) for rounds in n[first:]]).any(axis=1).mean()
    assert stats.ALPHA / 3 < crossed < stats.ALPHA


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("unlike", [0, 0.5])
def test_at_most_one_table_of_six_rounds_in_twenty_has_a_false_verdict(kind, unlike):
    assert null_runs(kind, 0.1, 20, unlike, rounds=6, fixed=True).any_changed <= 0.05


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("rows", [1, 20])
def test_at_most_one_adaptive_run_in_twenty_has_a_false_verdict(kind, rows):
    assert (
        null_runs(kind, 0.05, rows, rows / 40, runs=2000 if rows == 1 else 200).any_changed <= 0.05
    )


def test_hundreds_of_rounds_add_no_false_verdicts():
    assert null_runs("normal", 0.1, 1, rounds=200, runs=300).any_changed <= 0.05


def test_one_look_at_one_row_is_students_test():
    ends = null_runs("normal", 0.3, 1, rounds=3, fixed=True)
    assert ends.any_changed == pytest.approx(0.05, abs=0.01)


def test_a_row_far_noisier_than_the_rest_keeps_its_own_noise():
    values = noise("normal", 0.01, 1000, 20, 6)
    values[:, 0] *= 10
    ends = measure(values, fixed=True)
    assert (abs(ends.mean) <= ends.half_width)[:, 0].mean() >= 0.93
    assert ends.any_changed <= 0.05


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize(("size", "change"), [(0.005, 0), (0.02, 0), (0.03, 0.1), (0.05, -0.1)])
def test_intervals_hold_the_truth_after_adaptive_stopping(kind, size, change):
    least = 0.9 if kind == "exponential, one build" else 0.93  # docs/statistics.md admits it
    ends = planted(kind, size, change, 0.02, 40, runs=4000)
    assert ends.coverage(math.log1p(change)) >= least


def test_a_change_of_twice_the_threshold_is_found_in_twelve_rounds_despite_slow_servers():
    assert planted("slow servers", 0.005, 0.01, 0.005, 12).changed.mean() >= 0.9


def test_a_plain_change_mostly_settles_in_four_rounds():
    ends = planted("slow servers", 0.006, 0.1, 0.02, 40)
    assert ends.changed.all()
    assert (ends.rounds == 4).mean() >= 0.7


def test_ten_slower_rows_among_many_are_found_in_six_rounds():
    right, same = many_queries("slow servers", 0.02, 6)
    assert right >= 0.9
    assert same >= 0.8


def test_no_change_settles_as_same():
    ends = planted("normal", 0.01, 0, 0.02, 40)
    assert ends.same.mean() >= 0.99
    assert ends.rounds.mean() <= 10


def test_a_build_that_is_slow_in_a_third_of_its_rounds_passes_only_if_none_was_seen():
    slow = np.random.default_rng(3).random((2000, 1, 40)) < 1 / 3
    ends = measure(noise("normal", 0.005, 2000, 1, 40) + slow * 0.1)
    assert ends.same[slow[:, 0, :6].any(-1)].mean() <= 0.03
    assert ends.changed.mean() >= 0.6
