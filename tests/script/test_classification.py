import pytest

FLAGS = ("is_drop", "is_session_state", "is_transaction_control", "is_query", "is_explainable")


@pytest.mark.parametrize(
    ("text", "command", "flags"),
    [
        ("(/* c */ (select 1)) union select 2;", "SELECT", "query explainable"),
        ("select*from t;", "SELECT", "query explainable"),
        ("select 'x' \\gexec", "SELECT", ""),
        ("select $1 \\bind 1 \\g", "SELECT", "query"),
        ("\\bind_named s 1 \\g", "EXECUTE", "query"),
        ("select 1 \\; update t set a = 1;", "SELECT", ""),
        ("do $$ $$;", "DO", "query"),
        ("update t set a = 1;", "UPDATE", "explainable"),
        ("create temp table t as select 1;", "CREATE", "explainable"),
        ("create table t (a int generated always as (1) stored);", "CREATE", ""),
        ("Drop table t;", "DROP", "drop"),
        ("set a = 1;", "SET", "session_state"),
        ("set local a = 1;", "SET", ""),
        ("set transaction read only;", "SET", "transaction_control"),
        ("select pg_catalog.set_config('a', '', false);", "SELECT", "session_state"),
        ("select set_config('a', '', false), f();", "SELECT", "query explainable"),
        ("load 'auto_explain';", "LOAD", "session_state"),
        ("prepare transaction 'x';", "PREPARE", "transaction_control"),
        ("prepare q as select 1;", "PREPARE", ""),
        ("\\c db", "connect", "session_state"),
        ("\\echo x", "echo", ""),
        ("\\set q 'select 1'\n:q;", "SELECT", "query explainable"),
    ],
)
def test_statements_are_classified(load, text, command, flags):
    statement = load(text).statements[-1]
    assert statement.command == command
    assert " ".join(flag[3:] for flag in FLAGS if getattr(statement, flag)) == flags


@pytest.mark.parametrize(
    ("text", "changed", "reset"),
    [
        ("SET Work_Mem TO '1GB'", ("work_mem",), ()),
        ('set session "My".Own=1', ("my.own",), ()),
        ("set local time zone 'UTC'", ("timezone",), ()),
        ("set schema 'a'", ("search_path",), ()),
        ("select set_config('JIT', f(), true), set_config(name, 'x', true)", ("jit",), ()),
        ("select 'set_config(''jit'', ''on'', true)'", (), ()),
        ("alter system set jit = off", ("jit",), ()),
        ("alter role me in database db set jit = off", ("jit",), ()),
        ("alter database db set tablespace fast", (), ()),
        ("alter table t set (fillfactor = 50)", (), ()),
        ("set a = 1 \\; reset b", ("a",), ("b",)),
        ("set jit to default", (), ("jit",)),
        ("reset all", (), ("*",)),
        ("discard all", (), ("*",)),
        ("discard plans", (), ()),
    ],
)
def test_changes_of_settings_are_seen(load, text, changed, reset):
    (statement,) = load(text).statements
    assert (statement.settings_changed, statement.settings_reset) == (changed, reset)


@pytest.mark.parametrize(
    "prefix", ["", "explain ", "EXPLAIN ANALYZE VERBOSE ", "explain (analyze, timing off)\n"]
)
@pytest.mark.parametrize("inner", ["select 1", "(select 1) union select 2", "delete from t"])
def test_the_explained_statement_is_found(load, prefix, inner):
    (statement,) = load(f"{prefix}{inner} -- why\n;").statements
    assert statement.is_explainable
    assert (statement.body, statement.explained_body) == (prefix + inner, inner)
