"""Every repeat has the plans and the data of the script's own execution."""

import pytest
from support import all_notes

from pgweigh.model import Round

TICKETS = """
create table ticket as select g id, case when g % 200 = 0 then 'open' else 'closed' end state
  from generate_series(1, 20000) g;
create index rare on ticket (id) where state = 'open';
create index on ticket (id);
vacuum analyze ticket;
prepare newest(text) as select id from ticket where state = $1 order by id desc limit 5;
create function newest(s text, times int) returns void language plpgsql as $$ begin
  for i in 1..times loop perform from ticket where state = s order by id desc limit 5; end loop;
end $$;
\\timing on
"""


def samples(run, metric):
    rounds = (record for record in run.data.records if isinstance(record, Round))
    return [sample for each in rounds for sample in each.samples if sample.metric == metric]


def repeated(run):
    return [sample.executions > 1 for sample in samples(run, "time")]


def rows_read(run):
    return [round(sample.value) for sample in samples(run, "rows_read")]


def test_repeats_keep_the_custom_plans_of_prepared_statements_and_functions(weigh):
    script = TICKETS + "execute newest('open');\nselect newest('open', 2);"
    run = weigh(script, ["18"], metrics=["time", "rows_read"])
    assert (rows_read(run), repeated(run)) == ([5, 10], [True, True])
    assert any("using rare" in each.plans["18"] for each in run.analysis.plans)


def test_taking_a_plan_does_not_count_as_a_call_of_a_function_that_the_planner_runs(weigh):
    script = TICKETS.replace("returns void", "returns void immutable")
    script += "".join(f"select {n}, newest('open', 1);\n" for n in range(3))
    run = weigh(script, ["18"], metrics=["time", "rows_read"])
    assert (rows_read(run), repeated(run)) == ([5] * 3, [True] * 3)


def test_a_statement_that_the_script_took_to_a_generic_plan_keeps_that_one(weigh):
    script = TICKETS.replace("\\timing on", "execute newest('closed');\n" * 6 + "\\timing on")
    run = weigh(script + "execute newest('open');", ["18"], metrics=["time", "rows_read"])
    assert (rows_read(run), repeated(run)) == ([801], [True])


@pytest.mark.parametrize(
    ("release", "statement", "rows"),
    [("18", "select newest('open', 7);", None), ("11", "execute newest('open');", 5)],
)
def test_a_step_whose_plans_cannot_be_held_runs_once(weigh, release, statement, rows):
    script = TICKETS.replace("\\timing on", "select newest('closed', 2);\n\\timing on")
    run = weigh(script + statement, [release], metrics=["time", "rows_read"])
    assert repeated(run) == [False]
    assert rows is None or rows_read(run) == [rows]


def test_repeats_leave_the_plan_of_a_later_write_alone(weigh):
    write = "create table copy as select newest('open', 1)::text;"
    run = weigh(f"{TICKETS}select newest('closed', 1);\n{write}", ["18"])
    assert repeated(run) == [False, False]


def test_a_query_that_changes_the_session_runs_once_however_it_is_hidden(weigh):
    run = weigh(
        "create temp sequence s;\ncreate view v as select nextval('s') n;\n"
        "create sequence cached cache 100000;\nselect nextval('cached');\nset my.n = 1;\n"
        "declare c cursor with hold for select generate_series(1, 9);\n"
        "create function f(c refcursor) returns int language plpgsql as\n"
        "$$ declare n int; begin fetch c into n; return n; end $$;\n\\timing on\n"
        "select count(*) from v, generate_series(1, n);\nselect nextval('cached');\n"
        "select 1, set_config('my.n', current_setting('my.n') || 1, false);\nselect f('c');\n"
        "\\timing off\nclose c;\n\\timing on\nselect now(), 'nextval';",
        ["18"],
    )
    assert repeated(run) == [False, False, False, False, True]
    assert "A second execution would do different work" in all_notes(run)


def test_a_function_with_a_long_loop_is_repeated(weigh):
    assert repeated(weigh(TICKETS + "select newest('closed', 300);", ["18"])) == [True]
