import math
from dataclasses import replace

import pytest
from made_up_runs import MACHINE, POINT, build, finished, near, never_finished, rounds, run

from pgweigh.analysis import analyse
from pgweigh.errors import BadInput
from pgweigh.model import CheckResult, Ending, Failure, Note, Outline, Point


def sides(before, after):
    return {"master": before, "patch": after}


def slower(factor):
    return {"q": sides([1.0] * 6, near(factor))}


def only(records, *builds, **fields):
    (result,) = analyse(run(records, *builds, **fields)).results
    return result


def judged(before, after, metric="time"):
    return only(finished({("q", metric): sides(before, after)}))


def says(notes, words):
    return any(words in note for note in notes)


@pytest.mark.parametrize(
    ("metric", "factor", "verdict", "changed"),
    [
        ("time", 1.1, "worse", True),
        ("time", 0.9, "better", True),
        ("time", 1.01, "same", False),
        ("tps", 1.1, "better", True),
        ("wal_bytes", 1.01, "worse", True),
        ("balance", 1.1, "unclear", True),
    ],
)
def test_the_verdict_follows_the_metrics_direction_and_threshold(metric, factor, verdict, changed):
    result = judged([1.0] * 6, near(factor), metric)
    assert (result.verdict, result.changed) == (verdict, changed)
    assert result.interval[0] < factor < result.interval[1]


def test_the_runs_threshold_outranks_the_default():
    assert only(finished(slower(1.1)), threshold=0.2).verdict == "same"


def test_values_are_paired_by_round_and_agree_with_the_ratio():
    result = judged([1, 2, None, 8, 3, math.nan], [2, 4, 100, 16, None, 5])
    assert (result.rounds, result.ratio) == (3, pytest.approx(2))
    assert result.value / result.baseline_value == pytest.approx(2)


@pytest.mark.parametrize(
    ("before", "after", "ratio", "verdict"),
    [
        ([0] * 6, [0] * 6, None, "same"),
        ([0] * 6, near(50), None, "worse"),
        (near(50), [0] * 6, 0, "better"),
        ([0] * 6, [0, 0, 0, 90, 0, 0], None, "unclear"),
        ([-10] * 6, [-20] * 6, 2, "better"),
        ([-10] * 6, [10] * 6, -1, "worse"),
    ],
)
def test_zeros_and_negative_values_get_sound_verdicts(before, after, ratio, verdict):
    result = judged(before, after, "wal_bytes")
    assert (result.ratio, result.verdict) == (ratio, verdict)


def test_a_count_that_never_varies_is_exact():
    result = judged([1000] * 6, [1053] * 6, "wal_bytes")
    assert (result.exact, result.value, result.interval) == (True, 1053, (1.053, 1.053))


def test_one_round_gives_no_interval_and_no_verdict():
    result = judged([1], [9])
    assert (result.ratio, result.interval, result.verdict) == (9, None, "unclear")


def test_one_build_alone_is_just_measured():
    result = only(finished({"q": {"18": near(2)}}), ["18"])
    assert (result.baseline, result.ratio, result.verdict) == ("18", None, "unclear")
    assert result.value_interval[0] < 2 < result.value_interval[1]


def test_a_step_that_fails_on_one_side_keeps_its_row_and_the_other_value():
    note = Note("The step failed.", "q", build="patch", level="warning")
    result = only(finished({"q": {"master": [2] * 6}}, notes=(note,)))
    assert (result.baseline_value, result.value, result.ratio) == (2, None, None)
    assert result.warnings == ("patch: The step failed.",)


@pytest.mark.parametrize(
    ("voided", "verdicts"), [("a", ["unclear", "unclear"]), ("b", ["unclear", "worse"])]
)
def test_a_voiding_note_reaches_the_comparisons_of_its_build(voided, verdicts):
    cells = {"q": {"a": [1] * 6, "b": near(2), "c": near(2)}}
    note = Note("Tables may be empty.", "q", build=voided, level="voids")
    results = analyse(run(finished(cells, notes=(note,)), "abc")).results
    assert [result.verdict for result in results] == verdicts


def test_notes_of_rounds_are_merged_and_none_is_lost():
    notes = (Note("Seen.", "q"), Note("Astray.", "gone"))
    analysis = analyse(
        run([*rounds(slower(2), notes=notes), Ending(POINT, "fixed"), Note("Bare.")])
    )
    assert analysis.results[0].notes == ("Seen.",)
    assert analysis.notes == ("Bare.", "gone: Astray.")


def test_another_baseline_turns_the_ratio_round():
    data = run(finished(slower(2)))
    (result,) = analyse(data, "patch").results
    assert (result.build, result.verdict) == ("master", "better")
    with pytest.raises(BadInput, match="master, patch"):
        analyse(data, "pathc")


def test_a_reference_build_may_be_worse():
    assert analyse(run(finished(slower(2)))).any_worse
    assert not analyse(
        run(finished(slower(2)), ["master", build("patch", reference=True)])
    ).any_worse


