import gzip

import pytest

from pgweigh import process
from pgweigh.cluster import Psql
from pgweigh.errors import BadInput

SETUP = """
CREATE ROLE keeper;
CREATE TABLE t AS SELECT generate_series(1, 1000) AS a;
ALTER TABLE t OWNER TO keeper;
"""


@pytest.fixture
def restore(weigh, tmp_path):
    def run(keys, builds=("18",), metrics=("n",), setup=SETUP):
        (tmp_path / "setup.sql").write_text(setup)
        text = (
            f'[workloads.w]\nkind = "restore"\nmetrics = {list(metrics)}\n{keys}\n'
            '[metrics.n]\nsql = "SELECT count(*) FROM t"'
        )
        return weigh(text, builds, name="study.toml")

    return run


def value(run, metric):
    (found,) = (result.value for result in run.results if result.metric == metric)
    return found


def test_a_newer_build_restores_the_baselines_dump_with_its_roles(restore):
    run = restore('setup = "setup.sql"', ("14", "18"), ("time", "n"))
    assert value(run, "n") == 1000
    assert value(run, "time") > 0


@pytest.mark.parametrize("args", ["--schema-only", "--format=plain --schema-only -1"])
def test_a_schema_only_restore_leaves_the_tables_empty(restore, args):
    assert value(restore(f'setup = "setup.sql"\nargs = "{args}"'), "n") == 0


def test_a_given_archive_is_restored(restore, server, tmp_path):
    with Psql(server.build, server) as psql:
        psql.command("CREATE TABLE t AS SELECT generate_series(1, 7);")
    process.run(
        [server.build.program("pg_dump"), "-Ft", "-f", tmp_path / "given"],
        env={**server.build.env, **server.client_environment()},
    )
    assert value(restore('dump = "given"'), "n") == 7


def test_an_error_in_a_plain_dump_fails_the_run(restore, tmp_path):
    (tmp_path / "given").write_text("CREATE TABLE t (); ALTER TABLE t OWNER TO absent; SELECT;")
    run = restore('dump = "given"')
    assert 'role "absent" does not exist' in str(run.errors[0])
    assert run.exit_status() == 3


@pytest.mark.parametrize(
    ("content", "args", "message"),
    [
        (b"", "-1", "is empty"),
        (gzip.compress(b"SELECT;", mtime=0), "-1", "is compressed"),
        (b"SELECT;", "--schema-only", "is a plain dump"),
        (b"PGDMP", "--list", "cannot give pg_restore"),
        (b"PGDMP", "-sd other", "cannot give pg_restore"),
    ],
)
def test_a_dump_that_cannot_be_restored_as_asked_is_refused(
    restore, tmp_path, content, args, message
):
    (tmp_path / "given").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        restore(f'dump = "given"\nargs = "{args}"')


def test_a_database_that_the_dump_would_miss_is_refused(restore):
    with pytest.raises(BadInput, match='database "other"'):
        restore('setup = "setup.sql"', setup="CREATE DATABASE other;")
