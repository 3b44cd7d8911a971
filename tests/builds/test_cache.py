import itertools
import os
import time

import pytest

from pgweigh import builds
from pgweigh.builds import pruning
from pgweigh.builds.cache import RECORD, Entry, lock, newest_release, note_use
from pgweigh.errors import BadInput, RunFailed

pytestmark = pytest.mark.usefixtures("own_cache")
DAY = 24 * 3600


def fill(path):
    (path / "data").write_bytes(b"x" * 100_000)
    return {"description": "test"}


def add(name, days_old=0):
    with Entry(name).use(fill):
        os.utime(Entry(name).path / RECORD, (0, time.time() - days_old * DAY))


def names(items):
    return [item.name for item in items]


def test_pruning_to_a_size_takes_the_least_recently_used_first():
    for name, age in (("build-a", 3), ("build-b", 1), ("build-c", 2)):
        add(name, age)
    assert names(builds.list_cache()) == ["build-b", "build-c", "build-a"]
    assert names(builds.prune_cache(max_bytes=150_000)) == ["build-a", "build-c"]


def test_pruning_by_age_counts_from_the_last_use():
    add("build-a", 10)
    add("build-b", 10)
    with Entry("build-b").use(fill):
        pass
    assert names(builds.prune_cache(max_age_seconds=5 * DAY)) == ["build-a"]


def test_pruning_spares_what_is_in_use():
    add("build-idle")
    with Entry("build-busy").use(fill):
        assert names(builds.prune_cache(max_bytes=0)) == ["build-idle"]
        assert [item.in_use for item in builds.list_cache()] == [True]


def test_pruning_without_a_limit_removes_only_leftovers():
    add("build-whole", 100)
    Entry("build-torn").path.mkdir()
    assert names(builds.prune_cache()) == ["build-torn"]


def test_a_cache_that_others_can_write_is_refused(own_cache):
    own_cache.mkdir()
    own_cache.chmod(0o777)
    with pytest.raises(BadInput, match="other users can write"):
        builds.cache_dir()


def test_a_cache_of_another_user_is_refused(own_cache, monkeypatch):
    if os.geteuid() == 0:
        own_cache.mkdir()
        os.chown(own_cache, 65534, 65534)
    else:
        monkeypatch.setenv("PGWEIGH_CACHE", "/usr")
    with pytest.raises(BadInput, match="belongs to another user"):
        builds.cache_dir()


def test_the_newest_release_is_asked_for_daily_and_the_cache_serves_offline(monkeypatch):
    def offline():
        raise RunFailed("offline")

    with pytest.raises(RunFailed):
        newest_release("release", "16", offline)
    add("release-16.9")
    assert newest_release("release", "16", offline) == "16.9"
    assert newest_release("release", "16", lambda: "16.10") == "16.9"
    tomorrow = time.time() + DAY
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert newest_release("release", "16", lambda: "16.10") == "16.10"


def test_over_its_size_the_cache_loses_idle_builds_before_older_work_trees(monkeypatch):
    for name, age in (("tree-1", 9), ("build-busy", 8), ("build-old", 3), ("build-new", 1)):
        add(name, age)
    with lock("build-busy.use", shared=True):
        for size, left in (("350kB", {"tree-1", "build-new"}), ("250kB", {"tree-1"}), ("1kB", ())):
            monkeypatch.setenv("PGWEIGH_CACHE_SIZE", size)
            pruning.keep_cache_within_size()
            assert set(names(builds.list_cache())) == {"build-busy", *left}


def test_a_folder_that_only_grows_loses_the_files_that_were_not_used_for_longest(monkeypatch):
    add("build-a", 9)
    with Entry("counting-x").use_as_folder("objects") as folder:
        for number, suffix in itertools.product(range(20), (".o", ".unit")):
            (file := folder / f"{number}{suffix}").write_bytes(b"x" * 40_960)
            os.utime(file, (0, number))
        note_use(folder / "0.o")
    monkeypatch.setenv("PGWEIGH_CACHE_SIZE", "1MB")
    pruning.keep_cache_within_size()
    assert sorted(path.name for path in folder.iterdir()) == ["0.o", "0.unit", "19.o", "19.unit"]
    assert Entry("build-a").record()


def test_sizes_are_measured_once_and_a_folders_again_after_a_while(monkeypatch):
    add("build-a")
    with Entry("counts-x").use_as_folder("counts"):
        pruning.keep_cache_within_size()
    walked = []
    monkeypatch.setattr(pruning, "_disk_usage", lambda path: walked.append(path.name) or 0)
    pruning.keep_cache_within_size()
    assert walked == []
    monkeypatch.setattr(pruning, "_REMEASURE_SECONDS", 0)
    pruning.keep_cache_within_size()
    assert walked == ["counts-x"]


def test_a_new_build_makes_room_for_itself(tiny_make, output, monkeypatch):
    add("build-idle")
    monkeypatch.setenv("PGWEIGH_CACHE_SIZE", "much")
    with pytest.raises(BadInput, match='PGWEIGH_CACHE_SIZE: "much" is not a size'):
        output(tiny_make.spec())
    monkeypatch.setenv("PGWEIGH_CACHE_SIZE", "50kB")
    assert output(tiny_make.spec()) == 101
    assert "build-idle" not in names(builds.list_cache())
