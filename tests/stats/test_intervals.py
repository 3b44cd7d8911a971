import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats as reference

from pgweigh import stats


def test_without_skew_the_interval_is_students():
    values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]
    low, high = reference.ttest_1samp(values, 0).confidence_interval()
    assert stats.estimate(values).half_width == pytest.approx((high - low) / 2)


def test_skew_widens_the_interval():
    values = [1.0, 1.1, 0.9, 1.0, 1.05, 3.0]
    low, high = reference.ttest_1samp(values, 0).confidence_interval()
    estimate = stats.estimate(values)
    assert estimate.skew == pytest.approx(reference.skew(values))
    assert estimate.half_width > 1.3 * (high - low) / 2


def test_drift_that_both_builds_share_cancels():
    baseline = [1, 3, 2, 5, 4, 9]
    comparison = stats.compare(baseline, [value * 1.1 for value in baseline])
    assert comparison.interval == pytest.approx((1.1, 1.1))


def test_small_counts_support_no_change():
    assert not stats.count_changed(6, 0, (1, 1), 0.001)
    assert stats.count_changed(60, 0, (1, 1), 0.001)
    assert stats.count_changed(0, 60, (1, 1), 0.001)
    assert not stats.count_changed(100_000, 110_000, (0.8, 1.2), 0.001)


values = st.one_of(st.just(0.0), st.floats(1e-9, 1e15), st.floats(-1e15, -1e-9))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(values, values), min_size=1, max_size=8))
def test_any_values_give_a_ratio_that_agrees_with_the_levels_and_its_interval(pairs):
    comparison = stats.compare(*zip(*pairs, strict=True))
    assert math.isfinite(comparison.change.mean)
    if comparison.ratio is not None:
        assert comparison.ratio == pytest.approx(comparison.build.value / comparison.baseline.value)
    if comparison.interval:
        slack = abs(comparison.ratio) * 1e-9
        assert comparison.interval[0] - slack <= comparison.ratio <= comparison.interval[1] + slack
