"""Builds queues and histories from made-up reviews, for the tests of the site."""

import hashlib
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from made_up_runs import finished, near, run

from pgweigh.analysis import analyse
from pgweigh.model import Case, Point, Survey, Suspect
from pgweigh.report.site import write_site
from pgweigh.series.values import Creep, Entry, Series, Step, Track

STARTED = 1_800_000_000


@cache
def review(*changes, sql="select 1;", command=""):
    """Each change is a case's title and the ratio of its times."""
    records = [Survey(counted=9)]
    for title, ratio in changes:
        case = Case("numeric", title, ("create table t ();",), sql)
        records.append(Suspect(title, case, "patch", {"instructions": (1000, int(1000 * ratio))}))
        records += finished({"case": {"master": near(1), "patch": near(ratio)}}, Point(title))
    return analyse(run(records, threshold=0.03, is_review=True, command=command))


def commit(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def page_of(number, ending="html"):
    return f"entries/{commit(number)[:12]}.{ending}"


class Site:
    """Stands for the runs of a series, and tells which of them were read."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.analyses = {}
        self.read = []

    def entry(self, number, *changes, analysis=None, **fields):
        analysis = analysis or review(*changes)
        findings = analysis.review.findings
        verdicts = {finding.verdict for finding in findings}
        usual = {
            "name": commit(number),
            "slug": commit(number)[:12],
            "status": "regression"
            if "worse" in verdicts
            else "gain"
            if verdicts
            else "nothing found",
            "subject": f"Change number {number}",
            "author": f"Author {number % 7}",
            "date": f"{date(2026, 1, 1) + timedelta(number // 9)}T12:00:00+00:00",
            "baseline": commit(number - 1),
            "run": self.directory / "runs" / str(number),
            "finished": STARTED + 60.0 * number,
            "findings": findings,
        }
        entry = Entry(**usual | fields)
        self.analyses[entry.run] = analysis
        return entry

    def creep(self, title, numbers, **fields):
        steps = tuple(Step(commit(number), 1.005) for number in numbers)
        slug, ratio = f"creep-{numbers[0]}", 1.005 ** len(steps)
        script, runs = "select count(*) from t;\n", self.directory / "runs"
        creep = Creep("o", title, slug, ratio, steps, script, steps[-1].commit, None, runs, STARTED)
        return replace(creep, **fields)

    def history(self, entries, **fields):
        usual = {"title": "REL_18_0..master", "start": commit(0), "entries": tuple(entries)}
        return Series("history", directory=self.directory, threshold=0.03, **usual | fields)

    def queue(self, entries, **fields):
        return replace(self.history(entries, **{"title": "master"} | fields), kind="queue")

    def write(self, series):
        """Gives the names of the files that were written."""
        before = self._files()
        self.read.clear()
        write_site(series, lambda path: self.read.append(path) or self.analyses[path])
        return {name for name, _ in self._files() - before}

    def text(self, name):
        return (self.directory / name).read_text(encoding="utf-8")

    def _files(self):
        files = (path for path in self.directory.rglob("*") if path.is_file())
        return {(str(path.relative_to(self.directory)), path.stat().st_ino) for path in files}


def track(title, *steps):
    """Each step is a commit's number and a ratio."""
    return Track("numeric", title, "instructions", tuple(Step(commit(n), r) for n, r in steps))