def test_disturbed_rounds_are_listed_and_not_counted():
    noisy = rounds({"q": sides([1], [50])}, first=6, disturbance="steal")
    analysis = analyse(run(finished(slower(1)) + noisy))
    assert (analysis.results[0].rounds, analysis.results[0].verdict) == (6, "same")
    assert [(r.round, r.counted) for r in analysis.disturbed] == [(6, False)]


def test_a_machine_that_is_never_quiet_still_gives_a_result_that_says_so():
    analysis = analyse(run(finished(slower(2), disturbance="steal")))
    assert analysis.results[0].verdict == "worse"
    assert says(analysis.warnings, "never quiet")


def test_a_round_that_was_stored_twice_counts_once():
    assert only(finished(slower(2)) + rounds(slower(2))).rounds == 6


def test_rounds_of_different_clocks_are_never_mixed():
    result = only(finished(slower(2)) + rounds(slower(1), first=6, clock="elapsed"))
    assert (result.rounds, result.clock, result.verdict) == (6, "elapsed", "same")


def test_enough_layout_rounds_alone_decide():
    layouts = rounds(slower(1), purpose="layout")
    assert only(finished(slower(1.03)) + layouts[:2]).over_layouts
    result = only(finished(slower(1.03)) + layouts)
    assert (result.verdict, result.over_layouts, result.notes) == ("same", True, ())
    result = only(finished(slower(1.03)) + layouts[:1])
    assert result.verdict == "worse"
    assert says(result.notes, "too few rounds")


@pytest.mark.parametrize(
    ("patch", "factor", "words"),
    [
        (build("patch", origin="prebuilt"), 1.03, "cannot be relinked"),
        (build("patch"), 1.03, "not measured over link orders"),
        (build("patch"), 1.08, "below 10%"),
        (build("patch"), 1.12, None),
        (build("patch", origin="prebuilt"), 1.0, None),
        (build("patch", identity="master"), 1.03, None),
    ],
)
def test_a_small_change_between_different_binaries_gets_a_footnote(patch, factor, words):
    notes = only(finished(slower(factor)), ["master", patch]).notes
    assert says(notes, words) if words else not notes


def test_rounds_that_slow_the_server_give_no_times():
    cells = slower(9) | {("q", "instructions"): sides([1e9] * 6, [2e9] * 6)}
    extra = rounds(cells, purpose="instructions") + rounds(slower(9), purpose="profile")
    time, count = analyse(run(finished(slower(1)) + extra)).results
    assert (time.verdict, count.verdict, count.method) == ("same", "worse", "valgrind")


def test_skew_and_limits_get_footnotes():
    cells = {"q": sides([1] * 10, [1.0] * 9 + [2])}
    result = only(finished(cells, reason="time limit"))
    assert says(result.notes, "skewed")
    assert says(result.hints, "resume RUN --max-time")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"assertions": True}, "Assertions are enabled in patch"),
        ({"optimized": False}, "-O0"),
        ({"compiler": "clang 18"}, "compilers differ"),
        ({"cflags": "-O3"}, "only master has -O2; only patch has -O3"),
        ({"identity": "master"}, "same build"),
        ({"notes": ("applied with fuzz",)}, "patch: applied with fuzz"),
        ({"identity": "master", "settings": {"work_mem": "1GB"}}, None),
        ({"cflags": "-O2 -Wextra -I/elsewhere"}, None),
    ],
)
def test_notes_catch_what_reviewers_catch(fields, words):
    usual = {"compiler": "gcc 12", "cflags": "-O2"}
    builds = [build("master", **usual), build("patch", **usual | fields)]
    notes = analyse(run(finished(slower(2)), builds)).notes
    assert says(notes, words) if words else not notes


def test_a_later_ending_or_check_replaces_an_earlier_one():
    failed = [Ending(POINT, "failed", Failure("crash")), CheckResult("c", "patch", None, "")]
    assert analyse(run(failed)).failures[0].message == "crash"
    analysis = analyse(run([*failed, *finished(slower(2)), CheckResult("c", "patch", True, "")]))
    assert (analysis.failures, [check.passed for check in analysis.checks]) == ((), [True])


def test_an_interrupted_run_says_so():
    analysis = analyse(run([Outline(POINT, ("q",))], points=(POINT,)))
    assert says(analysis.warnings, "unfinished")
    assert analysis.results[0].value is None


def sweep(hosts=("alpha", "alpha")):
    return [
        record
        for n, value, host in zip((128, 8192), (100, 86), hosts, strict=True)
        for record in finished(
            {("q", "tps"): sides([value] * 6, [value * value] * 6)},
            Point("w", (("n", n),)),
            host=host,
        )
    ]


def test_each_builds_change_along_a_sweep_is_unpaired():
    trends = analyse(run(sweep())).trends
    assert [(t.build, t.first, t.last, t.ratio, t.paired) for t in trends] == [
        ("master", 128, 8192, 0.86, False),
        ("patch", 128, 8192, 0.7396, False),
    ]


def test_points_on_different_hosts_are_named_and_not_compared():
    analysis = analyse(run([*sweep(("alpha", "beta")), replace(MACHINE, host="beta")]))
    assert "Measured on beta: w n=8192." in analysis.notes
    assert (analysis.trends, len(analysis.machines)) == ((), 2)


