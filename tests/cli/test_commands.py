import csv
import io
import json

from support import command


def test_a_slower_build_gets_its_verdict_in_every_format_and_fails_the_run(tmp_path):
    script = tmp_path / "étude 1.sql"
    script.write_text(
        "-- pgweigh: step count repeat=2\n"
        "select count(*) > 0 from generate_series(1, current_setting('my.n')::int);\n"
        "-- pgweigh: end\n"
    )
    builds = ["-b", "small=18,my.n=10000", "-b", "large=18,my.n=300000"]
    out = tmp_path / "run"
    finished = command(
        "run",
        script,
        *builds,
        "--rounds",
        6,
        "--schedule",
        "duet",
        "--out",
        out,
        "--fail-if-slower",
    )
    assert finished.returncode == 1, finished.stderr
    assert "slower" in finished.stdout
    assert finished.stdout.isascii()
    assert max(map(len, finished.stdout.splitlines())) <= 72
    report = json.loads(command("report", out, "--format", "json", "--baseline", "large").stdout)
    assert [(r["build"], r["verdict"]) for r in report["results"]] == [("small", "better")]
    (row,) = csv.DictReader(io.StringIO(command("report", out, "--format", "csv").stdout))
    assert row["verdict"] == "worse"


def test_a_dry_run_names_each_statements_role_and_builds_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PGWEIGH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "a.sql").write_text("create table t (a int);\nselect * from t;\n")
    finished = command("run", tmp_path / "a.sql", "-b", "15", "-b", "16", "--dry-run")
    assert finished.returncode == 0
    assert "set-up" in finished.stdout
    assert "step: select * from t" in finished.stdout
    assert not list(tmp_path.rglob("postgres"))


def test_the_doctor_names_the_tools_and_the_room_on_disk():
    finished = command("doctor", "--no-noise")
    assert finished.returncode == 0
    assert all(word in finished.stdout for word in ("setpriv", "Governor", "SMT", "GB free"))
