import os
import signal
import subprocess
import tempfile

import pytest
from support import PGWEIGH, command, may_mount, start, wait_for

needs_mount = pytest.mark.skipif(not may_mount(), reason="it needs the right to mount")


@pytest.fixture
def small():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        yield directory


def error_with_disk(directory, size, *arguments, **environment):
    """The disk is mounted for this one command."""
    mount = f'mount -t tmpfs -o size={size},mode=755 tmpfs "$0" && exec "$@"'
    argv = ["unshare", "--mount", "sh", "-c", mount, directory, *PGWEIGH, "run", "-b", "18"]
    done = subprocess.run(
        [*argv, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 3
    return done.stderr.partition("error: ")[2]


@needs_mount
@pytest.mark.parametrize("size", ["8M", "140M"], ids=["in initdb", "in the script"])
def test_a_full_scratch_disk_is_named(small, size):
    script = "create table t as select repeat('x', 1000) from generate_series(1, 200000); select 1"
    error = error_with_disk(small, size, "--sql", script, PGWEIGH_SCRATCH=small)
    assert error.startswith(f"{small}: the disk for temporary clusters is full")


@needs_mount
def test_a_disk_that_cannot_hold_a_runs_inputs_is_named(small, tmp_path):
    (tmp_path / "data.csv").write_text("1\n" * 100_000)
    (tmp_path / "q.sql").write_text("create table t (a int);\n\\copy t from data.csv\ntable t;")
    error = error_with_disk(small, "64k", tmp_path / "q.sql", "--out", f"{small}/run")
    assert error.startswith(f"{small}/run")


def test_the_next_command_removes_the_temporary_files_of_a_killed_one(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with start("run", "-", "-b", "18", env=environment, stdin=subprocess.PIPE) as process:
        wait_for(lambda: list(tmp_path.rglob("*.sql")))
        process.send_signal(signal.SIGKILL)
    assert any(tmp_path.iterdir())
    command("runs", env=environment)
    assert not any(tmp_path.iterdir())
