import dataclasses
import os

from pgweigh.builds import open_release
from pgweigh.cluster import Workspace, init_datadir
from pgweigh.cluster.datadir import copy_datadir, strip_copy


def contents(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() if path.is_file() else None
        for path in directory.rglob("*")
    }


def test_a_recycled_copy_is_the_same_as_a_fresh_one(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    for name in ("kept", "changed", "removed", "retyped", "base/1/kept", "gone/file", "large"):
        path = source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"old" * (1 << 20 if name == "large" else 1))
        os.utime(path, (1e9, 1e9))
    (source / "recent").write_bytes(b"old")
    copy_datadir(source, copy)

    (copy / "changed").write_bytes(b"new")
    (copy / "removed").unlink()
    (copy / "retyped").unlink()
    (copy / "retyped").mkdir()
    (copy / "gone/file").unlink()
    (copy / "gone").rmdir()
    (copy / "gone").symlink_to(source / "gone")
    (copy / "base/1/added").write_bytes(b"new")
    (copy / "recent").write_bytes(b"new")  # as if within one tick of the file system's clock
    os.utime(copy / "recent", ns=((source / "recent").stat().st_mtime_ns,) * 2)

    strip_copy(source, copy, copied_at=(source / "recent").stat().st_mtime + 0.01)
    assert set(contents(copy)) == {"kept", "base", "base/1", "base/1/kept"}
    copy_datadir(source, copy)
    assert contents(copy) == contents(source)
    assert (source / "gone/file").read_bytes() == b"old"


def test_initdb_gets_only_the_options_that_its_commit_has():
    with Workspace() as workspace, open_release("17", workspace.path) as release:
        early_in_18 = dataclasses.replace(release, major=18)
        datadir = workspace.server_directory("data")
        init_datadir(early_in_18, datadir, checksums=False)
        assert (datadir / "PG_VERSION").exists()
