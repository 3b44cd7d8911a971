"""Real commits of PostgreSQL, compiled at -O0. The planted changes dwarf any noise."""

import json

import pytest
from planted import SCRIPT, make_history
from support import command

import pgweigh
from pgweigh.api import Interrupted, bisect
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
    finished = command("resume", tmp_path / "out", "--format", "json")
    assert finished.returncode == 0, finished.stderr
    found = json.loads(finished.stdout)
    assert (found["culprit"], found["parent"], found["spread"]) == (commits[4], commits[3], False)
    assert [p["commit"] for p in found["probes"] if p["skipped_because"]] == [commits[2]]
    assert (
        f"The culprit is:\n  {commits[4][:10]} Step 4" in command("resume", tmp_path / "out").stdout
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
