import tracemalloc

import pytest

from pgweigh.errors import BadInput
from pgweigh.script import load_script

LARGE = "".join(f"{n}\tcafé; '\n" for n in range(20_000))


def data(statement):
    return b"".join(statement.data.chunks()).decode()


@pytest.mark.parametrize(
    "command",
    ["COPY t (a, b) FROM stdin;", "copy t from STDIN \\g", '\\copy "from" (a) from stdin csv'],
)
def test_data_belongs_to_its_copy(load, command):
    copy, after = load(f"{command}\n'a;\n\\N\n> b\n\\.\nselect 1;").statements
    assert (copy.text, data(copy), after.text) == (command, "'a;\n\\N\n> b\n\\.\n", "select 1;")


@pytest.mark.parametrize(
    "command",
    ["copy t to stdout;", "copy (select 1 from stdin) to stdout;", "\\copy t from 'stdin'"],
)
def test_other_copies_have_no_data(load, command):
    assert [s.data for s in load(f"{command}\nselect 1;").statements] == [None, None]


def test_data_begins_on_the_next_line(load):
    script = load("copy a from stdin \\; copy b from stdin; select 3;\n1\n\\.\n2\n\\.\n")
    assert data(script.statements[0]) == "1\n\\.\n2\n\\.\n"
    assert script.statements[1].text == "select 3;"


@pytest.mark.parametrize("rows", ["1\n2", LARGE.rstrip()], ids=["small", "large"])
def test_the_end_of_the_file_closes_the_data(load, rows):
    script = load(f"copy t from stdin;\n{rows}")
    assert data(script.statements[0]) == f"{rows}\n\\.\n"
    assert "no closing" in script.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_large_data_is_read_back_with_a_bom_and_any_line_ends(load, encoding, ending):
    text = f"copy t from stdin;\n{LARGE}\\.\n" * 2 + "select 1;"
    first, second, last = load(text.replace("\n", ending).encode(encoding)).statements
    assert data(first) == data(second) == LARGE + "\\.\n"
    assert last.line == 40_005


@pytest.mark.parametrize("rows", ["", LARGE], ids=["small", "large"])
def test_placeholders_are_replaced_in_data(load, rows):
    script = load(f"copy t from stdin;\n{rows}${{n}}\n\\.\n", n=5)
    assert data(script.statements[0]) == f"{rows}5\n\\.\n"


def test_large_data_is_never_held_in_memory(write):
    rows = ("x" * 999 + "\n") * 5000 + "y" * 5_000_000 + "\n"
    path = write(f"copy t from stdin;\n{rows}\\.\n")
    tracemalloc.start()
    try:
        size = sum(map(len, load_script(path).statements[0].data.chunks()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size == len(rows) + 3
    assert peak < 1_000_000


def test_data_edited_during_a_run_is_not_sent(load, write):
    script = load(f"copy t from stdin;\n{LARGE}\\.\n")
    write(f"-- edited\ncopy t from stdin;\n{LARGE}\\.\n")
    with pytest.raises(BadInput, match="changed while it was in use"):
        data(script.statements[0])
