from dataclasses import replace

import pytest

from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.model import Case
from pgweigh.search.family import Mutator
from pgweigh.search.mutation import Mutant
from pgweigh.search.repetition import with_errors_caught
from pgweigh.search.rows import rows_in
from pgweigh.search.titles import titled

TABLE = "create table t (a numeric, h hstore);"
FILLED = (TABLE, "insert into t select g from generate_series(1, 2000) g;")


def a_test(sql, setup=FILLED):
    return Case("regress/numeric", f"{sql[:20]}...", setup, sql)


def title(case, *steps, left=None):
    mutant = Mutant.of(case)
    for words, size in steps:
        offered = Mutator().offers(mutant, ("SeqScan",), 1000)
        mutant = mutant.then(next(each for each in offered if each.words == words), size)
    return titled(mutant, replace(mutant.case, **left or {})).title


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (
            a_test(
                "SELECT variance(a) FROM t;",
                (TABLE, "INSERT INTO t SELECT 9e131071 + x FROM generate_series(1, 5) x;"),
            ),
            "variance(numeric) on 5 rows, with numbers of 131,072 digits",
        ),
        (a_test("select count(*) from t where h @> 'a';"), "the hstore operator @> on 2,000 rows"),
        (a_test("explain select distinct a from t;"), "planning DISTINCT on 2,000 rows"),
        (a_test("select 1 from pg_type t, pg_proc p;", ()), "a join over pg_type and pg_proc"),
        (a_test("alter table t drop h;"), "ALTER TABLE ... DROP on a table of 2,000 rows"),
        (a_test("create unique index i on t (a);"), "CREATE INDEX on a table of 2,000 rows"),
        (
            with_errors_caught(a_test("refresh materialized view v;", ())),
            "REFRESH MATERIALIZED VIEW, with 40 iterations and its error caught",
        ),
        (Case("sql-functions", "recursion", (), "select f();"), "sql functions: recursion"),
        (Case("mine", "select max(a) from u", (), "select max(a) from u;"), "select max(a) from u"),
    ],
)
def test_a_title_says_what_is_done_and_on_how_much(case, expected):
    assert title(case) == expected


def test_rows_that_mutations_add_are_told_as_one_number():
    steps = ("rows", 1), ("more rows of few values", 499), ("conditions", 1)
    expected = "avg(numeric) on 500 rows of few values, with 1 condition"
    assert title(a_test("select avg(a) from t where a > 0;"), *steps) == expected


def test_a_grown_value_is_told_by_its_size():
    case = a_test("select reverse('word');", ())
    expected = "reverse(), with a value of 3,000 characters"
    assert title(case, ("characters in a value", 3000)) == expected


def test_a_title_leaves_out_what_the_reduction_took_away():
    case = a_test("select abs(a) from t order by 1;")
    left = {"sql": "select a from t;", "setup": FILLED}
    assert title(case, ("indexes", 24), left=left) == "a query on 2,000 rows"


@pytest.mark.parametrize(
    ("more", "is_plain"),
    [
        ("insert into t values (1), (2) returning a, a;", True),
        ("copy t from stdin;\n1\n2\n3\n\\.", True),
        ("delete from t;", True),
        ("insert into t select a from (select g a, 1 b from generate_series(0, 4) g) q;", True),
        ("delete from t where a > 3;", False),
        ("insert into t select g from generate_series(1, 9) g where g > 5;", False),
        ("insert into t select g from generate_series(1, 9) g, t;", False),
        ("insert into t select max(g) from generate_series(1, 9) g;", False),
        ("insert into t select generate_series(1, 9, 2);", False),
        ("do $$ begin insert into t values (1); end $$;", False),
    ],
)
def test_a_number_of_rows_is_given_only_if_the_server_agrees(server, more, is_plain):
    setup = ("create temp table t (a int);", "insert into t select generate_series(1, 7);", more)
    with Psql(server.build, server) as psql:
        assert not psql.send([encode("\n".join(setup) + "\n")], "the set-up").errors
        ((count,),) = psql.ask("select count(*) from t")
    assert rows_in(Case("test", "", setup, ""), "t") == (int(count) if is_plain else None)
