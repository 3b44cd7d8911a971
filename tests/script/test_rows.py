from pathlib import Path

import pytest

from pgweigh.errors import BadInput
from pgweigh.script import candidate_indexes, find_rows, load_script, roles

SAMPLES = Path(__file__).parent.parent / "scripts"


@pytest.mark.parametrize(
    ("name", "lines", "notes"),
    [
        ("pasted-session", [8, 20], ["prompts", "output"]),
        ("quoted-reply", [5], ["quoting"]),
        ("no-timing", [6, 7], []),
        ("do-block", [7], []),
        ("generated-setup", [8, 10], []),
        ("timing-typo", [3], ["\\timing on was probably meant"]),
        ("explain-then-more-setup", [2], []),
        ("before-after-index-untimed", [3, 5], []),
        ("closing-message", [4], []),
        ("describe-output", [12], ["prompts", "output"]),
        ("prose-before-prompt", [5], ["not SQL", "prompts", "output"]),
        ("prose-last", [2], ["not SQL"]),
    ],
)
def test_scripts_as_people_post_them_give_their_rows(name, lines, notes):
    script = load_script(SAMPLES / f"{name}.sql")
    assert [script.statements[row.spans[0].start].line for row in find_rows(script)] == lines
    assert len(script.notes) == len(notes)
    assert all(part in note for part, note in zip(notes, script.notes, strict=True))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("SELECT  count(*) -- all\n FROM t;", ["SELECT count(*) FROM t"]),
        ("select 1;\n\\timing\nselect 2;\n\\timing\nselect 3;", ["select 2"]),
        ("\\timing on\nbegin; set a=1; prepare p as select 1; execute p; end;", ["execute p"]),
        (
            "\\timing\ncreate table t(); create unique index on t(a);",
            ["create unique index on t(a)"],
        ),
        ("\\timing\ndrop table t; create table t as table u;", ["create table t as table u"]),
        ("\\timing\ndrop table t; truncate u;", ["drop table t", "truncate u"]),
        ("\\timing\n\\copy t from 'f'", ["\\copy t from 'f'"]),
        ("select 1; vacuum; select 2; set a=1; call p(); drop table t;", ["select 2", "call p()"]),
        (
            "table t; create view v as table t; table v; drop view v; table u;",
            ["table t", "table v", "table u"],
        ),
        ("do $$ $$; create view v as table t; table v;", ["table v"]),
        ("select 1; begin; update t set a = 1; rollback;", ["update t set a = 1"]),
        ("select 1 into t; select 'x' \\gexec\nselect 2 as n \\gset\nselect :n;", ["select :n"]),
        ("explain (buffers, analyze) table t; table u;", ["explain (buffers, analyze) table t"]),
        ("explain (analyze off) table t; vacuum; table u;", ["table u"]),
        ("table t; select 'done'; show work_mem; select now() as \"end\";", ["table t"]),
        ("cluster t; select pg_size_pretty(pg_relation_size('t')) as size;", ["cluster t"]),
        ("vacuum; select '1'::jsonb;", ["select '1'::jsonb"]),
        ("begin; update t set a = 1;\n\\timing\ncommit;", ["commit"]),
        ("\\timing off\nselect 1;", ["select 1"]),
        ("select 1;\n-- pgweigh: snapshot\nselect 2;", ["select 2"]),
    ],
)
def test_rows_follow_the_rules(labels, script, expected):
    assert labels(script) == expected


@pytest.mark.parametrize("script", ["", "-- a", "set a = 1;", "select 1;\n\\timing\nbegin; end;"])
def test_a_script_with_nothing_to_measure_is_refused(labels, script):
    with pytest.raises(BadInput, match=r"(?s)nothing to measure.*hint"):
        labels(script)


def test_too_many_rows_are_refused(labels):
    with pytest.raises(BadInput, match="501 steps"):
        labels("\\timing\n" + "".join(f"select {n};" for n in range(501)))


def test_timed_housekeeping_is_a_row_only_if_it_takes_over_a_tenth(load):
    script = load("\\timing\n" + "insert into t select 1; truncate t;" * 3)

    def spans(truncate):
        seconds = {index: 1.0 if index % 2 else truncate for index in range(1, 7)}
        return [[span.start for span in row.spans] for row in find_rows(script, None, seconds)]

    assert spans(0.2) == [[1, 3, 5]]
    assert spans(0.5) == [[1, 3, 5], [2, 4, 6]]


@pytest.mark.parametrize("timing", ["\\timing\n", "set a = 1;"])
def test_a_commit_is_a_row_only_if_it_is_costly(load, timing):
    script = load(f"{timing}begin; insert into t select 1; commit;")

    def rows(insert, commit):
        return [row.label for row in find_rows(script, None, {2: insert, 3: commit})]

    assert 3 in candidate_indexes(script)
    assert rows(0.1, 0.5) == ["insert into t select 1", "commit"]
    assert rows(1.0, 0.05) == rows(0.001, 0.003) == ["insert into t select 1"]


