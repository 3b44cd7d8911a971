import pytest

from pgweigh.cases.batch import Batch, Part
from pgweigh.counting.counts import Counts
from pgweigh.reviewing.problems import may_be_a_problem
from pgweigh.reviewing.sweep import Lead
from pgweigh.search.contrast import Pair

EXPLAINS = "$$ begin execute 'explain table t'; end $$ language plpgsql;"


@pytest.mark.parametrize(
    ("set_up", "sql", "is_problem"),
    [
        (
            f"create or replace function s.Batches() returns int as {EXPLAINS}",
            "select batches()",
            False,
        ),
        (f"create function tell() returns trigger as {EXPLAINS}", "update t set a = 1", False),
        (f"create function batches() returns int as {EXPLAINS}", "select count(*) from t", True),
        ("create function batches() returns int return 1;", "select batches()", True),
    ],
)
def test_an_answer_that_tells_of_a_plan_may_change_with_the_plan(set_up, sql, is_problem):
    batch = Batch("test", (Part(set_up), Part(sql, "case")))
    pair = Pair(
        Counts(plan=("HashJoin",), answer=(1, 1)), Counts(plan=("NestLoop",), answer=(2, 2))
    )
    assert may_be_a_problem(Lead(batch, 1, pair), None) == is_problem
