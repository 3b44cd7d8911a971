import os

import pytest

import pgweigh
from pgweigh.builds import open_release
from pgweigh.cluster import Server, Workspace, copy_datadir, init_datadir
from pgweigh.deadline import Deadline


@pytest.fixture(autouse=True, scope="session")
def own_list_of_runs(tmp_path_factory):
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(autouse=True, scope="session")
def one_initdb_for_each_release(tmp_path_factory):
    """Later runs get a copy. Otherwise initdb is a large part of most tests."""
    made = {}

    def init_or_copy(build, path, *, checksums):
        if build.info.origin != "prebuilt" or build.spec.initdb or build.spec.env:
            return init_datadir(build, path, checksums=checksums)
        key = (build.info.identity, checksums)
        if key in made:
            return copy_datadir(made[key], path)
        init_datadir(build, path, checksums=checksums)
        copy_datadir(path, kept := tmp_path_factory.mktemp("initdb"))
        made[key] = kept
        return None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pgweigh.workloads.snapshots.init_datadir", init_or_copy)
        yield


def pytest_configure():
    """Hundreds of clusters come and go, which is much quicker in memory, if there is room."""
    if os.path.ismount("/dev/shm"):
        memory = os.statvfs("/dev/shm")
        if memory.f_bavail * memory.f_frsize > 8 << 30 and not memory.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PGWEIGH_SCRATCH", "/dev/shm")


@pytest.fixture
def short_rounds(monkeypatch):
    """Tests judge no timings, so rounds may be short, and a busy machine need not repeat them."""
    for name in ("_FIRST_ROUND_SECONDS", "_FIXED_ROUND_SECONDS", "_PROFILE_ROUND_SECONDS"):
        monkeypatch.setattr(f"pgweigh.engine.policy.{name}", 0.1)
    monkeypatch.setattr("pgweigh.engine.policy._ENOUGH_SECONDS", 0)
    for name in ("_ROUND_SECONDS", "_WRITING_ROUND_SECONDS"):
        monkeypatch.setattr(f"pgweigh.workloads.pgbench.workload.{name}", 0.6)
    for name in ("_BUSY_CPUS", "_STOLEN_CPUS", "_SUSPENDED_SECONDS"):
        monkeypatch.setattr(f"pgweigh.probes.outside.{name}", 1e9)


@pytest.fixture
def weigh(tmp_path, short_rounds):
    """Run a script's text, or a study file's if `name` ends in .toml. Keywords are Options."""
    runs = iter(range(1000))

    def run(text, builds=("18", "18"), *, name="test.sql", variables=None, **options):
        path = tmp_path / name
        path.write_text(text)
        return pgweigh.run(
            path,
            out=tmp_path / f"run{next(runs)}",
            builds=builds,
            variables=variables or {},
            settings=options.pop("settings", {}),
            metrics=options.pop("metrics", ()),
            options=pgweigh.Options(**{"rounds": 1, **options}),
        )

    return run


@pytest.fixture(scope="module")
def server():
    """A running PostgreSQL 18; `server.build` serves as the client too."""
    with Workspace() as workspace, open_release("18", workspace.path, print) as build:
        datadir = workspace.server_directory("data")
        init_datadir(build, datadir, checksums=False)
        with Server(build, datadir, workspace, {}, Deadline()) as running:
            running.start()
            yield running