def test_only_statements_that_ran_count(load):
    script = load("\\if :a\n\\timing\n\\endif\nanalyze;\n\\if :b\nselect 1;\n\\endif")
    assert [row.label for row in find_rows(script, {1, 3})] == ["analyze"]
    assert [row.label for row in find_rows(script, {3, 5})] == ["select 1"]
    assert candidate_indexes(script) == {3, 5}


def test_long_set_up_is_not_probed(load):
    assert candidate_indexes(load("create table t();" * 50 + "select 1;")) == {50}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("table t; table\n t;", ["table t"]),
        ("select 'a  b'; select 'a b';", ["select 'a b'", "select 'a b' #2"]),
        (
            "set a=1; set b=on; table t; set b to off; table t; set b=on; table t;",
            ["table t [b=on]", "table t [b=off]", "table t [b=on] #2"],
        ),
        ("begin; set local a=1; table t; end; table t;", ["table t [a=1]", "table t"]),
        ("\\set n 1\nselect :n;\n\\set n 2\nselect :n;", ["select :n [n=1]", "select :n [n=2]"]),
        ("\\set n 1\ntable t;\n\\set n 2\ntable t;", ["table t"]),
        (
            "\\timing\ntable t;\n\\timing\ncreate index on t(a);\n\\timing\ntable t; table t;",
            ["table t", "table t [after create index, line 4]"],
        ),
        ("\\timing\n" + "truncate t; call load();" * 3, ["call load()"]),
        ("\\timing\n" + "vacuum; table t;" * 3, ["vacuum", "table t"]),
        ("table t;\n\\c other\ntable t;", ["table t", "table t [\\c other]"]),
    ],
)
def test_repeats_share_a_row_unless_something_was_set_between(labels, script, expected):
    assert labels(script) == expected


def test_shortened_labels_keep_what_differs(labels):
    start = "select count(*), sum(total), avg(total), max(total) from sales_by_region_and_month_"
    ends = ["2023 where a = 1", "2024 where a = 1", "2024 where b = 1"]
    found = labels("".join(f"{start}{end};" for end in ends))
    assert all(end in label for end, label in zip(ends, found, strict=True))
    assert all(label.startswith("select count(*)") and len(label) <= 60 for label in found)


@pytest.mark.parametrize("value", [1, 100000, "", "'a;b'"])
def test_labels_are_the_same_at_every_point(labels, value):
    script = "${pre} table t${n}; set a = ${n}; ${pre} table t${n};"
    assert labels(script, n=value, pre="explain" if value else "") == [
        "${pre} table t${n}",
        "${pre} table t${n} [a=${n}]",
    ]


def test_marked_steps_are_the_only_rows(load):
    script = load(
        "create table t();\n-- pgweigh: snapshot\n\\timing\nselect 1;\n"
        "--pgweigh: step Load ${n} rows repeat=${n}\nbegin; table t; end; -- pgweigh: end\n"
        "-- pgweigh run test.sql -b 18\n-- PGWEIGH: STEP b\ntable u;\n-- pgweigh: end\n"
        "-- pgweigh: step b\ntable v;\n-- pgweigh: end",
        n=3,
    )
    assert [(row.label, row.spans, row.repeat) for row in find_rows(script)] == [
        ("Load ${n} rows", (range(3, 6),), 3),
        ("b", (range(6, 7), range(7, 8)), None),
    ]
    assert script.snapshot_at == 1
    assert candidate_indexes(script) == {3, 4, 5, 6, 7}


@pytest.mark.parametrize(
    ("script", "message", "line"),
    [
        ("-- pgweigh: setp a", "malformed mark", 1),
        ("-- pgweigh: step", "malformed mark", 1),
        ("-- pgweigh: step a repaet=3", "malformed mark", 1),
        ("-- pgweigh: step a repeat=0", "repeat must be", 1),
        ("-- pgweigh step a", "misspelt mark", 1),
        ("-- pgwiegh: snapshot", "misspelt mark", 1),
        ("/* pgweigh: step a */", "misspelt mark", 1),
        ("\n-- pgweigh: step a\nselect 1;", "has no end", 2),
        ("-- pgweigh: end", "without a step", 1),
        ("-- pgweigh: step a\n-- pgweigh: end", "is empty", 1),
        ("-- pgweigh: step a\n-- pgweigh: step b", "inside the step", 2),
        ("-- pgweigh: step a\nselect 1\n-- pgweigh: end", "inside a statement", 3),
        ("-- pgweigh: step a\nselect 1 \\g -- pgweigh: end", "after a meta-command", 2),
        ("\\if 1\n-- pgweigh: step a\ntable t;\n\\else\n-- pgweigh: end", "another \\if branch", 5),
        ("-- pgweigh: snapshot\n-- pgweigh: snapshot", "misplaced snapshot", 2),
        ("begin;\n-- pgweigh: snapshot", "inside a transaction", 2),
    ],
)
def test_bad_marks_are_refused(refusal, script, message, line):
    found, at = refusal(script)
    assert message in found
    assert at == line


def test_every_statement_has_a_role(load):
    script = load("analyze;\n\\timing\ntable t; truncate t; set a = 1; table u; end;")
    assert [role for _, role in roles(script)] == [
        *("set-up", "set-up", "step: table t", "timed housekeeping"),
        *("between steps", "step: table u", "a step if it is costly"),
    ]