def test_a_point_that_moved_counts_only_its_last_machine():
    result = only(rounds(slower(2), host="lost") + rounds(slower(1), first=6, host="beta"))
    assert (result.verdict, result.rounds, result.host) == ("same", 6, "beta")


def test_a_disturbed_round_stays_out_when_most_of_a_few_rounds_were_quiet():
    noisy = rounds({"q": sides([1], [50])}, disturbance="steal")
    assert only(noisy + rounds(slower(1))[:3]).rounds == 3


@pytest.mark.parametrize(("factor", "over_layouts"), [(1.03, True), (1.3, False)])
def test_layout_rounds_that_were_cut_short_decide_only_small_changes(factor, over_layouts):
    layouts = rounds(slower(factor), purpose="layout")[:3]
    assert only(finished(slower(factor)) + layouts).over_layouts == over_layouts


def test_three_fixed_rounds_give_a_clear_change_its_verdict():
    cells = {f"q{n}": sides([1] * 3, [0.77, 0.781, 0.792]) for n in range(20)}
    results = analyse(run(finished(cells, reason="fixed"), fixed_rounds=3)).results
    assert {result.verdict for result in results} == {"better"}


@pytest.mark.parametrize(
    ("reason", "fixed", "words"),
    [
        ("fixed", 6, "With 40 comparisons, chance"),
        ("time limit", None, "With 40 comparisons and repeated looks, chance"),
    ],
)
def test_an_unclear_verdict_beside_an_interval_beyond_the_threshold_is_explained(
    reason, fixed, words
):
    cells = {f"q{n}": sides([1] * 6, [0.95, 1, 1.05] * 2) for n in range(40)}
    cells["q0"] = sides([1] * 6, [1.05, 1.1, 1.15] * 2)
    result = analyse(run(finished(cells, reason=reason), fixed_rounds=fixed)).results[0]
    assert (result.verdict, result.interval[0] > 1.02) == ("unclear", True)
    assert says(result.notes, words)


@pytest.mark.parametrize(
    ("spread", "words"), [(1.001, "too near the 2% threshold"), (1.5, "noise is too large")]
)
def test_a_verdict_out_of_reach_is_laid_to_the_threshold_only_if_the_interval_is_narrow(
    spread, words
):
    result = judged([1] * 6, [1.019999 * spread, 1.019999 / spread] * 3)
    assert result.verdict == "unclear"
    assert says(result.notes, words)


@pytest.mark.parametrize(
    ("before", "after", "stopped", "ratio", "verdict"),
    [
        (0.1, 4, ["patch"], 40, "worse"),
        (4, 0.1, ["master"], 0.025, "better"),
        (3, 4, ["patch"], 4 / 3, "unclear"),
        (40, 4, ["patch"], 0.1, "unclear"),
        (4, 40, ["master"], 10, "unclear"),
        (1, 40, ["master", "patch"], None, "unclear"),
    ],
)
def test_a_bound_gives_a_verdict_only_far_beyond_the_other_side(
    before, after, stopped, ratio, verdict
):
    result = only(never_finished(finished({"q": sides([before] * 3, [after] * 3)}), *stopped))
    assert (result.ratio, result.interval, result.verdict) == (ratio, None, verdict)
    assert [side.build for side in result.sides if side.lower_bound] == stopped
    assert [side.build for side in result.sides if side.interval is None] == stopped
    assert result.clock == ("elapsed" if len(stopped) == 2 else "cpu")
    assert says(result.notes, "never finished")


def test_a_bound_is_never_averaged_with_times():
    stopped = never_finished(rounds(slower(2), clock="elapsed"), "patch")
    result = only(stopped + rounds(slower(9), first=6, clock="elapsed"))
    assert (result.lower_bound, result.rounds, round(result.ratio)) == (False, 6, 9)


@pytest.mark.parametrize(
    ("note", "reason"),
    [
        (Note("No counter.", metric="instructions"), "No counter."),
        (Note("The plan differs.", "q"), "the time limit came first"),
    ],
)
def test_a_metric_that_was_asked_for_keeps_its_rows_and_says_why_they_are_empty(note, reason):
    cells = slower(2) | {"r": sides([1], [1]), ("r", "wal_bytes"): sides([1], [1])}
    outline, *rest = finished(cells, notes=(note,), reason="time limit")
    outline = replace(outline, metrics=("time", "wal_bytes", "instructions"))
    results = analyse(run([outline, *rest])).results
    empty = [result for result in results if result.value is None]
    assert [(r.step, r.metric) for r in empty] == [("q", "instructions"), ("r", "instructions")]
    assert all(says(result.notes, reason) for result in empty)


def test_a_trend_is_as_uncertain_as_its_two_ends_together():
    records = [
        record
        for n in (1, 2)
        for record in finished({"q": {"18": near(n)}}, Point("w", (("n", n),)))
    ]
    analysis = analyse(run(records, ["18"]))
    (trend,), end = analysis.trends, analysis.results[0]
    own = math.log(end.value_interval[1] / end.value)
    assert math.log(trend.interval[1] / trend.ratio) == pytest.approx(own * math.sqrt(2))
