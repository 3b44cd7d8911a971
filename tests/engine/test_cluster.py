"""Real Dask processes on this machine, each worker with a cache of its own."""

import contextlib
import json
import socket
import tempfile
from pathlib import Path

import psutil
import pytest
from support import command, dask_scheduler, dask_worker, start, wait_for, wait_until_gone

from pgweigh.engine.remote.packed_study import pack
from pgweigh.study import load_study


def test_a_study_travels_to_workers_and_survives_the_loss_of_one(tmp_path):
    folder = tmp_path / "study"
    (folder / "parts").mkdir(parents=True)
    (folder / "parts/setup.sql").write_text("create table t as select generate_series(1, 99) a;")
    (folder / "q.sql").write_text(
        "\\i parts/setup.sql\n"
        f"\\! echo $PWD >>{tmp_path}/places\n"
        # The first worker to reach the second point hangs there.
        f"\\! test ${{n}} = 2 && mkdir {tmp_path}/hung && sleep 600\n"
        "-- pgweigh: step q repeat=3\nselect count(*) from t where a > :n;\n-- pgweigh: end\n"
    )
    with contextlib.ExitStack() as stack:
        caches = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        caches.chmod(0o755)
        address = stack.enter_context(dask_scheduler(tmp_path))
        workers = [
            stack.enter_context(
                dask_worker(address, tmp_path / name, PGWEIGH_CACHE=str(caches / name))
            )
            for name in ("one", "two")
        ]
        client = start(
            *("run", folder / "q.sql", "-b", "18", "-b", "18,work_mem=1MB", "-v", "n=1,2"),
            *("--rounds", 2, "--scheduler", address, "--out", tmp_path / "run", "--format", "json"),
        )
        stack.callback(client.kill)
        wait_for(lambda: (tmp_path / "hung").exists() or client.poll() is not None, 600)
        assert client.poll() is None, client.communicate()
        families = [psutil.Process(worker.pid).children(recursive=True) for worker in workers]
        ((busy, family),) = [(w, f) for w, f in zip(workers, families, strict=True) if f]
        busy.kill()
        output, errors = client.communicate()
        wait_until_gone(family)
        assert all(any((caches / name).rglob("postgres")) for name in ("one", "two"))

    assert client.returncode == 0, errors
    assert "is run again" in errors
    results = json.loads(output)["results"]
    assert [(r["params"], r["rounds"]) for r in results] == [({"n": 1}, 2), ({"n": 2}, 2)]
    assert {result["host"] for result in results} == {socket.gethostname()}
    assert str(folder) not in (tmp_path / "places").read_text().split()


def test_patches_travel_with_their_study(tmp_path):
    (tmp_path / "a.sql").write_text("select 1;")
    (tmp_path / "my.patch").write_text("the patch")
    study = load_study(tmp_path / "a.sql", builds=["18", f"18+{tmp_path}/my.patch"])
    parcel = pack(study, print)
    (tmp_path / "my.patch").unlink()
    (patch,) = parcel.unpack(tmp_path / "elsewhere").builds[1].patches
    assert patch.read_text() == "the patch"


def test_a_malformed_address_is_bad_input(tmp_path):
    (tmp_path / "a.sql").write_text("select 1;")
    finished = command("run", tmp_path / "a.sql", "-b", "18", "--scheduler", "nonsense://")
    assert finished.returncode == 2
    assert "dask scheduler" in finished.stderr


@pytest.mark.slow
def test_a_review_is_spread_over_a_cluster(tmp_path):
    with dask_scheduler(tmp_path) as address, dask_worker(address, tmp_path / "worker"):
        done = command(
            *("review", "-b", "17", "-b", "18", "--only", "plan-cache", "--threshold", "90%"),
            *("--scheduler", address, "--out", tmp_path / "run", "--format", "json"),
        )
    assert json.loads(done.stdout)["review"]["screened"] > 5
    assert '"type": "machine"' in (tmp_path / "run/records.jsonl").read_text()
