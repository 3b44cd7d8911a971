import pytest

from pgweigh.counting.counts import Counts
from pgweigh.model import Leak
from pgweigh.search import growth
from pgweigh.search.contrast import Pair, Yardstick

YARDSTICK = Yardstick(0.03)


def ladder(old, new, metric="instructions", more=()):
    sides, names = (old, new), [metric, *["held"] * (metric == "memory")]
    return {
        n: Pair(
            *(Counts(**dict.fromkeys(names, side(n)), context="ExecutorState") for side in sides)
        )
        for n in sorted({*growth.sizes_up_to(1024), *more})
    }


def test_a_quadratic_term_is_told_from_a_linear_one_whatever_the_constant():
    counts = ladder(lambda n: 10**6 + 1000 * n, lambda n: 10**6 + 1000 * n + 50 * n * n)
    found = growth.growth(counts, "partitions", YARDSTICK, "instructions")
    assert (found.baseline_exponent, found.size, found.break_even) == (1, 64, None)
    assert found.exponent == pytest.approx(2, abs=0.1)


def test_a_quadratic_term_is_named_while_the_linear_one_is_still_the_larger():
    counts = ladder(lambda n: 9000 * n, lambda n: 8000 * n + 4 * n * n)
    found = growth.growth(counts, "elements", YARDSTICK, "instructions")
    assert (found.baseline_exponent, found.exponent, found.break_even) == (1, 2, 256)


def test_bytes_that_the_library_copies_are_work_where_instructions_do_not_differ():
    old, new = (Counts(instructions=10**6, copied=n) for n in (10**4, 10**8))
    assert list(YARDSTICK.differences(old, new)) == ["work"]


def test_a_step_to_another_plan_is_not_called_a_power():
    counts = ladder(lambda n: 1000 * n * n, lambda n: 1000 * n * n if n < 200 else 10**10 + n)
    assert growth.growth(counts, "joins", YARDSTICK, "instructions") is None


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


def test_a_table_that_doubles_is_no_leak():
    def table(n):
        return 9000 + (48 << (n - 1).bit_length())

    counts = ladder(lambda n: 9000, table, "memory", [growth.size_between(1024)])
    assert growth.leak(counts, "rows") is None


@pytest.mark.parametrize(
    ("counts", "stands"),
    [
        ([(1000, 1100), (1001, 1102)], True),
        ([(1000, 1020), (1000, 1020)], False),
        ([(1, 2), (1, 2)], False),
        ([(1000, 1100), (1100, 1000)], False),
        ([(1000, 3000), (1500, 2500)], False),
    ],
)
def test_a_difference_must_pass_the_threshold_be_large_enough_and_be_steady(counts, stands):
    pairs = [Pair(*(Counts(instructions=1000 * side) for side in each)) for each in counts]
    assert bool(YARDSTICK.agreed(pairs)) == stands


def test_a_parallel_query_that_only_spun_longer_does_not_differ():
    def pair(locks):
        sides = ((10**7, 1000), (3 * 10**7, locks))
        return (Counts(instructions=n, lwlocks=k, workers=2, changed=n // 9) for n, k in sides)

    assert not YARDSTICK.differences(*pair(100_000))
    assert YARDSTICK.differences(*pair(1100))
