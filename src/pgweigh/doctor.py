"""What this machine can measure, and how finely."""

from __future__ import annotations

import math
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from scipy import special

from pgweigh import api, hardware, process, stats
from pgweigh.builds import cache_dir
from pgweigh.cluster.workspace import scratch_parent
from pgweigh.engine.manifest import this_machine
from pgweigh.engine.policy import DEFAULT_SECONDS, MOST_ROUNDS
from pgweigh.engine.progress import Progress
from pgweigh.errors import PgweighError
from pgweigh.model import Round
from pgweigh.probes.instructions import instruction_method
from pgweigh.study import Options

_CPU = Path("/sys/devices/system/cpu")
_TOOLS = {
    "setpriv": "all runs",
    "git": "refs, patches and bisect",
    "cc": "compiling",
    "bison": "compiling",
    "flex": "compiling",
    "perl": "compiling",
    "make": "releases before 16, and extensions",
    "ccache": "quicker rebuilds (optional)",
    "bwrap": "the sandbox of a queue (package bubblewrap)",
    "clang": "the check `warnings`",
    "llvm-config": "builds with JIT",
    "perf": "--profile",
    "valgrind": "instructions of prebuilt releases",
}
_QUERY = "SELECT sum(g % 7) FROM generate_series(1, 50000) g;\n"
_ROUNDS = 6


def describe_machine() -> list[str]:
    machine, user = this_machine(), process.server_user()
    facts = {
        "CPU": f"{machine.cpu}, {len(process.ALL_CPUS)} of {machine.cpus} usable",
        "Pins to": hardware.TOPOLOGY.describe(hardware.TOPOLOGY.best_first()[0]),
        "Cgroup limits": machine.limits or "none",
        "Governor": _governors(),
        "Turbo": _turbo(),
        "SMT": _switch(_read(_CPU / "smt/active"), on="1"),
        "Instructions": _instructions(),
        "Servers run as": user.name if user else "you",
        "Cache": _room(cache_dir()),
        "Clusters": _room(scratch_parent()),
    }
    tools = [
        f"  {name:<14}{shutil.which(name) or f'MISSING; needed for {use}'}"
        for name, use in _TOOLS.items()
    ]
    return [*(f"{name:<16}{value}" for name, value in facts.items()), "", "Tools", *tools]


def _read(path: Path) -> str | None:
    try:
        return path.read_text().strip()
    except OSError:
        return None


def _switch(value: str | None, on: str) -> str:
    return "not visible from here" if value is None else "on" if value == on else "off"


def _governors() -> str:
    found = {_read(path) or "" for path in _CPU.glob("cpu[0-9]*/cpufreq/scaling_governor")}
    advice = "; `performance` is steadier" if found - {"performance"} else ""
    return ", ".join(sorted(found)) + advice if found else "not visible from here"


def _turbo() -> str:
    if (no_turbo := _read(_CPU / "intel_pstate/no_turbo")) is not None:
        return _switch(no_turbo, on="0")
    return _switch(_read(_CPU / "cpufreq/boost"), on="1")


def _instructions() -> str:
    try:
        other = instruction_method().name
    except PgweighError:
        other = "none"
    if other == "perf":
        return "by perf, from hardware counters"
    return f"no hardware counters; counting builds, or for prebuilt ones {other}"


def _room(path: Path) -> str:
    existing = next(each for each in (path, *path.parents) if each.exists())
    return f"{path}, {shutil.disk_usage(existing).free / 2**30:.0f} GB free"


def describe_noise(progress: Progress) -> list[str]:
    lines = [
        f"Noise, from {_ROUNDS} rounds of one CPU-bound query on two equal builds",
        "  schedule    per round   smallest change resolved in a minute",
    ]
    with tempfile.TemporaryDirectory(prefix="pgweigh-doctor-") as directory:
        script = Path(directory, "noise.sql")
        script.write_text(_QUERY)
        for schedule in ("duet", "alternate"):
            run = api.run(
                script,
                out=Path(directory, schedule),
                progress=_StatusOnly(progress),
                builds=["18", "18"],
                options=Options(rounds=_ROUNDS, schedule=schedule),
            )
            if run.errors:
                raise run.errors[0]
            ratios = [
                math.log(each.value / each.baseline_value)
                for each in run.results[0].observations
                if each.counted and each.value and each.baseline_value
            ]
            seconds = statistics.mean(r.seconds for r in run.data.records if isinstance(r, Round))
            spread = statistics.stdev(ratios)
            lines.append(f"  {schedule:<12}{spread:>9.1%}   {resolvable(spread, seconds):.1%}")
    return [*lines, f"Load average {os.getloadavg()[0]:.1f}"]


def resolvable(spread: float, seconds_per_round: float) -> float:
    """The change that one cell tells from none, nine times in ten, in a minute of rounds."""
    rounds = min(MOST_ROUNDS, max(3, int(DEFAULT_SECONDS / seconds_per_round)))
    critical = stats.needed_t(rounds)
    needed = critical + special.stdtrit(rounds - 1, 0.9)
    return math.expm1(float(needed) * spread / math.sqrt(rounds))


class _StatusOnly(Progress):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def status(self, text: str, seconds_left: float | None = None) -> None:
        self._progress.status(text, seconds_left)
