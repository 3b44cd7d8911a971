import pytest

import pgweigh
from pgweigh import process
from pgweigh.cluster import Psql

ORIGINAL = """
set allow_in_place_tablespaces = on;
create tablespace fast location '';
create database shop template template0 tablespace fast
  locale_provider icu icu_locale 'en-US' locale 'C';
alter database shop set work_mem = '77MB';
alter database shop set "my.motto" = 'two;
lines';
create database old template template0 encoding 'LATIN1';
\\c old
create table word as select chr(233) as word;
\\c shop
create table sale as select 'CREATE DATABASE data;' as note;
alter database shop set default_transaction_read_only = on;
"""
FACTS = {
    "icu": "'a' < 'B'",
    "work_mem": "current_setting('work_mem') = '77MB'",
    "motto": "current_setting('my.motto') = E'two;\\nlines'",
    "tablespace": "pg_relation_filepath('sale') ~ 'pg_tblspc'",
    "data": "(table sale) = 'CREATE ' || 'DATABASE data;'",
}


@pytest.fixture(scope="module")
def dump(server):
    with Psql(server.build, server) as psql:
        psql.command(ORIGINAL)

    def write(path, *options, program="pg_dump", database="shop"):
        environment = {**server.build.env, **server.client_environment(), "PGDATABASE": database}
        process.run([server.build.program(program), *options, "-f", path], env=environment)
        return path

    return write


@pytest.fixture
def false_after(weigh, tmp_path):
    """For each build, the names of the facts that do not hold."""

    def run(keys, facts=FACTS, builds=("18",), script="select 1;", rounds=1):
        (tmp_path / "q.sql").write_text(script)
        keys += "" if "kind" in keys else '\nscript = "q.sql"'
        text = f"[workloads.w]\nmetrics = {[f'is_{name}' for name in facts]}\n{keys}\n"
        text += "".join(
            f"[metrics.is_{n}]\nsql = '''select ({q})::int'''\n" for n, q in facts.items()
        )
        done = weigh(text, builds, name="s.toml", rounds=rounds)
        assert not done.errors
        names = [build.name for build in done.data.manifest.builds]
        values = {(r.build, r.metric): r.value for r in done.results}
        values |= {(names[0], r.metric): r.baseline_value for r in done.results if len(names) > 1}
        return [{n for n in facts if not values[name, f"is_{n}"]} for name in names]

    return run


@pytest.mark.parametrize(
    ("program", "option"), [("pg_dump", "-Fc"), ("pg_dump", "-Cc"), ("pg_dumpall", "--clean")]
)
def test_a_dump_keeps_its_locale_settings_and_tablespace(
    dump, false_after, tmp_path, program, option
):
    dump(tmp_path / "d", option, program=program)
    assert false_after('setup = "d"') == [set()]


def test_earlier_scripts_run_in_the_dumps_database_under_any_name(dump, false_after, tmp_path):
    dump(tmp_path / "d", "-Ft")
    (tmp_path / "first.sql").write_text("create table early ();")
    facts = {**FACTS, "early": "current_database() = 'mine' and not exists (table early)"}
    assert false_after('setup = ["first.sql", "d"]\ndatabase = "mine"', facts) == [set()]


def test_what_a_build_chooses_outranks_the_dump(dump, false_after, tmp_path):
    dump(tmp_path / "d", "-Fc")
    builds = ["a=18", "b=18,work_mem=1MB"]
    assert false_after('setup = "d"', builds=builds) == [set(), {"work_mem"}]


def test_a_plain_dump_keeps_its_encoding_and_scripts_stay_in_utf8(dump, false_after, tmp_path):
    dump(tmp_path / "d", database="old")
    facts = {"latin": "select word = 'é' and octet_length(word) = 1 from word"}
    assert false_after('setup = "d"', facts) == [set()]


def test_a_locale_or_a_setting_that_is_missing_is_named(dump, weigh, tmp_path):
    text = dump(tmp_path / "d", "--create").read_text()
    study = '[workloads.w]\nscript = "q.sql"\nsetup = "d"'
    (tmp_path / "q.sql").write_text("select 1;")
    (tmp_path / "d").write_text(text.replace("LOCALE = 'C'", "LOCALE = 'tlh_QO.UTF-8'"))
    with pytest.raises(pgweigh.BadInput, match=r"(?s)lacks the locale.*tlh_QO"):
        weigh(study, ["18"], name="s.toml")
    (tmp_path / "d").write_text(text.replace("SET work_mem", "SET play_mem"))
    with pytest.raises(pgweigh.RunFailed, match="play_mem"):
        weigh(study, ["18"], name="s.toml")


def test_a_scripts_database_of_another_locale_is_refused(dump, false_after, tmp_path):
    dump(tmp_path / "d", "-Fc")
    (tmp_path / "first.sql").write_text("create database shop;\n\\c shop\n")
    with pytest.raises(pgweigh.BadInput, match=r'(?s)"shop" lacks the locale.*en-US'):
        false_after('setup = ["first.sql", "d"]')


def test_a_timed_restore_has_the_dumps_locale(dump, false_after, tmp_path):
    dump(tmp_path / "d", "-Fc")
    facts = {name: FACTS[name] for name in ("icu", "tablespace")}
    assert false_after('kind = "restore"\ndump = "d"', facts) == [set()]


@pytest.mark.parametrize("generated", [False, True])
def test_each_round_has_its_own_copy_of_a_tablespace(false_after, server, tmp_path, generated):
    location = server.workspace.server_directory("tablespace")
    create = f"create tablespace slow location '{location}'"
    create = f"select $${create}$$ \\gexec" if generated else f"{create};"
    (tmp_path / "s.sql").write_text(f"{create}\ncreate table t tablespace slow as select 1 a;")
    own = "pg_tablespace_location(oid) ^@ current_setting('data_directory')"
    facts = {
        "own": f"select {own} from pg_tablespace where spcname = 'slow'",
        "fresh": "select count(*) = 2 from t",
    }
    script = "insert into t values (2);\ncheckpoint;"
    assert false_after('setup = "s.sql"', facts, script=script, rounds=2) == [set()]
    assert generated or not any(location.iterdir())
