"""An extension's commits, which compile in a second, with changes that dwarf any noise."""

import json
import math
import shutil
from pathlib import Path

import pytest
from planted import write_patch
from support import command

import pgweigh
from pgweigh.builds.git import git
from pgweigh.cli.app import main
from pgweigh.engine.progress import Progress

CODE = """#include "postgres.h"
#include "fmgr.h"
PG_MODULE_MAGIC;
static int spin(int n) { volatile int x = 0; for (int i = 0; i < n; i++) x += i; return 0; }
PG_FUNCTION_INFO_V1(leaps);
Datum leaps(PG_FUNCTION_ARGS) { PG_RETURN_INT32(spin(%(leaps)s)); }
PG_FUNCTION_INFO_V1(creeps);
Datum creeps(PG_FUNCTION_ARGS) { PG_RETURN_INT32(spin(%(creeps)s)); }
"""
FUNCTION = "create function {}() returns int as 'MODULE_PATHNAME' language c;\n"
OPTIONS = pgweigh.Options(rounds=4, threshold=0.3, layouts="off", max_time=3600)
SUBJECT = "Use <b>more</b> & more"


class Extension:
    def __init__(self, path):
        self.path, self.values = path, {"leaps": 100_000, "creeps": 100_000}
        old = Path(__file__).parents[1] / "reviewing/vowels/old"
        shutil.copytree(old, path, ignore=shutil.ignore_patterns("sql", "expected"))
        (path / "myext--1.0.sql").write_text("".join(map(FUNCTION.format, self.values)))
        git(path, "init", "-q", "-b", "main")
        self.start = self.commit("Begin")

    def git(self, *words):
        return git(self.path, "-c", "user.name=Zoë", "-c", "user.email=", *words).text.strip()

    def commit(self, subject, tail="", **values):
        self.values |= values
        (self.path / "myext.c").write_text(CODE % self.values + tail)
        self.git("add", ".")
        self.git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def history(self, commits, **keywords):
        out, build = self.path.parent / "site", f"18+ext:{self.path}"
        return pgweigh.history(commits, build=build, out=out, options=OPTIONS, **keywords)


class Said(Progress):
    def __init__(self):
        self.lines = []

    def say(self, text):
        self.lines.append(text)

    @property
    def reviews(self):
        return [line for line in self.lines if line.startswith(("Taking", "Reviewing", "Trying"))]


@pytest.fixture
def extension(tmp_path, monkeypatch):
    monkeypatch.setattr("pgweigh.series.conductor._SEARCH_SECONDS", (math.inf, math.inf))
    return Extension(tmp_path / "myext")


def test_a_history_names_the_regression_its_fix_and_the_commits_of_a_creep(extension):
    comment = extension.commit("Explain", "/* why */\n")
    broken = extension.commit("Break", "this does not compile\n", leaps=9_000_000)
    slow = extension.commit(SUBJECT)
    site = extension.history(f"{extension.start}..main")
    assert [e.status for e in site.entries] == ["no code", "failed", "regression"]
    assert (site.entries[2].includes, site.entries[2].baseline) == ((broken,), extension.start)
    assert site.exit_status(fail_if_slower=True) == 1

    first = extension.commit("Creep", creeps=120_000)
    fix = extension.commit("Mend", leaps=100_000)
    second = extension.commit("Creep again", creeps=144_000)
    site = extension.history(f"{comment}..main", progress=(said := Said()))
    assert [line.split()[-1] for line in said.reviews[:3]] == [c[:10] for c in (first, fix, second)]
    entries = json.loads(command("report", site.directory, "--format", "json").stdout)["entries"]
    assert [(e["name"], e["status"]) for e in entries[2:]] == [
        *((slow, "regression"), (first, "nothing found"), (fix, "gain"), (second, "nothing found"))
    ]
    assert (entries[2]["subject"], entries[2]["author"]) == (SUBJECT, "Zoë")
    assert {finding["fixed_by"] for finding in entries[2]["findings"]} == {fix}
    assert pgweigh.load(entries[2]["run"]).analysis.review.depth == "first look"
    (creep,) = site.creeps
    assert [step.commit for step in creep.steps] == [first, second]
    assert ("creeps" in creep.script, creep.ratio) == (True, pytest.approx(1.44, abs=0.01))
    assert f"{fix[:10]} fixed it" in " ".join(site.report().split())
    assert "<b>more" not in site.report("markdown") + (site.directory / "index.html").read_text()

    again = extension.history(f"{comment}..main", progress=(said := Said()))
    assert (said.reviews, again.report("json")) == ([], site.report("json"))


