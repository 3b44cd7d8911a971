import math
import random
from dataclasses import replace

import pytest
from made_up_runs import finished, manifest, near, rounds, run

from pgweigh.analysis import analyse, open_rows
from pgweigh.model import Note, Point


def cell(values):
    return {"master": [1.0] * len(values), "patch": values}


def noisy(chance, ratio, size, count=4):
    return cell([ratio * math.exp(chance.gauss(0, size)) for _ in range(count)])


def sweep(cells):
    points = tuple(Point("w", (("n", n),)) for n in range(len(cells)))
    pairs = zip(cells, points, strict=True)
    return [r for each, point in pairs for r in finished({"q": each}, point, reason="fixed")]


PLAIN = cell([0.589 * factor for factor in (0.88, 0.96, 1.04, 1.138)])
"""-41.1% +-11, in four rounds."""


@pytest.mark.parametrize(("ratio", "ends"), [(2, (1, 1.025)), (0.5, (0.976, 1)), (1, (1, 1))])
def test_the_far_end_of_a_change_in_slices_allows_for_their_bias(ratio, ends):
    whole = rounds({"q": cell(near(ratio))}, clock="elapsed")
    sliced = [replace(r, samples=tuple(replace(s, sliced=True) for s in r.samples)) for r in whole]
    plain, wider = (analyse(run(each)).results[0] for each in (whole, sliced))
    assert (wider.ratio, wider.verdict) == (plain.ratio, plain.verdict)
    factors = [end / usual for end, usual in zip(wider.interval, plain.interval, strict=True)]
    assert factors == pytest.approx(ends, abs=0.001)


def test_a_slow_server_is_set_aside_from_the_values_the_ratio_and_the_interval():
    values = near(1.01) * 2
    values[4] *= 0.9
    (result,) = analyse(run(finished({"q": cell(values)}), threshold=0.005)).results
    assert (result.verdict, result.rounds) == ("worse", 12)
    assert 1.007 < result.interval[0] < result.interval[1] < 1.013
    assert result.value / result.baseline_value == pytest.approx(result.ratio)
    assert [each.round for each in result.observations if not each.counted] == [4]
    assert any("Round 5 is set aside" in note for note in result.notes)


@pytest.mark.parametrize(("count", "verdict"), [(6, "unclear"), (12, "same")])
def test_a_slow_round_leaves_a_row_open_until_such_rounds_are_seen_to_be_rare(count, verdict):
    cells = {"q": cell([1.1, *near(1) * 2][:count])}
    assert analyse(run(finished(cells))).results[0].verdict == verdict
    assert bool(open_rows(manifest(), rounds(cells), "timing")) == (verdict == "unclear")


def test_a_build_that_is_often_slow_keeps_its_slow_rounds():
    values = [value * (1.1 if at % 3 else 1) for at, value in enumerate(near(1) * 4)]
    (result,) = analyse(run(finished({"q": cell(values)}))).results
    assert (result.verdict, result.ratio) == ("worse", pytest.approx(1.1 ** (2 / 3), rel=1e-3))


def test_planned_points_without_values_cost_no_verdict():
    planned = tuple(Point(f"p{n}") for n in range(500))
    results = analyse(run(finished({"q": PLAIN}), points=planned, fixed_rounds=4)).results
    assert [result.verdict for result in results if result.rounds] == ["better"]


@pytest.mark.parametrize(("others", "size"), [(0.8, 0.02), (1, 0.08)])
def test_a_plain_change_in_a_long_sweep_gains_from_other_changes_or_like_noise(others, size):
    chance = random.Random(1)
    cells = [PLAIN, *(noisy(chance, others, size) for _ in range(63))]
    assert analyse(run(sweep(cells), fixed_rounds=4)).results[0].verdict == "better"


def test_three_rounds_of_many_rows_show_the_slower_ones_and_clear_the_rest():
    chance = random.Random(1)
    cells = {f"q{n}": noisy(chance, 1.2 if n < 10 else 1, 0.015, 3) for n in range(113)}
    verdicts = [r.verdict for r in analyse(run(finished(cells), threshold=0.05)).results]
    assert [n for n, verdict in enumerate(verdicts) if verdict in ("better", "worse")] == [
        *range(10)
    ]
    assert verdicts.count("same") > 90


def test_a_settled_point_keeps_its_figures_among_noisy_ones():
    chance, steady = random.Random(1), cell(near(1))
    alone = analyse(run(sweep([steady]))).results[0]
    among = analyse(run(sweep([steady, *(noisy(chance, 1, 0.05) for _ in range(40))]))).results[0]
    assert (among.verdict, among.interval) == ("same", alone.interval)


def test_exact_counts_and_voided_rows_lend_no_verdict_to_others():
    weak = {"q": cell([1.05, 1.1, 1.15] * 2)}
    exact = {(f"e{n}", "wal_bytes"): cell([2] * 6) for n in range(50)}
    void = {f"v{n}": cell(near(2)) for n in range(20)}
    notes = tuple(Note("Failed.", step, level="voids") for step in void)
    assert analyse(run(finished(weak | exact | void, notes=notes))).results[0].verdict == "unclear"
