import re

import pytest

from pgweigh.cases.suite import load_suite, suite_helpers
from pgweigh.cluster import Psql
from pgweigh.cluster.psql import encode
from pgweigh.model import Case
from pgweigh.search import reducing
from pgweigh.search.inlining import inlined

HELPERS = [each.split()[2].partition("(")[0] for each in suite_helpers()]
HELPER = re.compile(rf"\b({'|'.join(HELPERS)})\(")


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


@pytest.mark.parametrize("with_loops", [False, True])
def test_no_step_of_the_suite_keeps_a_helper(with_loops):
    for step in steps_of_the_suite():
        case = inlined(step, with_loops=with_loops)
        assert not HELPER.search("\n".join([*case.setup, case.sql])), step.title


def test_inlined_helpers_do_what_their_calls_did(server):
    setup = (*suite_helpers(), "create temp table seen (n int);")
    sql = """call for_each(2, 'insert into seen values (#0), (?)');
        call run(3, format('insert into seen values %s', list('(#00)', ', ', 2)));
        call for_each(2, 'insert into seen values (#' || list('?', '', 3) || ')');
        call analyse_only(2, 'insert into seen values (7)');
        select answer(2, 'insert into seen values (8) returning n');"""
    case = inlined(Case("test", "title", setup, sql), with_loops=True)
    with Psql(server.build, server) as psql:
        assert not psql.send([encode("\n".join([*case.setup, case.sql, ""]))], "the script").errors
        seen = [int(n) for (n,) in psql.ask("table seen")]
    assert case.setup == setup[-1:]
    assert seen == [10, 0, 20, 1, *[100, 200] * 3, 1012, 2012, 8, 8]


def test_a_users_own_routine_is_not_taken_for_a_helper_of_the_same_name():
    own = "create procedure run(n int, command text) language sql as 'select 1';"
    case = Case("test", "title", (own,), "call run(1, 'fast');")
    assert inlined(case, with_loops=False) == case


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


def test_a_reset_stays_only_where_a_setting_may_have_changed():
    rest = ("set work_mem = 64;", "create table t (a int);", "reset work_mem;")
    case = Case("test", "title", ("RESET ROLE;", "reset all;", *rest), "select a from t;")
    assert reducing.sliced(case).setup == rest