def test_a_rewritten_branch_or_another_compiler_makes_no_step(extension, monkeypatch):
    kept, lost = (extension.commit(f"Explain {n}", f"/* {n} */\n") for n in range(2))
    assert [e.name for e in extension.history("main~2..main").entries] == [kept, lost]
    extension.git("commit", "--amend", "--no-gpg-sign", "-m", "Reworded")
    monkeypatch.setattr("pgweigh.series.planner.compiler_version", lambda _: "cc 99")
    site = extension.history("main~2..main")
    assert [e.subject for e in site.entries] == ["Explain 0", "Reworded"]
    assert ["to cc 99" in site.notes[0], "lost 1 of" in site.notes[1]] == [True, True]

    extension.git("checkout", "-q", "--orphan", "other")
    extension.commit("Begin anew")
    extension.commit("Explain", "/* anew */\n")
    with pytest.raises(pgweigh.BadInput, match="rewritten"):
        extension.history("other~1..other")
    assert pgweigh.load_site(site.directory) == site


def test_a_queue_reviews_only_what_changed_and_compares_it_with_its_last_version(
    extension, tmp_path, monkeypatch
):
    def branch(name, subject, tail="", **values):
        extension.git("checkout", "-qB", name, "main")
        extension.commit(subject, tail, **{"leaps": 100_000} | values)

    def queue():
        base, said = f"18+ext:{extension.path}@main", Said()
        site = pgweigh.queue(base, refs="cf/*", out=tmp_path / "q", options=OPTIONS, progress=said)
        return {entry.name: entry for entry in site.entries}, said.reviews

    branch("cf/1", "Break", "this does not compile\n")
    branch("cf/2", "Slow down", leaps=9_000_000)
    extension.git("branch", "cf/10", "main")
    entries, _ = queue()
    statuses = [(name, entry.status) for name, entry in entries.items()]
    assert statuses == [("cf/1", "failed"), ("cf/2", "regression"), ("cf/10", "no code")]
    assert "does not compile" in entries["cf/1"].detail
    titles = tuple(finding.title for finding in entries["cf/2"].findings)

    extension.git("commit", "--amend", "--no-gpg-sign", "-m", "The same diff")
    assert queue() == (entries, [])

    branch("cf/2", "Be quick after all", leaps=100_001)
    monkeypatch.setattr("pgweigh.series.conductor._SEARCH_SECONDS", (120, 121))
    extension.git("branch", "-D", "cf/1")
    entries, reviews = queue()
    assert reviews == ["Taking a first look at cf/2", "Reviewing cf/2"]
    entry = entries["cf/2"]
    assert (entry.status, entry.since.fixed, entry.first_look) == ("nothing found", titles, False)


def test_patches_that_need_no_compile_get_their_status_at_once(tmp_path):
    patches = tmp_path / "patches"
    (patches / "series").mkdir(parents=True)
    mail = "From: =?utf-8?q?Zo=C3=AB?= <z@example.org>\nSubject: [PATCH v1] Explain\n it\n\n"
    comment = write_patch(patches / "series/0001.patch", lambda text: "/* why */\n" + text)
    stale = write_patch(patches / "stale.patch", lambda text: text.replace("int4mod", "other"))
    stale.write_text(stale.read_text().replace("-int4mod", "-gone"))
    comment.write_text(mail + comment.read_text())
    (patches / "notes.txt").write_text("No patch is in here.\n")
    names = ["patches/stale.patch", "patches/notes.txt", "patches/series"]
    words = "queue", "-b", "18", *names, "--out", "site", "--format", "json"
    first, again = (command(*words, cwd=tmp_path) for _ in range(2))
    assert (first.returncode, first.stdout) == (0, again.stdout), first.stderr
    entries = json.loads(first.stdout)["entries"]
    statuses = "does not apply", "does not apply", "no code"
    assert [(e["name"], e["status"]) for e in entries] == list(zip(names, statuses, strict=True))
    assert (entries[2]["subject"], entries[2]["author"]) == ("Explain it", "Zoë")
    assert "Reviewing" not in again.stderr
    assert (tmp_path / "site/runs").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("queue -b 18 --out new", "nothing to review"),
        ("queue -b 18 -b 17 myext.c --out new", "one base"),
        ("queue -b 18 gone.patch --out new", "gone.patch"),
        ("queue -b 18 --refs cf/* --out new", "a base that is a git ref"),
        ("queue -b 18+ext:.@main --refs cf/* --out new", 'matches "cf/*"'),
        ("queue -b 18 myext.c --only nothing --out new", "no part"),
        ("queue -b 18 myext.c --out .", "not empty"),
        ("history main -b 18+ext:. --out new", "not a range"),
        ("history main..gone -b 18+ext:. --out new", 'no commit "gone"'),
        ("history main..main --out new", "holds an extension"),
    ],
)
def test_bad_input_is_refused_by_name(extension, arguments, complaint, monkeypatch, capsys):
    monkeypatch.chdir(extension.path)
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert complaint in capsys.readouterr().err
    assert not (extension.path / "new").exists()
