import gzip
from pathlib import Path

import pytest
from support import wait_for

from pgweigh.cluster import Psql, Server, init_datadir
from pgweigh.deadline import Deadline
from pgweigh.errors import BadInput
from pgweigh.logs import is_log, read_logs

HERE = Path(__file__).parent
SESSION = r"""
create table t (a int, b text);
select a from t
  where b = 'one
LOG:  statement: select 666' and a in (1, 2);
SELECT a FROM t WHERE b = 'it''s' AND a IN (3) /* a comment */;
select b from t where a = $1 and b <> $2 \bind 7 'x, $1 = ''y''' \g
begin \; update t set a = 5 \; commit;
prepare p(int) as select a + $1 from t;
execute p(41);
select 1 / 0 from nowhere;
"""
WAYS = {
    "durations": "set log_min_duration_statement = 0;",
    "statements": "set log_statement = 'all'; set log_duration = on;",
    **{
        form: "load 'auto_explain'; set auto_explain.log_min_duration = 0;"
        f"set auto_explain.log_format = {form}; set log_error_verbosity = verbose;"
        for form in ("text", "json", "yaml", "xml")
    },
}
WAYS["all"] = WAYS["text"] + WAYS["statements"]


def read(path):
    return {shape.text: shape for shape in read_logs([path])}


@pytest.fixture(scope="module")
def logs(server):
    """By way of logging, what a real server wrote in each of its formats."""
    datadir = server.workspace.server_directory("logging")
    init_datadir(server.build, datadir, checksums=False)
    collecting = 'exec "$@" -c logging_collector=on -c log_destination=stderr,csvlog,jsonlog'
    found = {}
    for way, setup in WAYS.items():
        own = {"log_line_prefix": "%t:%r:%u@%d:[%p]:", "log_filename": f"{way}.log"}
        found[way] = paths = [datadir / "log" / f"{way}.{end}" for end in ("log", "csv", "json")]
        with Server(
            server.build,
            datadir,
            server.workspace,
            own,
            Deadline(30),
            ["sh", "-c", collecting, "sh"],
        ) as logging:
            logging.start()
            with Psql(server.build, logging) as psql:
                psql.send([f"drop table if exists t; {setup}{SESSION}".encode()], "the session")
            for path in paths:
                wait_for(lambda path=path: path.exists() and "nowhere" in path.read_text(), 10)
            logging.stop()
    return found


@pytest.mark.parametrize("way", WAYS)
def test_every_format_of_a_real_server_gives_the_same_calls_and_values(logs, way):
    for path in logs[way]:
        shapes = read(path)
        twice = shapes["select a from t where b = $1 and a in ($2, $3)"]
        assert twice.calls == 2
        assert twice.seconds > 0
        bound = shapes["select b from t where a = $1 and b <> $2"]
        assert bound.calls == 1
        assert bound.examples[0].values == {1: "'7'", 2: "'x, $1 = ''y'''"}
        assert shapes["update t set a = $1"].calls == 1
        assert shapes["select a + $1 from t"].examples[0].values == {1: "'41'"}
        assert "select $1" not in shapes


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_gives_each_shape_its_calls_and_its_time(tmp_path, pack):
    (path := tmp_path / "slow").write_bytes(pack((HERE / "slow.log").read_bytes()))
    assert [(s.text, s.calls, round(s.seconds, 3)) for s in read_logs([path])] == [
        ("SELECT count(*) FROM item WHERE price > $1", 2, 1.603),
        ("SELECT kind, avg(price) FROM item GROUP BY kind", 1, 0.656),
        ("SELECT * FROM item WHERE id = $1", 1, 0.301),
    ]


def test_a_compressed_log_that_was_cut_short_is_refused(tmp_path):
    (path := tmp_path / "a.log.gz").write_bytes(
        gzip.compress((HERE / "slow.log").read_bytes())[:-9]
    )
    with pytest.raises(BadInput, match="cut short"):
        read_logs([path])


@pytest.mark.parametrize(
    "text",
    [
        "query,calls,total_time\nselect $1,1200,3000.5\n",
        "\ufeffTop queries\r\n\r\nCalls;Total_Exec_Time;Query\r\n1.200;3.000,5;select $1\r\n;;\r\n",
        'query,calls,total_exec_time,total_plan_time\nselect $1,"1,200","3,000",0.5\n(1 row)\n',
        "query\tcalls\tmean_exec_time\nselect $1\t1.2E+03\t2.50042\n",
        "toplevel,query,calls,total_exec_time\nt,select $1,1200,3000.5\nf,select $1,7,7\n",
    ],
)
def test_statistics_are_read_as_psql_and_spreadsheets_save_them(tmp_path, text):
    (path := tmp_path / "s.csv").write_text(text)
    (shape,) = read_logs([path])
    assert (shape.calls, round(shape.seconds, 4)) == (1200, 3.0005)


def test_a_count_that_is_no_number_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "s.csv").write_text('query,calls\n"select\n1",5\nselect 2,many\n')
    with pytest.raises(BadInput, match=r's.csv:4: "many" in the column calls'):
        read_logs([path])


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("select * from t where a=-1", "SELECT *\nFROM t -- why\nWHERE a = $1", True),
        ("insert into t values (1, now())", "insert into t values (2, now()), (3, now())", True),
        ("select 1 where a in ($1 /*, ... */)", "select 1 where a in (E'\\'', $$;$$)", True),
        ("select a, b from t order by 1", "select a, b from t order by 2", False),
        ("select a from t1", "select a from t2", False),
        ('select "A" from t', 'select "a" from t', False),
    ],
)
def test_statements_have_one_shape_if_only_their_values_differ(tmp_path, one, other, same):
    lines = (f"LOG:  statement: {sql}".replace("\n", "\n\t") for sql in (one, other))
    (path := tmp_path / "a.log").write_text("\n".join(lines))
    assert len(read_logs([path])) == 2 - same


def test_a_script_that_quotes_a_log_is_no_log(tmp_path):
    (path := tmp_path / "mail.txt").write_text("select 1;\nLOG:  duration: 1 ms\nselect 2;\n")
    assert not is_log(path)
