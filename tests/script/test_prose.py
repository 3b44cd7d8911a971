from pathlib import Path

import pytest

from pgweigh.errors import BadInput
from pgweigh.script import find_rows, load_script

SAMPLES = Path(__file__).parent.parent / "scripts"
PROSE = [
    "That took twice as long as before.",
    "Here's what I ran",
    "With the patch applied it's slower,\nwith the index it is not",
    "Do you see the same?",
    "Create the table first:",
    "Update speed fell by half.",
    "(On my laptop.)",
    "1000 rows take 3 s; more take longer",
    "# A heading",
    "* an item\n* another",
    "Regards,\nA reviewer",
    "```",
]


@pytest.mark.parametrize("prose", PROSE)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_prose_neither_runs_nor_swallows_a_statement(load, prose, gap):
    script = load(gap.join([prose, "table t;", prose, "table u;", prose]))
    assert [statement.text for statement in script.statements] == ["table t;", "table u;"]
    assert "not SQL" in script.notes[0]


@pytest.mark.parametrize(
    "statement",
    [
        "selec 1;",
        "craete table t as\nselect 1;",
        "FROBNICATE t\n  USING i;",
        "(\nselect 1) union (select 2);",
        "(table t)\nlimit 1;",
        "Select t.\na from t;",
        "Select a -- the first one.\nfrom t;",
        "Select 'a sentence.\nAnd more';",
        "with this as\n(select 1) table this;",
        "Select 1.\n;",
    ],
)
def test_odd_mistyped_and_new_statements_are_left_to_the_server(texts, statement):
    assert texts(statement) == [statement.replace("\n;", ";")]


def test_a_prompt_begins_a_new_statement(texts):
    assert texts("Select queries\nget slow\nshop=# table t;") == ["table t;"]
    assert texts("db=> select 1\ndb-> ^C\ndb=> table t;") == ["table t;"]


def test_the_output_of_describing_commands_is_dropped(texts):
    script = (
        '\\d t\n   Table "public.t"\n Column | Type\n--------+------\n a      | text\n'
        'Indexes:\n    "i" btree (a)\n\ntable t;\n'
        "db=# \\sf f\nCREATE FUNCTION f() RETURNS int\n AS $$select 1;$$\ndb=# table u;"
    )
    assert texts(script) == ["\\d t", "table t;", "\\sf f", "table u;"]


def test_a_fenced_block_is_its_sql(texts):
    (row,) = find_rows(load_script(SAMPLES / "fenced.md"))
    assert row.label == "select sum(id) from parcel"
    assert texts("```sql\ntable t\n```\nThen:\n```\ntable u;\n```") == ["table t\n;", "table u;"]


@pytest.mark.parametrize(
    ("name", "text", "hint"),
    [
        ("a.sh", "select 1;", 'kind = "command"'),
        ("a", (SAMPLES / "wrapper.sh").read_text(), 'kind = "command"'),
        ("a", "pgbench -i -s 10\nselect 1;", 'kind = "command"'),
        ("a.txt", "Speed it up\n\n--- a/x.c\n+++ b/x.c\n@@ -1 +1 @@\n-a;\n+b;", "master+a.txt"),
        ("a", "diff --git a/x b/x\n", "master+a"),
        ("a", (SAMPLES / "pgbench-script.sql").read_text(), "--pgbench"),
        ("a", "\\set n 1 + random_zipfian(1, 9, 1.1)\nselect :n;", "--pgbench"),
        ("a", "\\sleep 1 ms\n", "--pgbench"),
    ],
)
def test_another_kind_of_file_is_refused_with_its_own_hint(write, name, text, hint):
    with pytest.raises(BadInput) as caught:
        load_script(write(text, name))
    assert hint in caught.value.hint


def test_a_psql_variable_may_still_hold_a_call(texts):
    assert len(texts("\\set a random()\n\\set b 'random(1, 5)'\nselect :a, :b;")) == 3
