"""Mutants are guesses, but each kind must give SQL that a real server takes."""

import random

import pytest

from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.counting.counts import Counts
from pgweigh.model import Case
from pgweigh.search.family import Mutator
from pgweigh.search.mutation import Mutant, Step
from pgweigh.search.surroundings import shrunk
from pgweigh.search.text import repeatable, unwrapped

TABLES = (
    "create table a (x int, s text);",
    "create table b (x integer primary key);",
    "insert into a select g, 's' from generate_series(1, 10) g;",
)
JOIN = "select a.x, s from a join b on a.x = b.x where a.x in (1, 2) order by 1;"
CALL = "select array_cat('{1,2}'::int[], '{3}'::int[]), upper('word'), 1.5::numeric(4, 2);"


def children(sql, setup=(), mutator=None):
    seed = Mutant.of(Case("test", "title", setup, sql))
    return (mutator or Mutator()).children(
        seed, Counts(instructions=1000, plan=("HashJoin",)), random.Random(0), 100
    )


@pytest.mark.parametrize(
    ("sql", "setup", "kinds"),
    [
        (
            JOIN,
            TABLES,
            {"rows", "more rows", "more rows of few values in b", "partitions", "indexes"}
            | {"constraints", "more columns", "open subtransactions", "numeric columns"}
            | {"values in a list", "conditions", "conditions joined by OR", "columns", "rescans"}
            | {"arms of a UNION ALL", "nested subqueries", "an expression as the key", "EXPLAIN"}
            | {"executions in one transaction", "nested loops", "a parallel plan"},
        ),
        (CALL, (), {"rows", "times as long a value", "times as long, equal values"}),
    ],
)
def test_each_kind_of_mutation_gives_a_case_that_runs(server, sql, setup, kinds):
    working = set()
    for child in children(sql, setup):
        (step,) = child.steps
        small = Mutator().replayed(child, [Step(step.key, min(step.size, 3))]).case
        script = ["drop schema public cascade; create schema public;", *small.setup, small.sql]
        with Psql(server.build, server) as psql:
            if not psql.send([encode("\n".join(script))], "a mutant").errors:
                working.add(step.key[0])
    assert kinds <= working


def test_the_patch_gives_sizes_and_settings_and_the_users_settings_stay():
    lines = ["if (n > 64 && enable_memoize)"]
    mutator = Mutator.for_lines(lines, {"enable_memoize", "work_mem"}, {"work_mem"})
    titles = " ".join(child.case.title for child in children(JOIN, TABLES, mutator))
    assert mutator.sizes == (63, 65, 128)
    assert ("enable_memoize = off" in titles, "work_mem" in titles) == (True, False)


def test_a_case_that_is_shrunk_no_longer_claims_its_size():
    case = shrunk(Case("test", "30000 rows", (), "select generate_series(1, 30000);"))
    assert (case.title, case.sql) == (
        "30000 rows, on less data",
        "select generate_series(1, 2000);",
    )


def test_the_same_seed_gives_the_same_mutants():
    assert children(JOIN, TABLES) == children(JOIN, TABLES)


def test_no_text_makes_a_mutation_fail():
    chance, words = random.Random(1), f"{JOIN} {CALL} $$ ' ( explain values \\d".split()
    made = 0
    for _ in range(300):
        setup = (" ".join(chance.sample(["create table a", "(", "x int", ")", ";"], 3)),)
        made += len(children(" ".join(chance.choices(words, k=chance.randint(0, 9))), setup))
    assert made > 300


def test_a_statement_is_taken_out_of_a_helper_and_a_write_is_rolled_back():
    case = Case("test", "title", (), "select answer(8, $$delete from a$$);")
    assert unwrapped(case).sql == "begin;\ndelete from a;\nrollback;"
    assert repeatable(case) == case
