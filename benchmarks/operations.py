"""Recovery, upgrade, restore and TPC-B: pgweigh against runs of one build at a time.

No change of a known size can be planted in all four, so both sides are the same build.
"""

import contextlib
import functools
import math
import re
import statistics
import sys
import time
from pathlib import Path

import pgweigh
from pgweigh import process
from pgweigh.builds import open_release
from pgweigh.cluster import Psql, Server, Workspace, copy_datadir, init_datadir, remove_tree
from pgweigh.cluster.datadir import flush_tree
from pgweigh.deadline import Deadline

PARTITIONS = (Path(__file__).parent.parent / "studies/constraint-index/partitions.sql").read_text()
SCHEMA = PARTITIONS.replace("${parents}", "2")
UPDATES = """
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t SELECT generate_series(1, 200000), 0;
UPDATE t SET n = n + 1;
UPDATE t SET n = n + 1;
"""
SETTINGS = {"autovacuum": "off", "max_locks_per_transaction": "1024"}
KEYS = {
    "recovery": 'kind = "recovery"\nload = "updates.sql"\nwal_from = "a"',
    "upgrade": 'kind = "upgrade"\nfrom = "18"\nsetup = "schema.sql"',
    "restore": 'kind = "restore"\nsetup = "schema.sql"\nargs = ["--schema-only"]',
    "TPC-B": 'kind = "pgbench"\nscale = 10\nclients = 4\nmetrics = ["time"]',
}
ROWS = {"recovery": "redo", "upgrade": "total", "restore": "restore", "TPC-B": "tpcb-like"}


def weigh(directory, name, **options):
    (directory / "schema.sql").write_text(SCHEMA)
    (directory / "updates.sql").write_text(UPDATES)
    (directory / "study.toml").write_text(f"[workloads.w]\n{KEYS[name]}\n")
    runs = len(list(directory.glob("run-*")))
    run = pgweigh.run(
        directory / "study.toml",
        out=directory / f"run-{runs}",
        builds=["a=18", "b=18"],
        settings=SETTINGS,
        options=pgweigh.Options(seed=runs, rounds=1000, **options),
    )
    if run.errors:
        raise run.errors[0]
    return next(result for result in run.results if result.step == ROWS[name])


class ByHand:
    """What a careful script does: a fresh copy, written to disk, and then one timed run."""

    def __init__(self, workspace, build):
        self.workspace, self.build = workspace, build
        self.empty = workspace.server_directory("data")
        init_datadir(build, self.empty, checksums=True)

    @contextlib.contextmanager
    def copy(self, source, *, keep=False, **settings):
        datadir = self.workspace.server_directory("data")
        copy_datadir(source, datadir)
        flush_tree(datadir)
        with Server(self.build, datadir, self.workspace, SETTINGS | settings, Deadline()) as server:
            yield server
        if not keep:
            remove_tree(datadir)

    def client(self, server, program, *arguments):
        environment = {**self.build.env, **server.client_environment()}
        started = time.monotonic()
        output = process.run([self.build.program(program), *arguments], env=environment).text
        return time.monotonic() - started, output

    def prepare(self, name):
        """Outside the budget. Returns a function that gives one run's seconds."""
        with self.copy(self.empty, keep=True) as server:
            server.start()
            if name == "TPC-B":
                self.client(server, "pgbench", "-iqs10")
            else:
                with Psql(self.build, server) as psql:
                    psql.command(UPDATES if name == "recovery" else SCHEMA)
            if name == "restore":
                self.client(server, "pg_dump", "-Fc", "-f", self.workspace.path / "dump")
            server.crash() if name == "recovery" else server.stop()
        return functools.partial(getattr(self, name.lower().replace("-", "")), server.datadir)

    def recovery(self, source):
        with self.copy(source, log_line_prefix="%n ") as server:
            server.start()
            start, end = re.findall(r"([\d.]+) LOG:  redo (?:starts|done)", server.log.read_text())
        return float(end) - float(start)

    def upgrade(self, source):
        with self.copy(source) as old, self.copy(self.empty) as new:
            for server in (old, new):
                server.write_settings()
            bindir, directory = self.build.bindir, new.socket_directory
            argv = [bindir / "pg_upgrade", "-b", bindir, "-d", old.datadir, "-D", new.datadir]
            started = time.monotonic()
            process.run(
                [*argv, "-U", "postgres"],
                env={**self.build.env, "HOME": str(directory)},
                cwd=directory,
                user=process.server_user(),
            )
            return time.monotonic() - started

    def restore(self, _):
        with self.copy(self.empty) as server:
            server.start()
            return self.client(server, "pg_restore", "-sdpostgres", self.workspace.path / "dump")[0]

    def tpcb(self, source):
        with self.copy(source) as server:
            server.start()
            output = self.client(server, "pgbench", "-nc4", "-T3")[1]
        return 1 / float(re.search(r"tps = ([\d.]+)", output)[1])


def _rotated_runs(one_run, seconds):
    """In ABBA order, for about that long."""
    started, runs = time.monotonic(), ([], [])
    while len(runs[0]) < 2 or (time.monotonic() - started) * (1 + 0.5 / len(runs[0])) < seconds:
        for side in (0, 1) if len(runs[0]) % 2 else (1, 0):
            runs[side].append(one_run())
    return runs


def _rms(ratios):
    return math.sqrt(statistics.fmean(math.log(ratio) ** 2 for ratio in ratios))


def operations(directory, size):
    print(f"RMS error over {size.operation_trials} trials, at equal time")
    print("| Workload | pgweigh | Mean of runs | Median of runs | Share | Intervals that hold 1 |")
    for name in KEYS:
        results, means, medians = [], [], []
        with Workspace() as workspace, open_release("18", workspace.path) as build:
            one_run = ByHand(workspace, build).prepare(name)
            for _ in range(size.operation_trials):
                started = time.monotonic()
                results.append(weigh(directory, name, max_time=size.operation_budget))
                first, second = _rotated_runs(one_run, time.monotonic() - started)
                means.append(statistics.fmean(second) / statistics.fmean(first))
                medians.append(statistics.median(second) / statistics.median(first))
                found = (results[-1].ratio, results[-1].rounds, means[-1], medians[-1], len(first))
                print(name, *found, file=sys.stderr)
        own, rivals = _rms(r.ratio for r in results), (_rms(means), _rms(medians))
        held = sum(r.interval[0] <= 1 <= r.interval[1] for r in results if r.interval)
        cells = " | ".join(f"{error:.2%}" for error in (own, *rivals))
        print(f"| {name} | {cells} | {own / min(rivals):.2f} | {held} of {len(results)} |")


def two_minutes(directory, size):
    print("The interval after two minutes")
    for name in KEYS:
        for _ in range(size.trials):
            result = weigh(directory, name, max_time=120)
            half = (result.interval[1] - result.interval[0]) / 2
            took = f"{result.baseline_value:.3g} s, {result.rounds} rounds"
            print(f"  {name}: {result.ratio - 1:+.2%} +-{half:.2%}, {took}")
