"""How regression tests become cases."""

import pytest

from pgweigh.builds.source_tree import SourceTree, file_id
from pgweigh.cases.batch import Batch, Part
from pgweigh.cases.safety import reaches_out
from pgweigh.cases.statements import needed_setup
from pgweigh.cases.tree_tests import batch_of_module, core_batches
from pgweigh.cluster import Psql


def tree(files):
    held = {path: text.encode() for path, text in files.items()}
    return SourceTree({path: file_id(text) for path, text in held.items()}, None, "tree", held)


def kept(text):
    source = tree({"sql/t.sql": text, "expected/t.out": "", "data/rows.data": "1\n2\n"})
    return [part.sql for part in batch_of_module("m", source, "", ()).parts[1:]]


@pytest.mark.parametrize(
    "statement",
    [
        "select pg_read_file('/etc/passwd');",
        "select * from PG_LS_DIR('.');",
        'select "pg_read_binary_file"($$x$$);',
        "do $$ begin perform lo_export(1, '/tmp/x'); end $$;",
        "copy t to '/tmp/x';",
        "copy t from program 'id';",
        "copy (select 1) to :'name';",
        "select format('copy t to %L', 'x') \\gexec",
        "\\copy t to 'x'",
        "\\! id",
        "\\set x `id`",
        "\\echo a \\! id",
        "select 1 \\g |cat",
        "select 1 \\g file",
        "\\o file",
        "\\i other.sql",
        "\\c other - example.org",
        "create function f() returns int language c as 'libc.so.6', 'getpid';",
        "create tablespace s location '/tmp';",
        "create extension postgres_fdw;",
        "alter system set archive_command = 'id';",
    ],
)
def test_a_statement_that_could_reach_out_is_left_out(statement):
    assert kept(f"select 1;\n{statement}\nselect 2;\n") == ["select 1;", "select 2;"]


def test_every_function_of_the_server_that_takes_or_lists_files_is_left_out(server):
    query = """select proname from pg_proc
                where prosrc ~ '^(pg_(read|ls|stat)_.*(file|dir)|be_lo_(im|ex)port)'
                  and prosrc !~ 'pg_stat_get'"""
    with Psql(server.build, server) as psql:
        names = [name for (name,) in psql.ask(query)]
    assert len(names) > 15
    assert [name for name in names if not reaches_out(f"select {name}()")] == []


def test_what_psql_does_within_the_session_stays_and_data_files_are_written_in():
    text = "\\d+ t\nselect 1 a \\gset\n\\copy t from 'data/rows.data'\n\\c -\n"
    assert kept(text) == [
        "\\d+ t",
        "select 1 a \\gset",
        "copy t from stdin;\n1\n2\n\\.",
        "\\connect",
    ]


def test_a_test_gets_the_common_set_up_and_what_it_needs_of_earlier_tests():
    tests = {
        "test_setup": "create table shared (a int);",
        "maker": "create table kept (a int); insert into kept values (1); select 1;"
        "create table other (a int); create table gone (a int); drop table gone;",
        "user": "select * from kept, gone;",
    }
    files = {f"src/test/regress/sql/{name}.sql": text for name, text in tests.items()}
    source = tree({**files, "src/test/regress/parallel_schedule": f"test: {' '.join(tests)}"})
    _, maker, user = core_batches(source, {"src/test/regress/expected/user.out"})
    assert user.case(len(user.parts) - 1).setup == (
        "create table shared (a int);",
        "create table kept (a int);",
        "insert into kept values (1);",
    )
    assert (maker.answers_may_change, user.answers_may_change, user.size) == (False, True, 1)


@pytest.mark.parametrize(
    ("history", "setup"),
    [
        ("create a; begin; create b; rollback; select 1;", "create a;"),
        ("begin; set local x = 1; create b; commit;", "create b;"),
        ("begin; create a; savepoint s; create b; rollback to s;", "begin; create a; savepoint s;"),
        ("set x = 1; set y = 1; set x = 2; reset y;", "set x = 2;"),
    ],
)
def test_a_case_has_just_the_lasting_part_of_its_history(history, setup):
    parts = [Part(f"{text.strip()};", "title") for text in history.split(";")]
    batch = Batch("test", tuple(parts), builds_on_itself=True)
    assert " ".join(batch.case(len(parts) - 1).setup) == setup


def test_the_needed_set_up_follows_names_through_views_indexes_and_partitions():
    needed = [
        "create table t (a int) partition by list (a);",
        "create table t1 partition of t default;",
        'create unique index on only public."t" (a);',
        "insert into t values (1);",
        "create or replace view v as select * from t;",
        "set work_mem = '1MB';",
    ]
    others = ["create table u (a int);", "copy u from stdin;\nv\n\\.", "comment on table u is 'v';"]
    assert needed_setup([*others, *needed], "select * from v;") == tuple(needed)
