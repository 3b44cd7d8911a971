import pytest

from pgweigh.errors import BadInput
from pgweigh.script import limits, load_script, script_files, substitute, variables_used


@pytest.mark.parametrize(
    "statement",
    [
        "select ';', \"a;b\", 'it''s;';",
        "select E'\\';', '\\';",
        "select $$;$$, $a$ $$; $b$ $a$;",
        "select a$$b, $1;",
        "select /* ; /* ; */ ; */ 1;",
        "select 1 -- ;'\n + 2;",
        "select 1 +-- ;\n 2;",
        "create rule r as on insert to t do (select 1; select 2);",
        "create or replace procedure p()\nbegin atomic select case when true then 1 end; end;",
        "select 1 \\; select 2;",
        "select '\n\\q\n\n-- pgweigh: end\n> quoted\ndb=# x';",
        "select 1\n> 0;",
        "\x85$a$;",
        "\x1c;",
        "/*+ SeqScan(t) */ select * from t;",
        "select 1 as a \\gset p_",
        "select 1 \\g (format=csv) |cat \\echo part of the pipe",
        "select 1 \\watch i=0.1 c=3",
    ],
)
def test_a_statement_is_sent_whole(texts, statement):
    assert texts(f"{statement}\nbegin;") == [statement, "begin;"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("select 1; select 2;;\n;", ["select 1;", "select 2;"]),
        ("-- a\n/* b */ select 1 -- c", ["select 1\n;"]),
        ("select 1 -- c\n\\gset", ["select 1 \\gset"]),
        ("\\set a 1 \\set b '\\\\' \\\\ select 1;", ["\\set a 1", "\\set b '\\\\'", "select 1;"]),
        ("\\! echo \\set a 1", ["\\! echo \\set a 1"]),
        ("select 1\n\\echo hi\n+ 2;", ["\\echo hi", "select 1\n\n+ 2;"]),
        ("select 1;\n\\g\n\\gx", ["select 1;", "select 1 \\g", "select 1 \\gx"]),
        ("\\g\nselect oops \\r\nselect 1;", ["select 1;"]),
        ("select 1\n\\q\nselect 'never", ["select 1\n;"]),
        ("\\if :a\n\\q\n\\endif\nselect 1;", ["\\if :a", "\\q", "\\endif", "select 1;"]),
        ("select 1;\n\\parse\nselect 2;", ["select 1;", "\\parse", "select 2;"]),
        ("select 1 \\g\n;\n\\g", ["select 1 \\g"]),
        ("\\restrict k\nselect 1;\n\\unrestrict k", ["select 1;"]),
        ("\\set q 'select 1;'\n:q\n:q", ["\\set q 'select 1;'", "select 1;", "select 1;"]),
        ("\\timing on;\n\\timing;\n\\timing 0 -- x", ["\\timing on", "\\timing", "\\timing off"]),
    ],
)
def test_psql_commands_become_complete_statements(texts, script, expected):
    assert texts(script) == expected


def test_an_if_inside_a_statement_stays_inside(texts):
    (inner,) = texts("select\n\\if :a\n(1\n\\else\n(2\n\\endif\n);")
    (before,) = texts("\\if :a\nexplain\n\\endif\nselect 1;")
    assert inner.split() == ["select", "\\if", ":a", "(1", "\\else", "(2", "\\endif", ")", ";"]
    assert before.split() == ["\\if", ":a", "explain", "\\endif", "select", "1", ";"]


def test_a_pipeline_is_one_statement(load):
    script = load("\\startpipeline\nselect $1 \\bind 1 \\sendpipeline\nselect 2;\n\\endpipeline")
    assert [statement.command for statement in script.statements] == ["PIPELINE"]
    assert script.statements[0].text.endswith("select 2;\n\\endpipeline")


@pytest.mark.parametrize(
    ("before", "standard"),
    [
        ("set {} = off;", False),
        ("set {} = off; reset all;", True),
        ("set {} = off;\n\\c\n", True),
        ("select set_config('{}', 'off', false);", False),
        ("begin; set local {} to 'off';", False),
        ("begin; set local {} to off; commit;", True),
        ("begin; set {} to off; rollback;", True),
        ("begin; set {} to off; commit;", False),
    ],
)
def test_backslashes_follow_standard_conforming_strings(texts, before, standard):
    found = texts(before.format("standard_conforming_strings") + "\nselect '\\'; --';")
    assert found[-1] == ("select '\\';" if standard else "select '\\'; --';")


