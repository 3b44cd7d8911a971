"""A bundle goes to a public list, so it must give nothing away, and still repeat the run."""

import json
import shutil
import socket
import tarfile
from pathlib import Path

import pytest
from support import command, steps

import pgweigh

STORED = Path(__file__).parents[1] / "results"
SAMPLE = STORED / "bundle-format-2.tar.gz"
DUMP = """--
-- PostgreSQL database dump
--
create table public.customer as select 'Jo Private' as name;
"""


def contents(bundle):
    with tarfile.open(bundle) as archive:
        return "\n".join(
            f"{each.name} {archive.extractfile(each).read().decode()}" for each in archive
        )


def repacked(folder, target):
    with tarfile.open(target, "w:gz") as archive:
        archive.add(folder, "pgweigh-run")
    return target


@pytest.fixture
def unpacked(tmp_path):
    with tarfile.open(SAMPLE) as archive:
        for each in archive:
            (tmp_path / each.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / each.name).write_bytes(archive.extractfile(each).read())
    return tmp_path / "pgweigh-run"


def test_a_bundle_gives_nothing_away_and_repeats_with_a_copy_of_the_dump(
    tmp_path, short_rounds, monkeypatch
):
    (work := tmp_path / "acme corp").mkdir()
    (work / "lib").mkdir()
    (work / "lib/near.sql").write_text("create table near ();")
    (work / "far.sql").write_text("create table far ();")
    (work / "shop.sql").write_text(DUMP)
    (work / "make.sql").write_text(
        f"create role jo password 'hunter1';\n\\i lib/near.sql\n\\i '{work}/far.sql'\n"
    )
    monkeypatch.setattr(socket, "gethostname", lambda: "jos-laptop")
    first = pgweigh.run(
        sql="select count(*) from customer, near, far, set_config('my.secret', 'hunter2', true)",
        setup=[work / "shop.sql", work / "make.sql"],
        builds=["18,my.password=hunter3"],
        settings={"primary_conninfo": "host=jos-laptop password=hunter4"},
        options=pgweigh.Options(rounds=1),
        out=work / "run",
        command=f"pgweigh run --out '{work}/run' --scheduler tcp://acme:8786",
    )
    listing = command("report", first.directory, "--bundle", tmp_path / "b.tar.gz").stderr
    packed, left_out = listing.split("only the SHA-256")
    assert ("make.sql" in packed, "shop.sql" in packed, "shop.sql" in left_out) == (1, 0, 1)
    private = ("hunter", "acme", "jos-laptop", "Jo Private", tmp_path.name, f"{Path.cwd()}")
    assert [word for word in private if word in contents(tmp_path / "b.tar.gz")] == []
    first.bundle(tmp_path / "whole.tar.gz", with_data=True)
    assert [word for word in private if word in contents(tmp_path / "whole.tar.gz")] == [
        "Jo Private"
    ]

    shutil.rmtree(work)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    with pytest.raises(pgweigh.BadInput, match=r"shop\.sql: this file is gone"):
        pgweigh.run(tmp_path / "b.tar.gz", out=tmp_path / "again")
    (elsewhere / "shop.sql").write_text(DUMP)
    again = pgweigh.run(tmp_path / "b.tar.gz", out=tmp_path / "again")
    assert (len(steps(again)), again.exit_status()) == (1, 0)


def test_a_stored_bundle_is_read_and_repeated(tmp_path, short_rounds):
    (result,) = pgweigh.load(SAMPLE).results
    assert (result.step, result.build, result.rounds) == ("select count(*) from customer", "18", 2)
    again = pgweigh.run(
        SAMPLE, builds=["18"], options=pgweigh.Options(rounds=1), out=tmp_path / "again"
    )
    assert (steps(again), again.exit_status()) == ([result.step], 0)


@pytest.mark.parametrize("name", ["format-1", "format-1-unfinished", "format-2"])
def test_a_bundle_of_an_earlier_release_is_read(name, tmp_path):
    bundle = repacked(STORED / name, tmp_path / "b.tar.gz")
    assert pgweigh.load(bundle).results == pgweigh.load(STORED / name).results != []


def test_a_bundle_with_no_builds_is_refused(unpacked, tmp_path):
    manifest = json.loads((unpacked / "manifest.json").read_text())
    (unpacked / "manifest.json").write_text(json.dumps(manifest | {"builds": []}))
    with pytest.raises(
        pgweigh.BadInput, match=r"b\.tar\.gz: the bundle.s manifest names no builds"
    ):
        pgweigh.run(repacked(unpacked, tmp_path / "b.tar.gz"))


def test_the_records_of_another_run_are_refused_even_with_the_same_builds(unpacked, tmp_path):
    records = unpacked / "records.jsonl"
    records.write_text(records.read_text().replace('"value": ', '"value": 1'))
    with pytest.raises(pgweigh.BadInput, match="records do not belong to its run"):
        pgweigh.load(repacked(unpacked, tmp_path / "b.tar.gz"))
    shutil.copy(STORED / "format-1/records.jsonl", records)
    with pytest.raises(pgweigh.BadInput, match="records do not belong to its run"):
        pgweigh.load(unpacked)
