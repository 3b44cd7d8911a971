"""Real commits of PostgreSQL, compiled at -O0. The planted changes dwarf any noise."""

import json
import subprocess

import pytest
from planted import FILE, SCRIPT, make_history
from support import command

import pgweigh
from pgweigh.api import Interrupted, bisect
from pgweigh.bisect.counts import Count, Order, count
from pgweigh.engine.progress import Progress


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    directory = tmp_path_factory.mktemp("history")
    return directory, make_history(directory, [1000, 1000, 1000, 1000, 30000], broken={2})


@pytest.fixture
def script(tmp_path, short_rounds):
    path = tmp_path / "test.sql"
    path.write_text(f"-- pgweigh: step modulo repeat=10\n{SCRIPT}-- pgweigh: end\n")
    return path


def test_the_culprit_is_found_past_a_broken_commit_and_an_interruption(history, script, tmp_path):
    repository, commits = history

    class PressesCtrlC(Progress):
        def say(self, text):
            if "is skipped" in text:
                raise KeyboardInterrupt

    options = pgweigh.Options(rounds=5, schedule="duet")
    with pytest.raises(Interrupted):
        bisect(
            *(script, commits[0], commits[-1]),
            repo=repository,
            cflags="-O0",
            out=tmp_path / "out",
            progress=PressesCtrlC(),
            options=options,
        )
    counted = {path: path.stat().st_mtime_ns for path in (tmp_path / "out").glob("count-*")}
    assert len(counted) == 3
    assert "unfinished" in command("report", tmp_path / "out").stderr
    finished = command("resume", tmp_path / "out", "--format", "json")
    assert finished.returncode == 0, finished.stderr
    found = json.loads(finished.stdout)
    assert (found["culprit"], found["parent"], found["spread"]) == (commits[4], commits[3], False)
    assert [p["commit"] for p in found["probes"] if p["skipped_because"]] == [commits[2]]
    assert {p["weighed_by"] for p in found["probes"]} == {"counts", None}
    assert counted == {path: path.stat().st_mtime_ns for path in counted}
    assert pgweigh.load(tmp_path / "out/culprit").results[0].build == commits[4][:10]
    assert (
        f"The culprit is:\n  {commits[4][:10]} Step 4" in command("report", tmp_path / "out").stdout
    )


def test_ends_that_do_not_differ_are_refused(history, script, tmp_path):
    repository, commits = history
    options = pgweigh.Options(rounds=2, threshold=0.5)
    with pytest.raises(pgweigh.BadInput, match="do not clearly differ"):
        bisect(
            script,
            commits[0],
            commits[3],
            repo=repository,
            cflags="-O0",
            out=tmp_path / "o",
            options=options,
        )


def test_ends_in_the_wrong_order_are_refused(history, script):
    repository, commits = history
    finished = command("bisect", script, commits[3], commits[0], "--repo", repository)
    assert finished.returncode == 2
    assert "not an ancestor" in finished.stderr


def commit_all(folder, message):
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "-qm", message], check=True)


def test_a_commit_of_comments_and_docs_takes_its_neighbours_count(history, script):
    repository, commits = history
    (repository / FILE).write_text((repository / FILE).read_text() + "/* A remark. */\n")
    (repository / "doc/NEWS").write_text("News.")
    commit_all(repository, "No code")
    builds = [commits[0], commits[-1], "HEAD"]
    study = pgweigh.load_study(script, builds=builds, repo=repository, cflags="-O0")
    good, bad, own = study.builds
    neighbours = [(good, Count(1.0, "counted")), (bad, Count(30.0, "counted"))]
    order = Order(study.model_copy(update={"builds": (own,)}), "modulo", neighbours)
    assert count(order, Progress()) == Count(30.0, "counted", borrowed=True)


EXTENSION = {
    "Makefile": "MODULES = e\nEXTENSION = e\nDATA = e--1.sql\n"
    "PGXS := $(shell $(PG_CONFIG) --pgxs)\ninclude $(PGXS)\n",
    "e.control": "default_version = '1'\nmodule_pathname = '$libdir/e'\n",
    "e--1.sql": "create function work() returns int language c as 'MODULE_PATHNAME';",
}
WORK = """
#include "postgres.h"
#include "fmgr.h"
PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(work);
Datum work(PG_FUNCTION_ARGS) {
    for (volatile int i = 0; i < %d; i++) {}
    pg_usleep(%d);
    PG_RETURN_INT32(1);
}
"""


def test_a_commit_that_adds_work_is_not_blamed_for_anothers_sleep(tmp_path, short_rounds):
    (folder := tmp_path / "e").mkdir()
    subprocess.run(["git", "init", "-q", folder], check=True)
    for name, text in EXTENSION.items():
        (folder / name).write_text(text)
    versions = {"first": (10, 10_000), "work": (300_000, 10_000), "sleep": (300_000, 100_000)}
    for subject, numbers in versions.items():
        (folder / "e.c").write_text(WORK % numbers)
        commit_all(folder, subject)
    (setup := tmp_path / "setup.sql").write_text("create table t as select :n as n;")
    (script := tmp_path / "t.sql").write_text("select work() from t where n = :n;")
    outcome = bisect(
        *(script, "HEAD~2", "HEAD"),
        build=f"18+ext:{folder}",
        setup=setup,
        variables={"n": [3, "no_such_column"]},
        settings={"work_mem": "5MB"},
        out=tmp_path / "out",
        options=pgweigh.Options(rounds=4, layouts="off"),
    ).outcome
    assert outcome.culprit.subject == "sleep"
    assert pgweigh.api.load_bisection(tmp_path / "out").outcome == outcome  # despite a failed point
    assert outcome.timed_because.startswith(f"counts led to {outcome.parent.short}, whose timing")
