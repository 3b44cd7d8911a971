import re

import pytest

from pgweigh.cases.suite import load_suite
from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.model import Case
from pgweigh.search import reducing

HELPER = re.compile(r"\b(list|for_each|run|plan|answer)\(")


def steps_of_the_suite():
    return [b.case(n) for b in load_suite() for n, part in enumerate(b.parts) if part.title]


@pytest.mark.parametrize("title", ["IN list of 3000", "60 partial indexes", "chain of 10"])
def test_a_step_of_the_suite_becomes_a_short_script_without_helpers(server, title):
    step = next(each for each in steps_of_the_suite() if each.title == title)
    case = next(reducing.standalone(step, ())).case
    script = "\n".join([*case.setup, case.sql, ""])
    assert (HELPER.search(script), script.count("\n") <= 20) == (None, True)
    with Psql(server.build, server) as psql:
        afresh = "drop schema public cascade; create schema public;\n"
        assert not psql.send([encode(afresh + script)], "the script").errors


def test_a_set_up_loses_what_was_dropped_what_only_refers_to_it_and_others_vacuums():
    setup = (
        "create table t (old int);",
        "drop table t;",
        "create table t (a int);",
        "create table child () inherits (t);",
        "create table other (b int);",
        "select 1 as unused \\gset",
        "vacuum analyze t, other;",
    )
    case = next(reducing.standalone(Case("test", "title", setup, "select a from t;"), ())).case
    assert case.setup == ("create table t (a int);", "vacuum analyze t;")


def test_simpler_forms_lack_a_clause_an_item_or_the_idle_columns():
    setup = ("create table t (a int, b int, idle text);",)
    forms = list(reducing.simpler(Case("test", "title", setup, "select a, b from t where a > 0;")))
    assert {" ".join(each.sql.split()) for each in forms} >= {
        "select a, b from t ;",
        "select b from t where a > 0;",
    }
    assert forms[-1].setup == ("create table t (a int, b int);",)
