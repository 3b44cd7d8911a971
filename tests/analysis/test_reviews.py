"""Every suspect ends confirmed, cleared or listed."""

import pytest
from made_up_runs import finished, near, run

from pgweigh.analysis import analyse
from pgweigh.cases.scripts import marked_script
from pgweigh.model import Blame, Case, Point, Problem, Survey, Suspect
from pgweigh.report import render
from pgweigh.script import load_script

MORE_WORK = {"instructions": (1000, 1200)}


def suspect(title, counts=MORE_WORK, **fields):
    return Suspect(title, Case("origin", title, (), "select 1;"), "patch", counts, **fields)


def timed(title, values):
    return finished({"case": {"master": near(1)[: len(values)], "patch": values}}, Point(title))


def review(*records, survey=Survey(counted=9)):  # noqa: B008
    return analyse(run([survey, *records], threshold=0.03, is_review=True))


@pytest.mark.parametrize(
    ("values", "end"),
    [
        (near(1.2), "findings"),
        (near(1.0), "cleared"),
        (near(0.98), "cleared"),
        ([1.05, 1.35], "undecided"),
        ([0.8, 1.25, 0.9, 1.1], "undecided"),
        ([], "undecided"),
    ],
)
def test_a_suspect_has_exactly_one_end(values, end):
    found = review(suspect("a"), *timed("a", values)).review
    ends = {name: len(getattr(found, name)) for name in ("findings", "cleared", "undecided")}
    assert ends == {name: int(name == end) for name in ends}


def test_more_instructions_alone_are_no_verdict_but_more_memory_is():
    cleared = review(suspect("a"), *timed("a", near(1.0)))
    memory = review(suspect("a", {"memory": (10**5, 10**6)}), *timed("a", near(1.0)))
    assert (cleared.any_worse, memory.any_worse) == (False, True)
    assert [finding.kind for finding in memory.review.findings] == ["memory"]


@pytest.mark.parametrize(("ratio", "names"), [(1.2, ["f"]), (0.8, [])])
def test_a_function_is_blamed_only_if_the_time_went_the_way_of_its_instructions(ratio, names):
    blamed = suspect("a", blame=Blame("f", "f.c", 1, 100, 300))
    (finding,) = review(blamed, *timed("a", near(ratio))).review.findings
    assert [function.name for function in [finding.function] if function] == names


@pytest.mark.parametrize(("instructions", "is_blamed"), [(190, True), (900, False)])
def test_a_new_function_is_not_blamed_for_the_work_that_it_took_over(instructions, is_blamed):
    blamed = suspect("a", blame=Blame("f", "f.c", 1, 0, instructions))
    (finding,) = review(blamed, *timed("a", near(1.2))).review.findings
    assert bool(finding.function) == is_blamed


def test_a_changed_plan_that_nothing_has_timed_is_listed():
    analysis = review(suspect("a", {}, plans=(("IndexScan",), ("SeqScan",)), alike=("o: b",)))
    assert ([r.step for r in analysis.review.undecided], analysis.review.unexamined) == (
        ["a"],
        ("o: b",),
    )
    assert render(analysis, "text").startswith("This review is unfinished.")


def test_earlier_regressions_are_fixed_or_remain_and_the_others_are_new():
    found = review(
        *(suspect("a", earlier="a"), *timed("a", near(1.2))),
        *(suspect("b", earlier="b"), *timed("b", near(1.0))),
        *(suspect("c", earlier="c"), *timed("c", [1.05, 1.35])),
        *(suspect("e"), *timed("e", near(1.5))),
        survey=Survey(earlier=("a", "b", "c", "d")),
    ).review.since
    assert (found.fixed, found.remain, found.new) == (("b", "d"), ("a", "c"), ("e",))


def test_a_different_result_is_a_failed_check():
    analysis = review(Problem(Point("origin"), "a", "patch", "different", "1\n2"))
    assert [(check.build, check.passed) for check in analysis.checks] == [("patch", False)]


@pytest.mark.parametrize("title", ['output of "bit"', "a repeat=9", "--\n'", "été"])
def test_any_title_gives_a_script_with_one_step(tmp_path, title):
    case = Case("origin", title, ("create table t ();", "set jit = off;"), "select 1;")
    (path := tmp_path / "case.sql").write_text(marked_script(case, 3))
    script = load_script(path)
    assert ([step.repeat for step in script.steps], script.snapshot_at) == ([3], 1)