def test_statements_know_their_line(load):
    script = load("-- a\n\n/* b\n*/ select\n1;\ncopy t from stdin;\n1\n\\.\n\\echo x")
    assert [statement.line for statement in script.statements] == [4, 6, 9]
    assert script.statements[0].where == f"{script.path}:4"


@pytest.mark.parametrize(
    ("script", "message", "line"),
    [
        ("select 1;\nselect\n'a;\nselect 2;", "unclosed quote", 3),
        ('select "a', "unclosed quote", 1),
        ("\ndo $x$ $$ ;", "unclosed dollar quote", 2),
        ("/* /* */\nselect 1;", "unclosed comment", 1),
        ("select\n(1;\nselect (2);", "unclosed parenthesis", 2),
        ("create procedure p()\nbegin atomic select 1;", "unclosed BEGIN", 2),
        ("\n\\if :a\nselect 1;", "unclosed \\if", 2),
        ("\\if :a\n" * 101, "nested over 100", 101),
        ("\\endif", "\\endif without \\if", 1),
        ("\\if 1\n\\else\n\\elif 1\n\\endif", "\\elif after \\else", 3),
        ("explain\n\\if :a\nselect 1;\n\\endif", "statement ends in an \\if", 3),
        ("\\if :a\nselect 1;\nselect 2\n\\endif", "statement runs past", 4),
        ("\\if :a\nselect 1;\n\\endif\n\\g", "which statement \\g repeats", 4),
        ("select :n + 1 as n \\gset\n\\g", "which statement \\g repeats", 2),
        ("select :n;\n\\set n 2\n\\g", "which statement \\g repeats", 3),
        ("\\set q 'table t;'\nexecute p \\gset\n:q", "cannot tell where", 3),
        ("select $1 \\bind 1", "unclosed \\bind", 1),
        ("\\startpipeline\nselect 1;", "unclosed pipeline", 1),
        ("\\startpipeline\ncopy t from stdin;\n\\.\n\\endpipeline", "COPY cannot run", 2),
        ("select 1 \\watch 1", "\\watch without a count", 1),
        ("select 1 \\watch c=0", "\\watch without a count", 1),
        *((f"\n\\{name} x", "waits for a person", 2) for name in ["prompt", "password", "e", "ef"]),
        ("select\n\\if :a\n\\ev v\n\\endif\n1;", "waits for a person", 3),
        ("\\timming", "psql has no command", 1),
        ("\\timing maybe", "cannot tell whether", 1),
        ("\\set SINGLESTEP on", "SINGLESTEP", 1),
        ("\\copy t from pstdin", "pstdin", 1),
        ("copy t from stdin (format binary);", "binary COPY", 1),
        ("\\set a ':a;'\n:a", "cannot tell where", 2),
        ("\\if :x\n\\set a 'select 1;'\n\\endif\n:a", "cannot tell where", 4),
    ],
)
def test_what_would_hang_is_refused_with_its_line(refusal, script, message, line):
    found, at = refusal(script)
    assert message in found
    assert at == line


@pytest.mark.parametrize(
    "target",
    [
        "db me elsewhere",
        "- - - 5433",
        "postgresql://elsewhere/db",
        "'service=production'",
        '"dbname=db host=elsewhere"',
        "-reuse-previous=off db",
        "-reuse-previous=on \"dbname='db' host='elsewhere'\"",
        ":unknown",
        ":given",
        "`cat target`",
    ],
)
def test_connecting_to_another_server_is_refused(refusal, target):
    assert "\\connect" in refusal(f"\\c {target}", given="host=elsewhere")[0]


@pytest.mark.parametrize(
    "target", ["", "-", "db me", "db - - -", ":DBNAME", "-reuse-previous=on \"dbname='a b'\""]
)
def test_connecting_to_another_database_is_allowed(load, target):
    assert load(f"\\c {target}").statements[0].command == "connect"


