import gzip

import pytest

import pgweigh
from pgweigh import process
from pgweigh.cluster import Psql

SHOP = """
create role "Shop Owner"; create role clerk; create role auditor;
create database shop;
\\c shop
create table sale as select generate_series(1, 50000) id;
alter table sale owner to "Shop Owner";
grant select on sale to clerk;
create policy own on sale to clerk, auditor using (true);
"""
STUDY = """
[workloads.w]
script = "q.sql"
metrics = ["state"]
{keys}
[metrics.state]
sql = "{query}"
"""
VISIBLE = "select relallvisible from pg_class where relname = 'sale' and relacl::text ~ 'clerk'"


@pytest.fixture(scope="module")
def dump(server):
    with Psql(server.build, server) as psql:
        psql.command(SHOP)

    def write(path, *options, program="pg_dump"):
        environment = {**server.build.env, **server.client_environment(), "PGDATABASE": "shop"}
        process.run([server.build.program(program), *options, "-f", path], env=environment)
        return path

    return write


@pytest.fixture
def state_after(weigh, tmp_path):
    def run(keys, query=VISIBLE, build="18"):
        (tmp_path / "q.sql").write_text("select 1;")
        return weigh(STUDY.format(keys=keys, query=query), [build], name="s.toml").results[0].value

    return run


@pytest.mark.parametrize("options", [["-Fc"], ["-Fd"], ["-Ft"], ["-Z1", "--clean"], ["--create"]])
def test_any_dump_is_restored_with_its_roles_and_vacuumed(dump, state_after, tmp_path, options):
    dump(tmp_path / "shop.dump", *options)
    assert state_after('setup = "shop.dump"') > 100


def test_vacuuming_can_be_left_out_and_later_scripts_follow(dump, state_after, tmp_path):
    dump(tmp_path / "all.sql", program="pg_dumpall")
    (tmp_path / "more.sql").write_text("insert into sale values (0);")
    keys = 'setup = ["all.sql", "more.sql"]\nvacuum = false\nsettings.autovacuum = false'
    assert state_after(keys, f"select count(*) + ({VISIBLE}) from sale") == 50001


def test_an_older_server_takes_what_a_newer_pg_dump_wrote_of_it(dump, state_after, tmp_path):
    text = dump(tmp_path / "shop.sql").read_text()
    (tmp_path / "shop.sql").write_text(text.replace("database version 18", "database version 16"))
    assert state_after('setup = "shop.sql"', build="16") > 100


def test_a_dump_from_a_newer_release_is_refused(dump, state_after, tmp_path):
    dump(tmp_path / "shop.dump", "-Fc")
    with pytest.raises(
        pgweigh.BadInput, match='from PostgreSQL 18, which is newer than build "17"'
    ):
        state_after('setup = "shop.dump"', build="17")


@pytest.mark.parametrize("pack", [lambda b: b[:9000], lambda b: gzip.compress(b)[:9000]])
def test_a_dump_that_was_cut_short_is_refused(dump, state_after, tmp_path, pack):
    path = dump(tmp_path / "shop.dump")
    path.write_bytes(pack(path.read_bytes()))
    with pytest.raises(pgweigh.BadInput) as caught:
        state_after('setup = "shop.dump"')
    assert caught.value.message.startswith(str(path))


@pytest.mark.parametrize(
    ("setup", "key", "database"),
    [
        ("create database shop;\n\\c shop\n", "", "shop"),
        ("create database shop;\n\\c shop\n", 'database = "postgres"', "postgres"),
        ("create table t ();", 'database = "my shop"', "my shop"),
    ],
)
def test_the_workload_connects_where_the_set_up_ended(state_after, tmp_path, setup, key, database):
    (tmp_path / "s.sql").write_text(setup)
    query = f"select (current_database() = '{database}')::int"
    assert state_after(f'setup = "s.sql"\n{key}', query) == 1


def test_a_database_that_the_set_up_does_not_make_is_refused(state_after, tmp_path):
    (tmp_path / "s.sql").write_text("create database shop;")
    with pytest.raises(pgweigh.BadInput, match='"shpo"'):
        state_after('setup = "s.sql"\ndatabase = "shpo"')
