import subprocess
import textwrap

import pytest

from pgweigh.study import load_study


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The current directory, with a few scripts and patches in it."""
    monkeypatch.chdir(tmp_path)
    files = {
        "plain.sql": "select 1;\n",
        "n.sql": "select :n;\n",
        "both.sql": "select :n, '${method}';\n",
        "a.patch": "",
        "b.patch": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def checkout(here):
    """Makes the current directory a git checkout with the branches master and topic."""
    (here / "configure").touch()
    for arguments in (
        "init -q -b master",
        "add configure",
        "-c user.name=t -c user.email=t@example.org -c commit.gpgsign=false commit -q -m first",
        "branch topic",
    ):
        subprocess.run(["git", *arguments.split()], check=True)
    return here


@pytest.fixture
def load(here):
    """Loads a study from its text, on release 18 if it names no builds."""

    def load(text, **keywords):
        (here / "study.toml").write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        if "[builds" not in text:
            keywords.setdefault("builds", ["18"])
        return load_study("study.toml", **keywords)

    return load
