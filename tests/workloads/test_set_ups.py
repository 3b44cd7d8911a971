import gzip

import pytest

import pgweigh
from pgweigh import process
from pgweigh.cluster import Psql
from pgweigh.deadline import Deadline
from pgweigh.script import is_dump
from pgweigh.study import BaseWorkload
from pgweigh.workloads.dumps.reading import read_dump
from pgweigh.workloads.snapshots import setup_variables

SHOP = """
create role "Shop Owner"; create role clerk; create role auditor;
create database shop;
\\c shop
create table sale as select generate_series(1, 50000) id;
create table small as select 1 id;
alter table sale owner to "Shop Owner";
grant select on sale to clerk;
create policy own on sale to clerk, auditor using (true);
"""
RAILS = """\
SET statement_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SELECT pg_catalog.set_config('search_path', '', false);

CREATE TABLE public.account (id bigint NOT NULL, name text);
ALTER TABLE public.account OWNER TO app_owner;
GRANT SELECT ON TABLE public.account TO reader;
"""
SUPABASE = """

SET statement_timeout = 0;
SET check_function_bodies = false;
CREATE EXTENSION IF NOT EXISTS "pg_graphql" WITH SCHEMA "graphql";
CREATE EXTENSION IF NOT EXISTS "uuid-ossp" WITH SCHEMA "extensions";
CREATE TABLE IF NOT EXISTS "public"."account" ("id" "uuid" DEFAULT "extensions"."uuid_nil"());
ALTER PUBLICATION "supabase_realtime" OWNER TO "postgres";
GRANT ALL ON TABLE "public"."account" TO "reader";
RESET ALL;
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


@pytest.mark.parametrize("options", [["-Fd"], ["-Z1", "--clean"], ["--create"]])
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


def read(path, server):
    scratch = server.workspace.client_directory("dump")
    return read_dump(path, scratch, [server.build], Deadline(60))


@pytest.mark.parametrize(
    "options",
    [[], ["--inserts"], ["-Z1"], ["-Zlz4"], ["-Zzstd"], ["-Ft"], ["-Fc"], ["-Fc", "-Z0"]]
    + [["-Fd", f"-Z{method}"] for method in ("0", "gzip", "lz4", "zstd")],
    ids=" ".join,
)
def test_a_dump_that_was_cut_short_anywhere_is_refused(dump, server, tmp_path, options):
    path = dump(tmp_path / "shop.dump", *options)
    assert "Shop Owner" in read(path, server).roles
    file = max(path.iterdir(), key=lambda each: each.stat().st_size) if path.is_dir() else path
    whole = file.read_bytes()
    for length in (50, 300, len(whole) // 1024 * 512, len(whole) - 200):
        file.write_bytes(whole[:length])
        with pytest.raises(pgweigh.BadInput, match="the dump was cut short") as caught:
            read(path, server)
        assert caught.value.where == str(path)


@pytest.mark.parametrize("end", ["CREATE TABLE t () WITH", "SELECT 'a"])
def test_a_schema_file_that_ends_within_a_statement_is_refused(state_after, tmp_path, end):
    (tmp_path / "s.sql").write_text(RAILS + end)
    with pytest.raises(pgweigh.BadInput, match="the dump was cut short"):
        state_after('setup = "s.sql"', "select 1")


@pytest.mark.parametrize("content", [b"", gzip.compress(b"", mtime=0)])
def test_an_empty_file_is_refused(state_after, tmp_path, content):
    (tmp_path / "shop.dump").write_bytes(content)
    with pytest.raises(pgweigh.BadInput, match="is empty"):
        state_after('setup = "shop.dump"')


@pytest.mark.parametrize("text", [RAILS, SUPABASE], ids=["Rails", "Supabase"])
def test_a_schema_file_without_the_header_is_a_dump(state_after, tmp_path, text):
    (tmp_path / "schema.sql").write_text(text)
    query = "select has_table_privilege('reader', 'account', 'select')::int"
    assert state_after('setup = "schema.sql"', query, build="16") == 1


def test_a_script_that_lifts_its_timeouts_is_no_dump(tmp_path):
    (tmp_path / "s.sql").write_text("SET statement_timeout = 0;\nSET lock_timeout = 0;\nSELECT :n;")
    assert not is_dump(tmp_path / "s.sql")


def test_a_set_up_that_was_edited_is_read_again(tmp_path):
    (tmp_path / "s.sql").write_text("\\ir part.sql")
    spec = BaseWorkload().model_copy(update={"setup": (tmp_path / "s.sql",)})
    for text, names in (("select 1;", set()), ("select :rows;", {"rows"})):
        (tmp_path / "part.sql").write_text(text)
        assert setup_variables(spec) == names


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
