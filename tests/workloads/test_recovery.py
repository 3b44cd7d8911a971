import collections
import shutil

import pytest
from support import all_notes

from pgweigh.builds import open_release
from pgweigh.cluster import Workspace
from pgweigh.errors import BadInput
from pgweigh.workloads.recovery import crash

SETUP = "CREATE TABLE t (a int); CREATE UNLOGGED TABLE fleeting (a int);"
LOAD = "INSERT INTO t SELECT generate_series(1, 50000);"


@pytest.fixture
def recover(weigh, tmp_path):
    def run(keys="", builds=("18",), load=LOAD, **options):
        (tmp_path / "setup.sql").write_text(SETUP)
        (tmp_path / "load.sql").write_text(load)
        keys = keys if "load =" in keys else f'load = "load.sql"\n{keys}'
        text = f'[workloads.w]\nkind = "recovery"\nsetup = "setup.sql"\n{keys}'
        return weigh(text, builds, name="study.toml", **options)

    return run


def values(run, metric):
    return {
        (sample.build, sample.step): sample.value
        for record in run.data.records
        for sample in getattr(record, "samples", ())
        if sample.metric == metric
    }


def test_old_and_new_releases_replay_the_whole_load_despite_a_small_max_wal_size(recover):
    run = recover(
        'verify = "SELECT sum(a) FROM t"\nmetrics = ["time", "cpu", "wal_records", "n"]\n'
        '[metrics.n]\nsql = "SELECT count(*) FROM t"',
        ("10", "18"),
        load=LOAD + "SELECT pg_switch_wal(); INSERT INTO t VALUES (0);" * 3,
        settings={"max_wal_size": "32MB", "min_wal_size": "32MB", "synchronous_commit": "off"},
    )
    assert run.exit_status() == 0
    assert [(check.name, check.passed) for check in run.checks] == [("verify", True)] * 2
    for build in ("10", "18"):
        assert 50003 <= values(run, "wal_records")[build, "redo"] < 51000
        assert values(run, "time")[build, "checkpoint"] > 0
        # Neither step runs before its probes look: 50,000 records need a millisecond of CPU.
        assert values(run, "cpu")[build, "redo"] > 0.001
    assert values(run, "n") == {("10", "checkpoint"): 50003, ("18", "checkpoint"): 50003}
    assert "Heap/INSERT 100%" in all_notes(run)


def test_all_builds_replay_the_pgbench_transactions_of_one(recover):
    run = recover(
        'wal_from = "b"\nload = { transactions = 50, clients = 2 }\nmetrics = ["wal_bytes", "n"]\n'
        '[metrics.n]\nsql = "SELECT count(*) FROM pgbench_history"',
        ("a=14", "b=14"),
    )
    replayed = values(run, "wal_bytes")
    assert replayed["a", "redo"] == replayed["b", "redo"] > 0
    assert set(values(run, "n").values()) == {100}
    assert "written by b" in all_notes(run)


def test_data_lost_in_the_crash_fails_the_run(recover):
    run = recover(
        'verify = "SELECT count(*) FROM fleeting"', load=LOAD + "INSERT INTO fleeting VALUES (1);"
    )
    (check,) = run.checks
    assert check.passed is False
    assert '"1" before the crash and "0" after recovery' in check.detail
    assert run.exit_status() == 1


def test_a_replay_that_ends_early_gives_no_time(recover, monkeypatch):
    def count_then_damage(build, datadir, start, end, deadline):
        types = count(build, datadir, start, end, deadline)
        segment, offset = divmod((start + end) // 2, 16 << 20)
        with (datadir / "pg_wal" / f"{1:08X}{segment:016X}").open("r+b") as file:
            file.seek(offset)
            file.write(bytes(8192))
        return types

    count = crash.count_wal_records
    monkeypatch.setattr(crash, "count_wal_records", count_then_damage)
    run = recover()
    assert "replayed only part of the WAL" in str(run.errors[0])
    assert not values(run, "time")


@pytest.mark.parametrize(
    ("keys", "load", "message"),
    [
        ("", LOAD + "CHECKPOINT;" + LOAD, "cut the replay short"),
        ('verify = "SELECT nothing"', LOAD, "fails before the crash"),
    ],
)
def test_a_load_that_cannot_be_measured_is_refused(recover, keys, load, message):
    with pytest.raises(BadInput, match=message):
        recover(keys, load=load)


def test_wal_of_another_major_version_is_refused(recover):
    with pytest.raises(BadInput, match='"14" cannot replay the WAL of "13"'):
        recover('wal_from = "13"', ("13", "14"))


def test_wal_of_an_installation_with_other_catalogs_is_refused(recover):
    with Workspace() as workspace, open_release("18", workspace.path) as build:
        prefix = workspace.path / "patched"
        shutil.copytree(build.prefix / "bin", prefix / "bin")
        shutil.copytree(build.prefix / "share", prefix / "share", symlinks=True)
        (prefix / "lib").symlink_to(build.prefix / "lib")
        (prefix / "bin/pg_config").unlink()  # a release's names the original's directories
        (bki,) = prefix.glob("share/**/postgres.bki")
        index = "declare index extra 8923 on pg_constraint using btree(confrelid oid_ops)\n"
        bki.write_text(bki.read_text().replace("build indices", index + "build indices"))
        with pytest.raises(BadInput, match="system catalogs"):
            recover('wal_from = "a"', ("a=18", f"b={prefix}"))


@pytest.mark.parametrize(
    ("keys", "options"),
    [("", {"schedule": "duet"}), ('schedule = "duet"', {}), ("warmup = 1", {})],
)
def test_what_one_long_step_cannot_do_is_refused(recover, keys, options):
    with pytest.raises(BadInput, match=r"cannot run as a duet|has no meaning"):
        recover(keys, **options)


def test_a_disk_without_room_is_refused(recover, monkeypatch):
    usage = collections.namedtuple("usage", "total used free")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(0, 0, 260 << 20))
    with pytest.raises(BadInput, match="the disk cannot hold"):
        recover()


@pytest.mark.slow
@pytest.mark.parametrize("release", ["14", "18"])
def test_instructions_of_redo_grow_with_the_wal_and_those_of_the_checkpoint_hardly(
    recover, release
):
    small, large = (
        values(recover('metrics = ["instructions"]', (release,), load=LOAD * n), "instructions")
        for n in (1, 3)
    )
    assert large[release, "redo"] / small[release, "redo"] == pytest.approx(3, rel=0.1)
    assert 0 < large[release, "checkpoint"] < small[release, "redo"] / 4
