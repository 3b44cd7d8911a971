"""The study's workloads, as the checks that build on them see them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pgweigh.checks.memory import contents
from pgweigh.cluster import Player, Server
from pgweigh.study import SqlWorkload, input_files
from pgweigh.workloads import KINDS, Occasion, Side, Stage


def workload_key(stage: Stage, side: Side) -> object:
    """Stands for all that decides what the workload leaves in one build's database."""
    study, build = stage.study, side.build
    alone = {stage.point.workload: study.workloads[stage.point.workload]}
    files = input_files(study.model_copy(update={"workloads": alone, "builds": (), "checks": {}}))
    old = getattr(stage, "old", None)
    return (
        (build.info.identity, build.spec.initdb, build.spec.env, side.settings),
        (stage.spec.model_dump(mode="json"), stage.point.params, study.options.seed),
        (contents(files), stage.snapshots.checksums, old and old.info.identity),
    )


@contextmanager
def after_workload(stage: Stage, side: Side) -> Iterator[Server]:
    """A running server on which the workload has run once."""
    if isinstance(stage.spec, SqlWorkload):
        script = stage.load(stage.spec.script)
        with stage.copy_of(stage.set_up(side), side) as server:
            server.start()
            with stage.psql(server, script) as psql:
                Player(psql, script, stage.study.options.seed).advance(len(script.statements))
            yield server
        return
    workload = KINDS[stage.spec.kind](stage)
    workload.set_up()
    rehearsal = workload.rehearse()
    workload.adopt(rehearsal)
    # In a round of counts a turn is one whole run, and leaves no client behind.
    with workload.open(side, Occasion(stage.deadline, "counts")) as session:
        for step in rehearsal.steps:
            session.prepare(step)
            session.before_turn(step)
            session.run(step, 1)
            session.finish(step)
        if session.server.pid is None:
            session.server.start()
        yield session.server
