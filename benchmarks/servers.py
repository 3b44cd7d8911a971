"""How much of a round's noise lasts for a server's life, and whether its addresses cause that."""

import math
from collections import defaultdict
from unittest import mock

import numpy as np
import subjects

from pgweigh.cluster import Server
from pgweigh.engine.runner import Runner

_SUBJECT = subjects.Subject(
    "cpu", subjects.repeated("PERFORM sum(g % 7) FROM generate_series(1, 3000) g")
)


def _halves(directory, launcher, rounds):
    """For each round, the log ratios of the first and the second half of its turns."""
    turns, launch, finish = defaultdict(list), Server.launch, Runner.finish

    def launched(server, *arguments):
        server.launcher = launcher
        launch(server, *arguments)

    def finished(runner):
        readings = ((r, turn.work) for turn in runner._turns for r in turn.readings)
        own = [reading.value / work.executions for reading, work in readings]
        turns[runner.name].append([half.mean() for half in np.array_split(own, 2)])
        finish(runner)

    with (
        mock.patch.object(Server, "launch", launched),
        mock.patch.object(Runner, "finish", finished),
        mock.patch("pgweigh.engine.policy._FIXED_ROUND_SECONDS", 0.8),
    ):
        _SUBJECT.weigh(directory, 0, rounds=rounds)
    return np.log(np.divide(turns["planted"], turns["base"]))


def servers(directory, size):
    launchers, found = {"random": (), "fixed": ("setarch", "-R")}, defaultdict(list)
    for name in [*launchers] * 4 * size.trials:
        found[name].extend(_halves(directory, launchers[name], 12))
    for name, halves in found.items():
        lasting = math.sqrt(max(0, np.cov(np.transpose(halves))[0, 1]))
        whole = np.mean(halves, axis=1).std()
        print(f"With {name} addresses, {len(halves)} rounds deviate by {whole:.2%}; ", end="")
        print(f"their two halves share {lasting:.2%}")
