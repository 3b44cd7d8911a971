import pytest

from pgweigh.cluster import Player, Psql, StatementFailed
from pgweigh.errors import BadInput
from pgweigh.script import load_script


@pytest.fixture
def play(server, tmp_path):
    with Psql(server.build, server, directory=tmp_path) as psql:

        def run(text):
            (tmp_path / "s.sql").write_text(text)
            player = Player(psql, load_script(tmp_path / "s.sql"), seed=0)
            player.advance(len(player.script.statements))
            return player

        yield run


def test_only_the_true_branches_run(play):
    player = play(
        "create temp table seen (n int);\nselect 2 as k \\gset\nselect :k = 2 as two \\gset\n"
        "\\if false\n \\if true\n insert into seen values (1);\n \\else\n"
        " insert into seen values (2);\n \\endif\n"
        "\\elif :two\n insert into seen values (3);\n"
        "\\elif true\n insert into seen values (4);\n"
        "\\else\n insert into seen values (5);\n\\endif\ninsert into seen values (6);\n"
    )
    assert player.psql.ask("select n from seen order by 1") == [["3"], ["6"]]
    assert player.failures == []


def test_a_shell_command_cannot_swallow_the_script(play):
    player = play("\\! cat\nselect 7;\n")
    assert player.psql.printed() == "7\n"


def test_redirected_output_does_not_hide_the_end_of_a_statement(play, tmp_path):
    play("\\o elsewhere.txt\nselect 7;\n\\o\n")
    assert (tmp_path / "elsewhere.txt").read_text() == "7\n"


def test_the_data_of_a_failed_copy_is_not_run_as_sql(play):
    player = play("copy missing from stdin;\ncreate temp table oops ();\n\\.\n")
    assert len(player.failures) == 1
    assert player.psql.ask_value("select to_regclass('oops') is null") == "t"


def test_a_quote_that_comes_from_a_variable_is_an_error_and_no_hang(play):
    with pytest.raises(BadInput, match="waits for more input"):
        play('\\set r `echo "\'"`\nselect :r;\n')


def test_on_error_stop_ends_the_script(play):
    player = play("\\set ON_ERROR_STOP on\nselect 1/0;\nselect 2;\n")
    assert player.psql.ended
    assert "division by zero" in player.failures[0].message
    assert 2 not in player.executed


def test_an_error_is_found_among_a_flood_of_notices(play):
    player = play(
        "do $$ begin for i in 1..30000 loop raise notice '%', repeat('x', 80); end loop;"
        " raise 'at last'; end $$;"
    )
    assert [failure.message for failure in player.failures] == ["ERROR: at last"]


def test_a_row_that_looks_like_an_error_is_none(play):
    assert play("select 'psql:/dev/fd/5:1: ERROR:  no';").failures == []


def test_random_is_seeded_again_after_connect(play):
    script = "\\connect postgres\nselect random();"
    first = play(script).psql.printed()
    player = play(script)
    assert player.psql.printed() == first
    assert player.psql.ask_value("select pg_backend_pid()") == str(player.backend_pid)


def test_a_failed_question_leaves_the_transaction_and_variables_alone(play):
    psql = play("begin;\ncreate temp table t as select generate_series(1, 5);").psql
    with pytest.raises(StatementFailed):
        psql.ask("select 1/0")
    psql.command("\\echo :ROW_COUNT :ERROR")
    assert psql.printed() == "5 false\n"
    assert psql.ask("select count(*), 'a,\"b\"' from t") == [["5", 'a,"b"']]


def test_an_error_in_a_repeated_span_is_tied_to_its_own_statement(play):
    player = play(
        "create temp table c (a int);\ncopy c from stdin;\n1\n\\.\n"
        "drop function\n gone();\ncopy c from stdin;\n2\n3\n\\.\nselect\n\n gone();\nselect 1;"
    )
    player.failures.clear()
    player.repeat(range(2, 6), 30)
    assert [(f.index, f.harmless) for f in player.failures] == [(2, True), (4, False)]
