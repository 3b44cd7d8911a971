"""`isolation`: a user's isolation specs give the same output on both builds."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Build
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.comparing import difference, masked, read_output
from pgweigh.checks.memory import contents, remembered
from pgweigh.checks.verdict import Verdict, counted, listed
from pgweigh.errors import RunFailed
from pgweigh.study import IsolationCheck

_PERMUTATION = "\nstarting permutation:"
_TIMEOUT = "PG_TEST_TIMEOUT_DEFAULT"
_DEFAULT_TIMEOUT = "15"
"""isolationtester cancels a step after twice this many seconds; its own default is 180."""


def check(bench: Bench, spec: IsolationCheck, subject: Subject) -> Verdict:
    owner, tester = _find_tester([bench.client, subject.build, bench.baseline.build])
    timeout = os.environ.get(_TIMEOUT, _DEFAULT_TIMEOUT)

    def run(each: Subject, path: Path) -> str:
        with (
            bench.server(each.build, bench.script_settings(each)) as server,
            bench.directory("isolation") as folder,
        ):
            finished = process.run(
                [tester, "dbname=postgres"],
                env={**owner.env, **server.client_environment(), _TIMEOUT: timeout},
                feed=path.read_bytes(),
                log=folder / "output",
                check=False,
            )
            output = read_output(folder / "output")
            server.check_alive(grace_seconds=1 if finished.status else 0)
        if finished.status != 0:
            last = process.tail(output, 1)
            raise RunFailed(f'{path.name} stopped on build "{each.name}": {last}', output)
        return masked(output)

    def observe(each: Subject, path: Path) -> str:
        inputs = (bench.script_settings(each), contents([path]), owner.info.identity, timeout)
        return remembered(str, ("isolation", each.key, inputs), lambda: run(each, path))

    total = differing = 0
    diffs = {}
    for path in spec.specs:
        before, after = bench.both(subject, functools.partial(observe, path=path))
        old, new = before.split(_PERMUTATION)[1:], after.split(_PERMUTATION)[1:]
        total += len(old)
        differing += sum(a != b for a, b in zip(old, new, strict=False))
        names = (f"{path.name} on {bench.baseline.name}", f"{path.name} on {subject.name}")
        if diff := difference(before, after, *names):
            diffs[path] = diff
    permutations = counted(total, "permutation")
    if diffs:
        detail = f"{differing} of {permutations} differ: {listed(path.name for path in diffs)}"
        return Verdict(False, detail, "".join(diffs.values()))
    return Verdict(True, f"{permutations}, same output as {bench.baseline.name}")


def _find_tester(builds: list[Build]) -> tuple[Build, Path]:
    """One tester drives both sides, since its output differs between releases."""
    for build in builds:
        for tester in build.prefix.glob("lib*/**/pgxs/src/test/isolation/isolationtester"):
            return build, tester
    raise RunFailed("none of the builds has isolationtester")
