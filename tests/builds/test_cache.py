import os
import time

import pytest

from pgweigh import builds
from pgweigh.builds.cache import RECORD, Entry, newest_release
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