def test_given_variables_replace_placeholders_and_the_scripts_own_set(texts):
    script = "\\set n 5\n\\set m 6\ndo $$ ${n} ${on} ${other} $$;"
    assert texts(script, n=7, on=True) == ["\\set m 6", "do $$ 7 true ${other} $$;"]
    assert substitute("${a}${b}", {"a": "${b}", "b": False}) == "${b}false"


def test_a_value_may_hold_whole_statements(texts):
    found = texts("${more}\nselect 1;", more="analyze; -- a\n\\echo b\nvacuum;")
    assert found == ["analyze;", "\\echo b", "vacuum;", "select 1;"]


def test_includes_are_inlined_from_where_psql_would_find_them(write, load):
    write("select 'top';", "b.sql")
    write("select 'near'\n\\q\nselect 'never';", "sub é/b.sql")
    write("\\ir b.sql\n\\i b.sql", "sub é/a.sql")
    script = load("\\set dir 'sub é'\n\\include :dir/:name;\nselect 3;", name="a.sql")
    assert [s.body for s in script.statements[1:]] == ["select 'near'", "select 'top'", "select 3"]
    assert [file.name for file in script.files] == ["test.sql", "a.sql", "b.sql", "b.sql"]
    assert script.statements[1].where.endswith("sub é/b.sql:1")


def test_bad_includes_are_refused(write, refusal):
    write("\n\n\\i test.sql", "loop.sql")
    write("\\endif", "closer.sql")
    assert refusal("\\i loop.sql") == ('"test.sql" includes itself', 3)
    assert refusal("\n\\i gone.sql") == ('cannot include "gone.sql"', 2)
    assert refusal("\\if 1\n\\i closer.sql") == ("\\endif without \\if", 1)
    assert refusal("\\set f loop.sql\nselect 'x' as f \\gset\n\\i :f")[1] == 3


def test_scripts_past_the_limits_are_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STATEMENTS", 100)
    monkeypatch.setattr(limits, "MAX_CHARS", 50_000)
    for level in range(20):
        write(f"\\i {level + 1}.sql\n" * 2, f"{level}.sql")
    doubling = write("", "20.sql").with_name("0.sql")
    with pytest.raises(BadInput, match="over 100 statements"):
        load_script(doubling)
    with pytest.raises(BadInput, match="MB of SQL"):
        load_script(write("select " + "1" * 60_000))


def test_a_file_plainly_past_the_limits_is_refused_before_it_is_split(refusal):
    assert "over 250,000 statements" in refusal("\\prompt x\n" + "select 1;\n" * 250_001)[0]


def test_variables_are_found_without_parsing(write):
    write("select :{?e}, :'f' \\i test.sql \\i gone.sql", "part-1.sql")
    path = write("select ${a}, :b::int, :\"c\", '12:30', 'open\n\\i part-${d}.sql")
    assert variables_used(path) == set("abcdef")


def test_the_data_files_of_a_script_are_among_its_files(write, load):
    data = write("1\n", "it's.csv")
    part = write("\\copy t (a) from 'it''s.csv' csv", "part.sql")
    script = load("\\i part.sql\n\\copy t from later.csv")
    assert list(script.files) == script_files(script.path) == [script.path, part, data]


def test_a_branch_that_cannot_run_may_hold_anything(texts):
    script = "\\if false\nnotes (to self\n\\i gone.sql\n\\watch\n\\endif\nselect 1;"
    assert texts(script)[-2:] == ["\\endif", "select 1;"]
    assert texts("\\if true\nselect 1;\n\\else\nselect 2;\n\\endif\n\\g")[-1] == "select 1 \\g"


def test_a_prompt_for_a_variable_that_was_given_is_passed_over(texts, refusal):
    script = "\\if :{?n}\n\\else\n\\prompt n\n\\endif"
    assert texts(script, n=1) == ["\\if :{?n}", "\\else", "\\endif"]
    assert refusal(script) == ("\\prompt waits for a person", 3)


def test_a_given_variable_may_choose_the_file_to_include(write, texts):
    write("select 'a';", "a.sql")
    script = "\\if :fast\n\\set f a.sql\n\\else\n\\set f gone.sql\n\\endif\n\\i :f"
    assert texts(script, fast=True)[-1] == "select 'a';"
