import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pgweigh.errors import BadInput
from pgweigh.script import candidate_indexes, find_rows, load_script
from pgweigh.script.labels import unique_labels

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

FRAGMENTS = [
    *(
        "select",
        "1",
        "e",
        "x",
        " ",
        " ",
        "\n",
        "\n",
        ";",
        ";",
        "'",
        "''",
        '"',
        "$$",
        "$a$",
        "(",
        ")",
    ),
    *("--", "/*", "*/", "\\", "\\;", "\\\\", ":v", ":", "${n}", "\xa0", "é", "set a=", "explain"),
    *(
        "\\g",
        "\\gset",
        "\\r",
        "\\echo",
        "\\set v ",
        "\\if :v\n",
        "\\else\n",
        "\\endif\n",
        "\\timing\n",
    ),
    *("create function ", " begin ", " end", "copy t from stdin;\n", "\n\\.\n", "\\bind "),
]


def load(text):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "test.sql")
        path.write_text(text, encoding="utf-8")
        return load_script(path, {"n": 5})


def outline(script):
    return ["".join(statement.text.split()) for statement in script.statements]


def as_sent(script):
    return "".join(
        f"{s.text}\n" + (b"".join(s.data.chunks()).decode() if s.data else "")
        for s in script.statements
    )


@seeded
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_what_is_sent_splits_into_the_same_statements_again(text):
    try:
        script = load(text)
    except BadInput as error:
        assert error.where
        return
    assert outline(load(as_sent(script))) == outline(script)


@seeded
@given(st.lists(st.tuples(st.text("ab \n#2", max_size=4), st.integers(0, 90), st.text("xy"))))
def test_labels_are_unique_short_and_one_line(parts):
    labels = unique_labels([("w" * length + text + "z" * 50, tag) for text, length, tag in parts])
    assert len(set(labels)) == len(parts)
    assert all(len(label) <= 60 and label.isprintable() for label in labels)


LINES = st.sampled_from(
    [
        *("table t;", "table u;", "analyze;", "drop table t;", "alter table t;", "set a=1;"),
        *("explain analyze table t;", "select 'done';", "commit;"),
        *("select 1 \\gset", "\\timing", "\\timing on", "\\timing off", "\\q"),
    ]
)


@seeded
@given(st.lists(st.tuples(LINES, st.sampled_from(["always", "taken", "skipped"])), max_size=8))
def test_candidates_hold_every_row_whichever_branches_run(lines):
    text, executed, index = "", set(), 0
    ended = False
    for line, branch in lines:
        conditional = branch != "always"
        text += f"\\if :a\n{line}\n\\endif\n" if conditional else f"{line}\n"
        if branch != "skipped" and not ended:
            executed.add(index + conditional)
            ended = line == "\\q"
        index += 3 if conditional else 1
    script = load(text)
    try:
        rows = find_rows(script, executed, dict.fromkeys(executed, 1.0))
    except BadInput:
        return
    assert {span.start for row in rows for span in row.spans} <= candidate_indexes(script)
