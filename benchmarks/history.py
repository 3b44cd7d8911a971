"""Scores `pgweigh history` on 40 commits of known effect: python benchmarks/history.py

Three are regressions, of which one is later fixed, and ten each add about 0.5% to one query.
Every commit gets a first look only. Run nothing else meanwhile.
"""

import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from planted import FILE, commit_all, start_history

import pgweigh
from pgweigh.builds.git import git
from pgweigh.series import conductor

MISTAKES = Path(__file__).parent / "mistakes"
REGRESSIONS = {
    5: "seen/numeric-sum-carry",
    17: "unseen/csv-quoted-bytes",
    31: "seen/trigram-cache-size",
}
FIX, FIXED, BROKEN = 24, 5, 11
SCRIPT = "select sum(gcd(g, 12)) from generate_series(1, 100000) g;\n"
GCD = "\tresult = int4gcd_internal(arg1, arg2);\n"
CREEP = '\t__asm__ volatile("nop");\n' * 5
"""A row of the script takes about 1,000 instructions."""
HARMLESS = [
    *("bool", "cash", "char", "enum", "mac", "mac8", "network", "oid", "pg_lsn", "quote", "tid"),
    *("uuid", "varbit", "xid"),
]


def edit(path, before, after):
    text = path.read_text()
    assert before in text, path
    path.write_text(text.replace(before, after, 1))


def make_history(repository):
    """Returns the start, and each commit's kind by its hash."""
    start_history(repository)
    start, kinds, files = commit_all(repository, "Begin"), {}, iter(HARMLESS)
    rest = ["creep"] * 10 + ["harmless"] * len(HARMLESS) + ["comment"] * 10
    random.Random(0).shuffle(rest)
    for number in range(40):
        source = repository / FILE
        if mistake := REGRESSIONS.get(FIXED if number == FIX else number):
            git(repository, "apply", *["-R"] * (number == FIX), MISTAKES / f"{mistake}.patch")
            kind = "fix" if number == FIX else "regression"
        elif number in (BROKEN, BROKEN + 1):
            kind, lines = ("broken", "harmless")[number - BROKEN], ("", "does not compile\n")
            before, after = lines if number == BROKEN else (lines[1], "int repaired;\n")
            edit(source, f'{before}#include "postgres.h"', f'{after}#include "postgres.h"')
        elif (kind := rest.pop()) == "creep":
            edit(source, GCD, CREEP + GCD)
        elif kind == "comment":
            edit(source, "/*", f"/* {number} */\n/*")
        else:  # one more test on the way out of the file's first function that returns a truth
            source = source.with_name(f"{next(files)}.c")
            check = 'if (unlikely(fcinfo->nargs > FUNC_MAX_ARGS)) elog(ERROR, "too many");\n\t'
            place = (
                "\tPG_RETURN_BOOL("
                if "\n\tPG_RETURN_BOOL(" in source.read_text()
                else "\tPG_RETURN_"
            )
            edit(source, f"\n{place}", f"\n\t{check}{place[1:]}")
        kinds[commit_all(repository, f"Step {number}: {kind}")] = kind
    return start, kinds


def main(folder):
    (repository := folder / "postgres").mkdir()
    (script := folder / "gcd.sql").write_text(SCRIPT)
    start, kinds = make_history(repository)
    conductor._SEARCH_SECONDS = math.inf, math.inf
    began, options = time.monotonic(), pgweigh.Options(max_time=36000)
    out, commits = folder / "site", f"{start}..HEAD"
    site = pgweigh.history(commits, repo=repository, scripts=script, options=options, out=out)
    print(f"40 commits took {time.monotonic() - began:.0f} s\n{site.report()}")

    def planted(kind):
        return [commit for commit in kinds if kinds[commit] == kind]

    def marked(status):
        return [entry.name for entry in site.entries if entry.status == status]

    fixed = {(e.name, fix) for e in site.entries for fix in e.fixed_by.values()}
    crept = [[step.commit for step in creep.steps] for creep in site.creeps]
    print("Regressions on the right commits alone:", marked("regression") == planted("regression"))
    print("The fix:", fixed == {(planted("regression")[0], *planted("fix"))})
    print("The creep:", crept == [planted("creep")])
    print("The broken commit:", marked("failed") == planted("broken"))
    print("Comments had no review:", marked("no code") == planted("comment"))
    seconds = [entry.seconds for entry in site.entries if entry.first_look]
    print(f"A first look took a median of {statistics.median(seconds):.0f} s")
    began = time.monotonic()
    again = [sys.executable, "-m", "pgweigh", "history", commits, "--repo", repository]
    again += ["--with", script, "--max-time", "10h", "--out", out]
    subprocess.run(again, check=True, capture_output=True)
    print(f"The same command again took {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    kept = Path(tempfile.mkdtemp(prefix="history-"))
    print(f"The history is kept in {kept}")
    main(kept)
