from dataclasses import replace

import pytest
from made_up_runs import build, manifest, near, never_finished, rounds, run

from pgweigh.analysis import analyse, counted_rounds, open_rows, rounds_by_row, rows_for_layouts
from pgweigh.model import Note, Point

CLEAR = {"master": [1.0] * 6, "patch": near(1.5)}
NOISY = {"master": [1.0] * 6, "patch": [0.8, 1.3, 1.0, 0.7, 1.2, 1.1]}


def still_open(done, purpose="timing", notes=(), **fields):
    return open_rows(manifest(**fields), done, purpose, notes)


def history(pattern):
    """A round for each letter: quiet, disturbed, suspended, or tolerated as in older runs."""
    kinds = {
        "q": {},
        "d": {"disturbance": "steal"},
        "s": {"disturbance": "stopped", "suspended": True},
        "t": {"tolerated": "steal"},
    }
    cell = {"q": {"master": [1.0], "patch": [2.0]}}
    return [rounds(cell, first=at, **kinds[letter])[0] for at, letter in enumerate(pattern)]


@pytest.mark.parametrize(
    ("builds", "looks"), [(2, [6, 8, 10, 12]), (3, [6, 9, 12]), (11, [5, 6, 7, 11, 12])]
)
def test_a_row_settles_after_a_full_rotation_unless_that_is_far_off(builds, looks):
    names = [f"b{number}" for number in range(builds)]
    done = rounds({"q": {name: near(1) * 2 for name in names}})
    assert [n for n in range(1, 13) if not still_open(done[:n], builds=names)] == looks


def test_cells_that_differ_by_a_round_still_settle_together():
    gap = {"master": [None, *[1.0] * 6], "patch": [1.5, *near(1.5)]}
    done = rounds({"q": gap | {"master": [1.0] * 7}, ("q", "tps"): gap})
    assert rounds_by_row(manifest(), done, "timing") == {"q": 6}
    assert still_open(done) == set()


@pytest.mark.parametrize(
    ("pattern", "fixed", "counted"),
    [
        ("qqqdqqq", None, "qqq-qqq"),
        ("qd", None, "qd"),
        ("dddqqqqqq", None, "---qqqqqq"),
        ("qqqqqddddddd", None, "qqqqq-------"),
        ("qqqqqdddddddd", None, "qqqqqdddddddd"),
        ("ssssss", None, "------"),
        ("qsssss", 3, "q-----"),
        ("dddtttttt", None, "---tttttt"),
        ("dddttt", 3, "---ttt"),
        ("qqdd", 4, "qq--"),
        ("qqddddd", 4, "qqdd---"),
        ("qdd", 4, "qd-"),
        ("dd", 1, "d-"),
    ],
)
def test_disturbed_rounds_count_only_where_they_are_needed(pattern, fixed, counted):
    done = history(pattern)
    kept = {r.spec.index for r in counted_rounds(manifest(fixed_rounds=fixed), done)}
    assert "".join(c if at in kept else "-" for at, c in enumerate(pattern)) == counted
    number = len(counted.replace("-", ""))
    assert rounds_by_row(manifest(fixed_rounds=fixed), done, "timing") == {"q": number}
    assert analyse(run(done, fixed_rounds=fixed)).results[0].rounds == number


def test_a_row_that_only_disturbed_rounds_hold_has_an_interval():
    done = rounds({"q": CLEAR}) + rounds({"r": CLEAR}, first=6, disturbance="steal")[:2]
    assert rounds_by_row(manifest(), done, "timing") == {"q": 6, "r": 2}
    assert all(result.interval for result in analyse(run(done)).results)


def test_a_row_with_only_suspended_rounds_is_open():
    assert still_open(history("ss")) == {"q"}


def test_a_new_schedule_starts_a_row_afresh_even_on_a_busy_machine():
    later = rounds({"q": NOISY}, first=6, clock="elapsed", disturbance="steal")[:2]
    solo = [
        replace(r, samples=tuple(replace(s, schedule="solo") for s in r.samples)) for r in later
    ]
    done = rounds({"q": CLEAR}, clock="elapsed") + solo
    assert (rounds_by_row(manifest(), done, "timing"), still_open(done)) == ({"q": 2}, {"q"})
    (result,) = analyse(run(done)).results
    assert (result.schedule, result.rounds) == ("solo", 2)


