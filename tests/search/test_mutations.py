"""Mutants are guesses, but each kind must give SQL that a real server takes."""

import random

import pytest

from pgweigh.cases.scripts import marked_script
from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.model import Case
from pgweigh.search import reducing
from pgweigh.search.family import Mutator
from pgweigh.search.mutation import Mutant
from pgweigh.search.text import repeatable, unwrapped

TABLES = (
    "create table a (x int, s text);",
    "create table b (x integer primary key);",
    "insert into a select g, 's' from generate_series(1, 10) g;",
)
JOIN = "select a.x, s from a join b on a.x = b.x where a.x in (1, 2) order by 1;"
CALL = "select array_cat('{1,2}'::int[], '{3}'::int[]), upper('word'), 1.5::numeric(4, 2);"
AFRESH = "drop schema public cascade; create schema public;"


def offers(sql, setup=(), mutator=None):
    seed = Mutant.of(Case("test", "title", setup, sql))
    return [(seed, each) for each in (mutator or Mutator()).offers(seed, ["HashJoin"], 1000)]


def play(server, case):
    with Psql(server.build, server) as psql:
        return psql.send([encode("\n".join([AFRESH, *case.setup, case.sql, ""]))], "a mutant")


@pytest.mark.parametrize(
    ("sql", "setup", "kinds"),
    [
        (
            JOIN,
            TABLES,
            {"rows", "more rows", "more rows of few values in b", "copies of its rows", "indexes"}
            | {"partitions", "children", "constraints", "more columns", "triggers", "tables"}
            | {"open subtransactions", "types in use", "open cursors", "roles", "numeric columns"}
            | {"values in a list", "conditions", "conditions joined by OR", "columns", "joins"}
            | {"arms of a UNION ALL", "nested subqueries", "nested views", "WITH queries"}
            | {"rescans", "executions in PL/pgSQL", "calls of an SQL function", "EXPLAIN"}
            | {"an expression as the key", "NOT IN in place of IN", "an index on x"}
            | {"nested loops", "a parallel plan", "its tables' cache entries rebuilt"},
        ),
        (
            CALL,
            (),
            {"rows", "repetitions in a value", "descending elements in a value", "nested calls"}
            | {"elements in each of two equal values", "an empty value", "a NULL"},
        ),
        ("""select '{"a": "b"}'::jsonb;""", (), {"levels in a value", "elements in a value"}),
        ("select repeat('x', 7);", (), {"as argument 2 of repeat", "0 in place of 7"}),
        ("select case when 1 < 2 then 3 end;", (), {"arms of a CASE"}),
        ("create table made (i int);", (), {"tables", "columns"}),
    ],
)
def test_each_kind_of_mutation_gives_a_case_that_runs(server, sql, setup, kinds):
    working = set()
    for seed, mutation in offers(sql, setup):
        small = seed.then(mutation, min(mutation.size, 3)).case
        if mutation.words in kinds - working and not play(server, small).errors:
            working.add(mutation.words)
    assert kinds == working


def test_a_long_list_leaves_the_script_short_and_can_be_timed(weigh):
    seed, mutation = next(each for each in offers(JOIN, TABLES) if each[1].words == "conditions")
    case = seed.then(mutation, 500).case
    assert reducing.length(case) < 500
    (result,) = weigh(marked_script(case, 2)).results
    assert result.value > 0


def test_the_patch_gives_limits_settings_and_hints_and_the_users_settings_stay():
    lines = ["if (nPartitions > 64 && enable_memoize)", "bits = x << 16 | y->z[5];"]
    mutator = Mutator.for_lines(lines, {"enable_memoize", "work_mem"}, {"work_mem"})
    own, plain = ({m.words: m for _, m in offers(JOIN, TABLES, each)} for each in (mutator, None))
    assert mutator.edges == [63, 64, 65]
    assert ("enable_memoize = off" in own, "work_mem = 64kB" in own) == (True, False)
    assert own["partitions"].promise > plain["partitions"].promise
    assert own["indexes"].promise == plain["indexes"].promise


def test_an_extraordinary_size_makes_a_mutant_less_common():
    seed, mutation = next(each for each in offers(CALL) if each[1].words == "arguments")
    assert seed.then(mutation, 10_000).commonness < seed.then(mutation, 5).commonness / 3


def test_a_case_that_is_shrunk_no_longer_claims_its_size_and_can_grow_again():
    small = reducing.shrunk(Case("test", "30000 rows", (), "select generate_series(1, 30000);"))
    assert (small.case.title, small.case.sql) == ("500 rows", "select generate_series(1, 500);")
    assert Mutator().resized(small, 0, 7).case.sql == "select generate_series(1, 7);"


def test_each_of_a_cases_own_sizes_can_change_alone_and_is_named_as_its_title_does():
    setup = ("create table t as select generate_series(1, 900) g;",)
    case = Case("test", "40 nested brackets", setup, "select repeat('(', 40) from t;")
    rows, brackets = Mutator().with_each_own_size(Mutant.of(case))
    assert [each.steps[0].key[0] for each in (rows, brackets)] == ["rows", "nested brackets"]
    smaller = Mutator().resized(brackets, 0, 5).case
    assert (smaller.title, smaller.setup) == ("5 nested brackets", setup)


def test_no_text_makes_a_mutation_or_a_reduction_fail():
    more = "$$ ' ( explain values \\d with as when create index view on for : [ call run list"
    chance, words = random.Random(1), f"{JOIN} {CALL} {more}".split()
    made = 0
    for _ in range(400):
        table = " ".join(chance.sample(["create table a", "(", "x int", ")", ";", "as select"], 3))
        setup = ("create function list(", table, " ".join(chance.choices(words, k=4)))
        sql = " ".join(chance.choices(words, k=chance.randint(0, 9)))
        made += len([seed.then(mutation) for seed, mutation in offers(sql, setup)])
        case = Case("test", "title", setup, sql)
        made += len([*reducing.standalone(case, ()), *reducing.simpler(case)])
    assert made > 4000


def test_a_statement_is_taken_out_of_a_helper_and_a_write_is_rolled_back():
    case = Case("test", "title", (), "select explain_it($$delete from a$$);")
    assert unwrapped(case).sql == "begin;\ndelete from a;\nrollback;"
    assert repeatable(case) == case
