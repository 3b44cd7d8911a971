import pytest

from pgweigh.errors import BadInput


@pytest.mark.parametrize(
    "name", ["postgres", "my-db", "me@host:5432 shop", "[local] me@shop", "postgres[1234][1]"]
)
@pytest.mark.parametrize("sign", ["#", ">"])
def test_prompts_are_dropped(texts, name, sign):
    lines = [("=", "select (1,"), ("(", "'a"), ("'", "b')"), ("-", ";"), ("=*", "end;")]
    script = "".join(f"{name}{state}{sign} {text}\n" for state, text in lines)
    assert texts(script) == ["select (1,\n'a\nb');", "end;"]


def test_coloured_prompts_are_dropped(texts):
    script = "\x1b[1;32mdb=#\x1b[0m select 1\n\x1b[1;32mdb-#\x1b[0m + 2;\nselect '\x1b[0m';"
    assert texts(script) == ["select 1\n+ 2;", "select '\x1b[0m';"]


def test_pasted_output_is_dropped_and_plain_statements_after_it_are_kept(load):
    script = load(
        '$ psql shop\npsql (16.1)\nType "help" for help.\n\n'
        "shop=# select 'it''s' as analyze;\n analyze\n---------\n select it's;\n(1 row)\n\n"
        'shop=# selec 1;\nERROR:  syntax error at or near "selec"\nLINE 1: selec \';\n        ^\n'
        "shop=# \\x\nExpanded display is on.\n"
        "shop=# table t;\n-[ RECORD 1 ]\na | it's\n\n"
        "shop=# create table u as\nselect 1;\nSELECT 1\nTime: 1.0 ms\n\n"
        "vacuum u;\nshop=#\n"
    )
    assert [s.command for s in script.statements] == [
        *("SELECT", "SELEC", "x", "TABLE", "CREATE", "VACUUM")
    ]
    assert [note.partition(": ")[2] for note in script.notes] == [
        "dropped pasted output",
        "dropped pasted prompts",
    ]


def test_output_without_prompts_is_dropped(texts):
    script = (
        "create table t (a int);\nCREATE TABLE\ninsert into t values (1);\nINSERT 0 1\n"
        "Time: 0.5 ms\nexplain table t;\n    QUERY PLAN\n-------------\n Seq Scan on t (it's\n"
        "(1 row)\n"
    )
    assert texts(script) == [
        "create table t (a int);",
        "insert into t values (1);",
        "explain table t;",
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE\n  u (a int);",
        "CREATE TABLE\nu (a int);",
        "SELECT 1\n\n;",
        "  select a\n------\nfrom t;",
        "DO\n$$ begin end $$;",
        "call f(a=> 1);",
    ],
)
def test_sql_that_looks_like_output_is_kept(load, statement):
    script = load(f"{statement}\n{statement}")
    assert len(script.statements) == 2
    assert script.statements[0].text == script.statements[1].text
    assert not script.notes


def test_pasted_copy_data_loses_its_prompts(load):
    script = load(
        "db=# copy t from stdin;\nEnter data to be copied followed by a newline.\n"
        "End with a backslash and a period on a line by itself, or an EOF signal.\n"
        ">> 1\n>> 2\n>> \\.\nCOPY 2\n"
    )
    assert [b"".join(s.data.chunks()) for s in script.statements] == [b"1\n2\n\\.\n"]


def test_mail_quoting_is_dropped_but_not_an_operator(load):
    script = load(
        "A reviewer wrote:\n> > select 1\n> > > 0;\n>\n> copy t from stdin;\n> 1\n> \\.\n"
        "> db=# select 2;\n>  a\n> ---\n>  2\n> (1 row)\nselect 3\n> 0;"
    )
    assert [s.body for s in script.statements] == [
        *("select 1\n> 0", "copy t from stdin", "select 2", "select 3\n> 0")
    ]
    assert b"".join(script.statements[1].data.chunks()) == b"1\n\\.\n"


def test_non_breaking_spaces_are_replaced_outside_quotes(load):
    text = "\\set~a~1\n~~select~'~',~$$~$$;~\ndo~$$~begin~perform~'~';~end~$$;"
    script = load(text.replace("~", "\xa0"))
    assert [s.text.replace("\xa0", "~") for s in script.statements] == [
        *("\\set a 1", "select '~', $$~$$;", "do $$ begin perform '~'; end $$;")
    ]
    assert any("non-breaking" in note for note in script.notes)


@pytest.mark.parametrize("line", ["-- é", "select 'é';", "\xa0select 1", "-- pgweigh: step é"])
@pytest.mark.parametrize("first", ["select 1;", "\\encoding UTF-8", "set names 'utf8';"])
def test_latin_1_is_refused_with_its_line(load, first, line):
    with pytest.raises(BadInput, match=r"(?s)test\.sql:2: script is not valid UTF-8.*\\encoding"):
        load(f"{first}\n{line}\n".encode("latin-1"))


@pytest.mark.parametrize("first", ["\\encoding latin1", "SET client_encoding = 'LATIN1';"])
def test_a_script_that_names_its_encoding_is_sent_byte_for_byte(load, first):
    script = load(f"{first}\nselect /* é */ 'é';".encode("latin-1"))
    assert (
        script.statements[1].text.encode(errors="surrogateescape") == b"select /* \xe9 */ '\xe9';"
    )


def test_the_data_of_a_copy_is_left_to_the_server(load):
    script = load(b"copy t from stdin (encoding 'latin1');\n\xe9\n\\.\n")
    assert b"".join(script.statements[0].data.chunks()) == b"\xe9\n\\.\n"
