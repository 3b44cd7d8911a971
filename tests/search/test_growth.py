import pytest

from pgweigh.counting.counts import Counts
from pgweigh.model import Leak
from pgweigh.search import growth
from pgweigh.search.contrast import Pair, Yardstick, agreed

YARDSTICK = Yardstick(0.03)


def ladder(old, new, metric="instructions"):
    sides = (old, new)
    return {
        n: Pair(*(Counts(**{metric: side(n)}, context="ExecutorState") for side in sides))
        for n in growth.sizes_up_to(1024)
    }


def test_a_quadratic_term_is_told_from_a_linear_one_whatever_the_constant():
    counts = ladder(lambda n: 10**6 + 1000 * n, lambda n: 10**6 + 1000 * n + 50 * n * n)
    found = growth.growth(counts, "partitions", YARDSTICK, "instructions")
    assert (found.baseline_exponent, found.size, found.break_even) == (1, 32, None)
    assert found.exponent == pytest.approx(2, abs=0.1)


def test_a_constant_factor_has_no_growth():
    counts = ladder(lambda n: 1000 * n, lambda n: 1500 * n)
    assert growth.growth(counts, "rows", YARDSTICK, "instructions") is None


def test_a_trade_has_a_size_at_which_it_breaks_even():
    counts = ladder(lambda n: 100_000 + 1000 * n, lambda n: 3000 * n)
    assert growth.growth(counts, "rows", YARDSTICK, "instructions").break_even == 64


@pytest.mark.parametrize(
    ("old", "leak"), [(lambda n: 9000, Leak(48, "row", "ExecutorState")), (lambda n: 24 * n, None)]
)
def test_memory_is_a_leak_if_it_grows_with_the_rows_on_the_later_build_alone(old, leak):
    assert growth.leak(ladder(old, lambda n: 9000 + 48 * n, "memory"), "rows") == leak


def test_a_difference_must_pass_the_threshold_be_large_enough_and_come_twice():
    def differences(old, new):
        return YARDSTICK.differences(Counts(instructions=old), Counts(instructions=new))

    assert not differences(10**6, 1_020_000)
    assert not differences(1000, 2000)
    assert agreed(differences(10**6, 1_100_000), differences(10**6, 1_110_000))
    assert not agreed(differences(10**6, 1_100_000), differences(1_100_000, 10**6))
