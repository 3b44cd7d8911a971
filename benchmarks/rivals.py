"""The other ways to measure. Their servers are set up beforehand, outside their budget."""

import contextlib
import json
import re
import shlex
import statistics
import time

from pgweigh import process
from pgweigh.builds import open_release
from pgweigh.cluster import Psql, Server, Workspace, init_datadir
from pgweigh.deadline import Deadline


class Rivals:
    def __init__(self, subject, directory):
        self.subject = subject
        self.directory = directory
        self.script = subject.write(directory).with_name("step.sql")

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            workspace = stack.enter_context(Workspace())
            self.build = stack.enter_context(open_release("18", workspace.path))
            self.servers = []
            for _ in range(2):
                datadir = workspace.server_directory("data")
                init_datadir(self.build, datadir, checksums=True)
                server = Server(self.build, datadir, workspace, {"my.units": "100"}, Deadline())
                self.servers.append(stack.enter_context(server))
                server.start()
                with Psql(self.build, server) as psql:
                    psql.command(f"{self.subject.setup}\nCHECKPOINT;")
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def plant(self, percent):
        """Also warms both sides up, and learns how long one run of each takes."""
        self.units = (100, 100 + percent)
        for _ in range(2):
            started = time.monotonic()
            for side in range(2):
                process.run(self._command(side, 1))
            self.pair_seconds = time.monotonic() - started

    def settle(self):
        """So that these servers do nothing while the next contender runs."""
        for server in self.servers:
            with Psql(self.build, server) as psql:
                psql.command("CHECKPOINT;")

    def _command(self, side, times):
        server = self.servers[side]
        target = (
            f"host={server.socket_directory} user=postgres options=-cmy.units={self.units[side]}"
        )
        if self.subject.kind == "pgbench":
            options = ["-n", "-t", str(50 * times), "-f", self.script]
            return [self.build.program("pgbench"), *options, target]
        files = ["-f", self.script] * times
        return [self.build.program("psql"), "-X", "-c", "\\timing on", *files, target]

    def hyperfine(self, seconds):
        runs = max(2, round(seconds / self.pair_seconds))
        commands = [shlex.join(map(str, self._command(side, 1))) for side in range(2)]
        report = self.directory / "hyperfine.json"
        process.run(["hyperfine", "-N", "--runs", str(runs), "--export-json", report, *commands])
        base, planted = json.loads(report.read_text())["results"]
        return planted["mean"] / base["mean"]

    def median_of_three(self, seconds):
        """Three runs a side in rotated order, each long enough to use a sixth of the budget."""
        times = max(1, round(seconds / 3 / self.pair_seconds))
        runs = ([], [])
        for side in (0, 1, 1, 0, 0, 1):
            output = process.run(self._command(side, times)).text
            reported = re.findall(r"(?:Time:|latency average =) ([\d.]+) ms", output)
            runs[side].append(sum(map(float, reported)))
        return statistics.median(runs[1]) / statistics.median(runs[0])
