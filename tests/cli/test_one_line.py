import json
import shlex
import subprocess

import pytest
from support import PGWEIGH, command


def test_a_pgbench_script_runs_on_its_set_up_at_each_client_count(tmp_path):
    (tmp_path / "setup.sql").write_text("create table t as select 1 a;")
    (tmp_path / "q.sql").write_text("\\set n random(1, 5)\nselect * from t where a = :n;")
    options = ("--setup", "setup.sql", "--clients", "1,2", "--rounds", "1", "--format", "json")
    done = command("run", "--pgbench", "q.sql", "-b", "18", "--out", "run", *options, cwd=tmp_path)
    rates = [r for r in json.loads(done.stdout)["results"] if r["metric"] == "tps"]
    assert [(r["params"], r["value"] > 0) for r in rates] == [
        ({"clients": n}, True) for n in (1, 2)
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "nothing to run"),
        (["--pgbench", "select-onyl"], '"select-only"'),
        (["--pgbench", "select-only", "--clients", "0"], "clients"),
        (["--pgbench", "select-only", "--clients", "1,x"], "1,4,16"),
        (["q.sql", "--pgbench", "select-only"], "--setup q.sql"),
        (["q.sql", "--clients", "4"], "--pgbench q.sql"),
        (["q.sql", "--setup", "none.sql"], "none.sql"),
        (["q.sql", "--sql", "select 1"], "--setup q.sql"),
        (["--sql", "q.sql"], "Leave out --sql"),
        (["select 1 + 1"], "--sql"),
        (["select-only"], "--pgbench select-only"),
        (["q.sql", "17"], "-b 17"),
    ],
)
def test_a_usage_error_points_to_the_form_that_was_meant(tmp_path, arguments, words):
    (tmp_path / "q.sql").write_text("select 1;")
    done = command("run", *arguments, "-b", "18", "--dry-run", cwd=tmp_path)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_flags_reach_the_builds(tmp_path):
    flags = ("--cflags", "-O3", "--build-option", "--with-llvm", "--dry-run")
    done = command("run", "--pgbench", "select-only", "-b", "17", "-b", "18", *flags, cwd=tmp_path)
    assert done.stdout.count("compiled -O3 --with-llvm") == 2


@pytest.mark.parametrize("form", ["--sql 'table t'", "- <<< 'table t'", "<(echo table t)"])
def test_sql_needs_no_file_and_reads_from_the_current_directory(tmp_path, form):
    (tmp_path / "make.sql").write_text("create table t ();")
    rest = "--setup <(echo '\\i make.sql') -b 18 --rounds 1 --out run --format json"
    line = f"{shlex.join(PGWEIGH)} run {form} {rest}"
    done = subprocess.run(["bash", "-c", line], cwd=tmp_path, capture_output=True, check=True)
    assert [(r["step"], r["value"] > 0) for r in json.loads(done.stdout)["results"]] == [
        ("table t", True)
    ]
