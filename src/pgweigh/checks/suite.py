"""Run the core regression suite of a tree, on a server of pgweigh's own."""

from __future__ import annotations

import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pgweigh import process
from pgweigh.builds import Tree
from pgweigh.checks.bench import Bench
from pgweigh.checks.comparing import changed_lines, masked, read_output
from pgweigh.errors import RunFailed

REGRESS = "src/test/regress"
Schedule = Sequence[Sequence[str]]
"""Groups of tests; those of one group run at once."""

_SETTINGS = {"max_prepared_transactions": "2"}
"""As pg_regress sets it for a server of its own."""
_STATUS = re.compile(
    r"(?P<tap>ok|not ok) +\d+ +[-+] (?P<name>\S+)"  # from 16 on
    r"|(?:test|    ) (?P<old_name>\S+) +\.\.\. (?P<word>ok|FAILED|failed \(ignored\))"
)
_DIFF_START = re.compile(
    r"^(?:diff .*\n)?--- .*\n\+\+\+ \S*/results/(\S+)\.out\b.*\n", re.MULTILINE
)
_LONGEST_SECONDS = 6 * 3600


@dataclass(frozen=True)
class SuiteRun:
    total: int
    failures: dict[str, str]
    """Each failed test's diff, in the order of the schedule."""
    crash: str = ""
    """The end of the server's log, if it crashed."""

    def symptom(self, test: str) -> list[str] | None:
        """Equal on two builds if the test went the same way on both."""
        return changed_lines(masked(self.failures[test])) if test in self.failures else None

    def log(self, tests: Sequence[str]) -> str:
        crash = f"The server crashed:\n{self.crash}\n\n" if self.crash else ""
        return crash + "".join(self.failures[test] for test in tests)


def read_schedule(tree: Tree) -> Schedule:
    lines = (tree.source / REGRESS / "parallel_schedule").read_text().splitlines()
    return [line.split()[1:] for line in lines if line.startswith("test:")]


def parse_status(line: str) -> tuple[str, bool] | None:
    """The test that a line of pg_regress reports on, and whether it passed."""
    if found := _STATUS.match(line):
        return found["name"] or found["old_name"], found["tap"] == "ok" or found["word"] == "ok"
    return None


def split_diffs(text: str) -> dict[str, str]:
    parts = _DIFF_START.split(text)[1:]
    return {
        test: f"--- expected/{test}.out\n+++ results/{test}.out\n{body}"
        for test, body in zip(parts[::2], parts[1::2], strict=True)
    }


def run_suite(
    bench: Bench,
    tree: Tree,
    settings: Mapping[str, str],
    schedule: Schedule,
    *,
    stop_at_failure: bool = False,
    seconds: float = _LONGEST_SECONDS,
) -> SuiteRun:
    """A test that is still running after `seconds` fails, and ends the suite."""
    tests = [test for group in schedule for test in group]
    outcomes: dict[str, bool] = {}
    printed = []
    with (
        _copy_of_tests(bench, tree, schedule) as folder,
        bench.server(tree.build, {**_SETTINGS, **settings}) as server,
    ):
        options = ["--inputdir=.", "--outputdir=out", "--dlpath=.", "--schedule=schedule"]
        driver = process.spawn(
            [
                *("timeout", f"{seconds:.0f}", folder / "pg_regress"),
                *(*options, f"--bindir={tree.build.bindir}"),
            ],
            env={**tree.build.env, **server.client_environment(), "PG_REGRESS_DIFF_OPTS": "-U3"},
            cwd=folder,
            user=process.server_user(),
            stdout=subprocess.PIPE,
            death_signal=signal.SIGTERM,  # which `timeout` passes on
        )
        assert driver.stdout
        with driver:
            try:
                for line in driver.stdout:
                    printed.append(line.decode(errors="replace"))
                    if status := parse_status(printed[-1]):
                        outcomes[status[0]] = status[1]
                        if stop_at_failure and not status[1]:
                            break
                else:
                    driver.wait()
            finally:
                process.kill(driver)
        crash = "" if server.pid else process.tail_of_file(server.log, 30)
        diffs_file = folder / "out/regression.diffs"
        diffs = split_diffs(read_output(diffs_file)) if diffs_file.exists() else {}
    failures = {
        test: diffs.get(test, f"{test} failed\n") for test, ok in outcomes.items() if not ok
    }
    if unfinished := [test for test in tests if test not in outcomes]:
        if driver.returncode == 124:  # from `timeout`
            failures |= {
                test: f"{test} had not ended after {seconds:.0f} s\n" for test in unfinished
            }
        elif not (stop_at_failure and failures):
            output = "".join(printed)
            raise RunFailed(
                f'pg_regress stopped early on build "{tree.build.name}"', output + crash
            )
    return SuiteRun(len(tests), failures, crash)


@contextmanager
def _copy_of_tests(bench: Bench, tree: Tree, schedule: Schedule) -> Iterator[Path]:
    """The server reads the tests' data and loads their modules, and may not reach the cache."""
    with bench.directory("regress") as folder:
        shutil.copytree(tree.source / REGRESS, folder, dirs_exist_ok=True)
        built = tree.build_dir / REGRESS
        for path in (built / "pg_regress", *built.glob("*.so")):
            shutil.copy(path, folder)
        for name in ("sql", "expected", "testtablespace"):  # older drivers expect them
            (folder / "out" / name).mkdir(parents=True)
        (folder / "schedule").write_text("".join(f"test: {' '.join(g)}\n" for g in schedule))
        folder.chmod(0o700)
        process.give_to_server_user(folder)
        yield folder
