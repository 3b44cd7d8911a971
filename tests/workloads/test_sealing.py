"""The "real" servers here are the test's own: a PostgreSQL on a Unix socket, and a TCP port."""

import select
import socket
import sys

import pytest

import pgweigh
from pgweigh import process
from pgweigh.cluster import Psql, seal
from pgweigh.confinement import Confinement

DUMP = """\
SET statement_timeout = 0;
SET client_encoding = 'UTF8';
CREATE EXTENSION postgres_fdw;
CREATE EXTENSION dblink;
CREATE SERVER near FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{near}', dbname 'real');
CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{far}');
CREATE USER MAPPING FOR postgres SERVER near OPTIONS ("user" 'postgres');
CREATE USER MAPPING FOR postgres SERVER far OPTIONS ("user" 'postgres');
CREATE TABLE sale (id int) PARTITION BY LIST (id);
CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1);
CREATE FOREIGN TABLE sale_2 PARTITION OF sale FOR VALUES IN (2) SERVER near;
CREATE TABLE archive (id int);
CREATE FOREIGN TABLE far_archive () INHERITS (archive) SERVER far;
CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM sale WITH NO DATA;
CREATE SUBSCRIPTION feed CONNECTION '{link}' PUBLICATION p WITH (connect = false);
INSERT INTO sale VALUES (1);
REFRESH MATERIALIZED VIEW total;
"""


class RealServers:
    def __init__(self, server, psql, listener):
        self._psql, self._listener, self._log = psql, listener, server.log
        self.link = f"host={server.socket_directory} dbname=real user=postgres"
        self.port = listener.getsockname()[1]
        self.dump = DUMP.format(near=server.socket_directory, far=self.port, link=self.link)
        self._before = self._connections()

    def _connections(self):
        return self._log.read_text().count("connection received")

    @property
    def reached(self):
        waiting = select.select([self._listener], [], [], 0)[0]
        return bool(waiting) or self._connections() > self._before


@pytest.fixture(scope="module")
def session(server):
    with Psql(server.build, server) as psql:
        psql.command("create database real;\n\\c real\ncreate table sale_2 as select 2 id;")
        psql.command("alter system set log_connections = on; select pg_reload_conf();")
        yield psql


@pytest.fixture
def real(server, session, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        servers = RealServers(server, session, listener)
        (tmp_path / "dump.sql").write_text(servers.dump)
        yield servers


@pytest.fixture
def after_dump(weigh, tmp_path):
    def run(script, build="18", keys='script = "q.sql"'):
        (tmp_path / "q.sql").write_text(script)
        return weigh(f'[workloads.w]\nsetup = "dump.sql"\n{keys}', [build], name="s.toml")

    return run


def test_a_script_without_a_dump_may_use_foreign_servers(real, weigh):
    run = weigh(f"create extension dblink;\nselect dblink_exec('{real.link}', 'begin');", ["18"])
    assert not run.errors
    assert real.reached


@pytest.mark.parametrize("build", ["14", "18"])
def test_a_dump_is_restored_and_analyzed_without_its_foreign_servers(real, after_dump, build):
    run = after_dump(
        "select 1 / count(*) from pg_stats where tablename = 'sale' and inherited;\n"
        "select 1 / count(*) from pg_class where relname = 'archive' and relhassubclass;\n"
        "select 1 / (count(*) = 3)::int from pg_inherits;\n"
        "select 1 / current_setting('track_counts')::bool::int from sale where id = 1;\n",
        build,
    )
    assert (run.exit_status(), real.reached) == (0, False)


def test_no_measured_statement_reaches_another_server(real, after_dump):
    statements = [
        "update sale set id = id where id = 2",
        "select * from far_archive",
        f"select dblink_exec('{real.link}', 'delete from sale_2')",
        f"select dblink_exec('{real.link} service={seal.PRIMARY_SERVICE}', 'delete from sale_2')",
        f"copy sale_1 to program 'bash -c \"cat >/dev/tcp/127.0.0.1/{real.port}\"'",
    ]
    block = "do $$ begin execute $q${}$q$; raise 'it got through' using errcode = 'P0004';"
    block += " exception when sql_routine_exception or external_routine_exception"
    block += " or connection_exception then end $$;\n"
    script = "alter subscription feed enable;\n" + "".join(map(block.format, statements))
    run = after_dump(script + "select pg_sleep(0.1);")
    assert (run.exit_status(), real.reached) == (0, False)


def test_a_dump_that_a_script_includes_is_sealed_too(real, weigh, tmp_path):
    (tmp_path / "dump.sql").write_text(real.dump.partition("REFRESH")[0])
    run = weigh("\\ir dump.sql\nselect * from sale;", ["18"])
    assert (run.exit_status(), real.reached) == (3, False)


def test_a_dump_cannot_lead_psql_elsewhere(real, after_dump, tmp_path):
    (tmp_path / "dump.sql").write_text(f'{real.dump}\\connect "{real.link}"\n')
    with pytest.raises(pgweigh.BadInput, match="another server"):
        after_dump("select 1;")
    assert not real.reached


@pytest.mark.parametrize("mode", ["physical", "logical"])
def test_a_follower_of_a_dump_reaches_its_primary_and_nothing_else(
    real, after_dump, tmp_path, mode
):
    # Only a logical follower fires this.
    (tmp_path / "dump.sql").write_text(
        f"""{real.dump}
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          PERFORM public.dblink_exec('{real.link}', 'begin'); RETURN NULL;
        EXCEPTION WHEN connection_exception THEN RETURN NEW; END $$;
        CREATE TRIGGER tell BEFORE INSERT ON sale_1 FOR EACH ROW EXECUTE FUNCTION tell();
        ALTER TABLE sale_1 ENABLE REPLICA TRIGGER tell;"""
    )
    keys = f'kind = "replication"\nmode = "{mode}"\nload = "q.sql"\nverify = "table sale_1"'
    run = after_dump("insert into sale values (1);", keys=keys)
    assert (run.exit_status(), real.reached) == (0, False)


@pytest.mark.parametrize(("major", "follows"), [(14, False), (14, True), (18, False), (18, True)])
def test_the_kernel_refuses_programs_that_do_not_use_libpq(tmp_path, major, follows):
    with socket.socket(socket.AF_UNIX) as local, socket.create_server(("127.0.0.1", 0)) as tcp:
        local.bind("")  # a free abstract name
        local.listen()
        for listener, allowed in ((local, follows), (tcp, False)):
            family, address = int(listener.family), listener.getsockname()
            code = f"import socket; socket.socket({family}).connect({address!r})"
            child = process.spawn(
                [sys.executable, "-S", "-c", code],
                confinement=Confinement(seal.system_call_filter(major, follows=follows)),
            )
            assert (child.wait() == 0) == allowed
