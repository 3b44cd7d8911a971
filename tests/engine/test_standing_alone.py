"""A run directory, or a bundle of it, needs none of the files that the run was made from."""

import io
import json
import shutil
import tarfile

import pytest
from support import all_notes, command, steps

import pgweigh

QUERY = "select count(*) from numbers as a_rather_long_alias where a_rather_long_alias.n > 0"


@pytest.fixture
def first(tmp_path, short_rounds, monkeypatch):
    monkeypatch.setenv("MARK", str(tmp_path / "ran"))
    (work := tmp_path / "work").mkdir()
    (work / "make.sql").write_text("create table numbers as select 1 n;")
    (work / "private.sql").write_text("select 'secret';")
    (work / "t.sql").write_text(f"-- \\i private.sql\n\\i :name\n\\! touch $MARK\n{QUERY};")
    return pgweigh.run(
        work / "t.sql",
        builds=["a=18", "b=18"],
        variables={"name": ["make.sql"]},
        options=pgweigh.Options(rounds=1),
        out=tmp_path / "run",
    )


def test_reports_hold_the_sql(first):
    assert "create table numbers as select 1 n;" in first.report()
    for name in ("markdown", "csv", "html"):
        assert QUERY.replace("*", "\\*" if name == "markdown" else "*")[:70] in first.report(name)


def test_it_gets_more_rounds_and_other_builds_after_its_files_are_gone(first, tmp_path):
    shutil.rmtree(tmp_path / "work")
    assert pgweigh.resume("last", rounds=3).results[0].rounds == 3
    again = pgweigh.run(pgweigh.runs()[0].name, builds=["17", "18"], out=tmp_path / "again")
    assert (steps(again), again.analysis.baseline) == (steps(first), "17")
    assert [path.resolve() for path in pgweigh.runs()[:2]] == [again.directory, first.directory]
    assert str(again.directory) in command("runs").stdout


def test_a_bundle_holds_only_what_was_read_and_repeats_elsewhere(first, tmp_path):
    (first.directory / "my-notes.txt").write_text("secret")
    assert command("report", first.directory, "--bundle", tmp_path / "b.tar.gz").returncode == 0
    with tarfile.open(tmp_path / "b.tar.gz") as archive:
        assert not any(b"secret" in archive.extractfile(each).read() for each in archive)
    for name in ("work", "run"):
        shutil.rmtree(tmp_path / name)
    (tmp_path / "ran").unlink()
    assert command("report", tmp_path / "b.tar.gz").stdout == first.report()
    assert "step: select count(*)" in command("run", tmp_path / "b.tar.gz", "--dry-run").stdout
    assert not (tmp_path / "ran").exists()
    assert steps(pgweigh.run(tmp_path / "b.tar.gz", out=tmp_path / "again")) == steps(first)


def test_a_bundle_cannot_write_outside_its_folder(tmp_path):
    with tarfile.open(tmp_path / "b.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    with pytest.raises(pgweigh.BadInput, match="outside"):
        pgweigh.load(tmp_path / "b.tar.gz")


def test_a_manifest_cannot_either(first, tmp_path):
    manifest = json.loads((first.directory / "manifest.json").read_text())
    manifest["inputs"] = {f"{manifest['inputs_root']}/../escaped": "0"}
    (first.directory / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(pgweigh.BadInput, match="outside"):
        pgweigh.run(first.directory, out=tmp_path / "again")


def test_a_large_file_is_kept_by_its_digest(tmp_path, short_rounds, monkeypatch):
    monkeypatch.setattr("pgweigh.engine.keeping._LARGEST_FILE", 100)
    (tmp_path / "big.sql").write_text("create table t ();" + " " * 100)
    one_round = pgweigh.Options(rounds=1)
    run = pgweigh.run(
        sql="table t",
        setup=tmp_path / "big.sql",
        builds=["18"],
        options=one_round,
        out=tmp_path / "run",
    )
    assert "only the SHA-256 digest of big.sql" in all_notes(run)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (tmp_path / "big.sql").rename(elsewhere / "big.sql")
    with pytest.raises(pgweigh.BadInput, match=r"big\.sql: this file is gone"):
        pgweigh.resume(run.directory, rounds=2)
    monkeypatch.chdir(elsewhere)
    assert pgweigh.resume(run.directory, rounds=2).results[0].rounds == 2