def test_a_row_stays_open_unless_its_cell_is_void_a_percentile_or_a_bound():
    done = rounds({"q": CLEAR, "r": NOISY})
    assert still_open(done) == {"r"}
    assert not still_open(done, notes=[Note("Failed.", "r", level="voids")])
    assert not still_open(rounds({"q": CLEAR, ("q", "latency_p99"): NOISY}))
    assert not still_open(never_finished(done, "patch"))


def test_a_bound_leaves_the_comparison_of_the_other_builds_open():
    done = never_finished(rounds({"q": NOISY | {"old": [9.0] * 6}}), "old")
    assert still_open(done, builds=["master", "patch", "old"]) == {"q"}


def test_a_fixed_number_of_rounds_is_run_whatever_they_show():
    done = rounds({"q": CLEAR, "r": NOISY})
    assert still_open(done, fixed_rounds=8) == {"q", "r"}
    assert still_open(done, fixed_rounds=6) == set()


def test_one_build_alone_settles_when_its_value_is_known():
    assert still_open(rounds({"q": CLEAR, "r": NOISY}), builds=["patch"]) == {"r"}


def test_stopping_allows_for_all_planned_points_and_the_verdict_for_those_measured():
    cell = {"q": {"master": [1.0] * 8, "patch": [1.02, 1.04, 1.03, 1.03] * 2}}
    exact = {(f"q{n}", "wal_bytes"): {"master": [5, 5], "patch": [6, 6]} for n in range(500)}
    done = rounds(cell) + rounds(exact, purpose="resources")
    for points, settled in ((1, True), (5000, False)):
        planned = tuple(Point(f"p{n}") for n in range(points))
        result = analyse(run(done, points=planned)).results[0]
        assert (not still_open(done, points=planned), result.changed) == (settled, True)


def test_counts_that_repeat_exactly_settle_in_two_rounds():
    cells = {
        ("q", "wal_bytes"): {"master": [5, 5], "patch": [6, 6]},
        ("r", "wal_bytes"): {"master": [5, 5], "patch": [6, 7]},
    }
    done = rounds({"q": NOISY}) + rounds(cells, purpose="resources")
    assert still_open(done[:-1], "resources") == {"q", "r"}
    assert still_open(done, "resources") == {"r"}


@pytest.mark.parametrize(
    ("patch", "verdict"),
    [([1.004e9, 1.00401e9], "worse"), ([1e9, 1.00001e9], "same"), ([1.004e9, 1.006e9], None)],
)
def test_nearly_constant_instructions_settle_with_a_verdict_in_two_rounds(patch, verdict):
    cells = {("q", "instructions"): {"master": [1e9, 1e9], "patch": patch}}
    done = rounds(cells, purpose="instructions")
    assert still_open(done[:1], "instructions")
    assert bool(still_open(done, "instructions")) != bool(verdict)
    assert analyse(run(done)).results[0].verdict == (verdict or "unclear")


@pytest.mark.parametrize(
    ("metric", "values", "patch", "wanted"),
    [
        ("time", near(1.0), build("patch"), True),
        ("time", near(0.97), build("patch"), True),
        ("time", near(1.12), build("patch"), True),
        ("time", near(1.2), build("patch"), False),
        ("time", near(0.8), build("patch"), False),
        ("time", [1.1, 1.5], build("patch"), True),
        ("wal_bytes", near(1.03), build("patch"), False),
        ("time", near(1.03), build("patch", origin="prebuilt"), False),
        ("time", near(1.03), build("patch", identity="master"), False),
    ],
)
def test_times_of_relinkable_code_need_layouts_unless_they_change_grossly(
    metric, values, patch, wanted
):
    done = rounds({("q", metric): {"master": [1.0] * 2, "patch": values[:2]}})
    assert rows_for_layouts(manifest(["master", patch]), done, ()) == ({"q"} if wanted else set())


def test_timing_rounds_cannot_help_a_row_that_layout_rounds_decide():
    done = rounds({"q": NOISY, "r": NOISY}) + rounds({"q": NOISY}, purpose="layout")[:2]
    assert (still_open(done), still_open(done, "layout")) == ({"r"}, {"q"})
