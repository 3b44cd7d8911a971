"""The pure parts: slicing a set-up, growing a statement, suspects and findings."""

import math

import pytest

from pgweigh.analysis import Observation, Result
from pgweigh.analysis.findings import findings
from pgweigh.analysis.screening import suspicion, wants_another_look
from pgweigh.builds.source_tree import SourceTree
from pgweigh.model import Topic, TopicStep
from pgweigh.reviewing import suspects
from pgweigh.reviewing.derived import tree_tests, with_more_data
from pgweigh.reviewing.derived.choosing import chosen
from pgweigh.reviewing.derived.weighing import COUNT, Example, drafts
from pgweigh.reviewing.slicing import needed_setup

SETUP = [
    "create table a (x int primary key);",
    "create table b (x int references a);",
    "create table c (x int) partition by list (x);",
    "create table c1 partition of c default;",
    "create function f() returns int return (select max(x) from c);",
    "insert into a values (1);",
    "create index on b (x);",
    "vacuum analyze;",
]


@pytest.mark.parametrize(
    ("step", "kept"),
    [("select 1;", [7]), ("select f();", [2, 3, 4, 7]), ("delete from a;", [0, 1, 5, 6, 7])],
)
def test_a_set_up_is_cut_down_to_what_a_step_depends_on(step, kept):
    assert needed_setup(SETUP, step) == tuple(SETUP[index] for index in kept)


def result(step, *ratios, metric="time", base=1.0, **fields):
    looks = tuple(Observation(0, "timing", 0, base, base * r, True, None) for r in ratios)
    kind = "time" if metric == "time" else "count"
    values = {"ratio": ratios[0], "baseline_value": base, "value": base * ratios[0]}
    return Result(
        "t",
        step,
        {},
        metric,
        "s",
        "a",
        "b",
        0.03,
        kind,
        "lower",
        observations=looks,
        **values,
        **fields,
    )


@pytest.mark.parametrize(
    ("look", "sign"),
    [
        (result("s", 1.1, 1.08, 1.12, 1.0), 1),
        (result("s", 0.5, 0.5), -1),
        (result("s", 1.2, 1.0, 0.99), 0),
        (result("s", 1.1, 0.9, 1.1, 1.1), 0),
        (result("s", 3, metric="wal_bytes", base=100), 0),
        (result("s", 1.1, metric="wal_bytes", base=1e6), 1),
        (result("s", 1.1, metric="memory", base=2e6), 0),
    ],
)
def test_a_suspect_is_changed_in_most_looks_and_by_more_than_noise(look, sign):
    assert (suspicion(look) > 0) - (suspicion(look) < 0) == sign


@pytest.mark.parametrize(
    ("ratios", "more"), [([1.01], False), ([1.1], True), ([2, 2], False), ([1.1] * 4, False)]
)
def test_only_what_is_in_doubt_gets_another_look(ratios, more):
    assert wants_another_look([*map(math.log, ratios)], 0.03, at_least=1) == more


def step(name, *functions):
    return TopicStep(name, f"select '{name}';", reaches={"b": functions})


def test_twenty_steps_with_one_cause_make_one_finding():
    steps = [*(step(f"s{n}", "f") for n in range(20)), step("other", "g"), step("gain", "f")]
    rows = [result(each.name, 1.5, verdict="worse", changed=True) for each in steps[:21]]
    rows += [result("gain", 0.2, verdict="better", changed=True), result("s0", 1, metric="memory")]
    found = findings(rows, {("t", each.name): each for each in steps}, [])
    assert [(f.verdict, len(f.results), f.changed_functions) for f in found] == [
        ("worse", 20, ("f",)),
        ("worse", 1, ("g",)),
        ("better", 1, ("f",)),
    ]


def test_a_second_cause_is_confirmed_before_more_steps_of_the_first():
    steps = (*(step(f"s{n}", "f") for n in range(20)), step("other", "g"))
    looks = [*(result(s.name, 1.5, 1.5) for s in steps[:20]), result("other", 1.2, 1.2)]
    chosen = suspects.to_confirm([Topic("t", (), steps)], looks, narrowed=True)
    assert "t/other" in [topic.name for topic in chosen[:4]]
    assert len(chosen) < 10


def test_expressions_get_many_rows_and_each_literal_grows():
    sql = "select '{1,2}'::int[] && array[3], 1.5::numeric(4,1)"
    first, *others = drafts(Example("test", (), sql, frozenset(), "name"))
    assert "$1::int[] && array[$2::int], $3::numeric::numeric(4,1)" in first.template
    assert f"generate_series(1, {COUNT})" in first.template
    assert any("608,609}'" in draft.template for draft in others)


def test_test_statements_that_could_reach_outside_are_never_run(tmp_path):
    text = """create temp table t (a int);
        \\set filename :abs_srcdir '/data/t.data'
        copy t from :'filename';
        \\! touch x
        copy t to '/tmp/x';
        copy t from program 'id';
        select dblink_connect('dbname=postgres');
        create server s foreign data wrapper postgres_fdw;
        alter system set work_mem = 1;
        select 1 \\gexec
        table t;"""
    source = SourceTree({}, lambda _: [], "source").with_file("x/data/t.data", b"1\n", False)
    statements = tree_tests.statements_of(
        tree_tests.TestFile("x/sql/a.sql", text, None), source, tmp_path
    )
    assert list(statements) == ["create table t (a int);", "copy t from stdin;\n1\n\\.", "table t;"]


def test_functions_that_changed_through_one_header_are_one_cause():
    steps = {("t", name): step(name, name) for name in "fg"}
    rows = [result(name, 1.5, verdict="worse", changed=True) for name in "fg"]
    assert [len([*findings(rows, steps, [], unedited)]) for unedited in ((), ("f", "g"))] == [2, 1]


def test_a_statement_that_takes_a_branch_which_the_suite_lacks_is_chosen_first():
    examples = [Example("t", (), f"select {n}", frozenset({"f", "f+1"}), "") for n in range(50)]
    examples[31] = Example("t", (), "select 'rare'", frozenset({"f", "f+9"}), "")
    first, *others = chosen(examples, ["f"], {"f", "f+1"})
    assert (first.sql, first.reached, len(others)) == ("select 'rare'", {"f+9"}, 3)


def test_the_few_steps_that_execute_a_change_are_tried_on_more_data():
    setup = ("create table t as select generate_series(1, 500);", "create table u ();")
    steps = (TopicStep("s", "table t;", reaches={"b": ("f",)}), step("unrelated"))
    (grown,) = with_more_data([Topic("t", setup, steps)], "b")
    assert grown.setup == ("create table t as select generate_series(1, 3000);",)
    assert [each.name for each in grown.steps] == ["s, 6 times the data"]
