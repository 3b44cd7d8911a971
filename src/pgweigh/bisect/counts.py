"""Count the instructions of one step on one commit, once."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pgweigh.builds import CompileFailed
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext, open_run
from pgweigh.engine.planning import plans_for
from pgweigh.engine.policy import NextRound
from pgweigh.engine.progress import Progress
from pgweigh.engine.round import run_round
from pgweigh.errors import PgweighError, RunFailed
from pgweigh.model import RoundSpec
from pgweigh.probes.base import Probe
from pgweigh.probes.instructions import quick_method
from pgweigh.reviewing.no_code import manifest_if_no_code
from pgweigh.schedules import Conditions, choose_plans
from pgweigh.study import BuildSpec, Study, points
from pgweigh.study.kinds import workload_class


@dataclass(frozen=True)
class Count:
    instructions: float = 0.0
    """Of one execution. With an extension on a prebuilt server, perhaps only the extension's."""
    method: str = ""
    seconds: float = 0.0
    """What it took, without compiling and linking."""
    failure: str | None = None
    """Why there is no count."""
    broken: bool = False
    """It does not compile. Any other failure may be the counting's own."""
    borrowed: bool = False
    """It is that of another commit with the same code."""


@dataclass(frozen=True)
class Order:
    study: Study
    """With one build and one point."""
    step: str
    neighbours: Sequence[tuple[BuildSpec, Count]] = ()
    seconds: float | None = None
    """A build that runs alone has no other to show that its step will never end."""


def count(order: Order, progress: Progress) -> Count:
    study = order.study
    try:
        for build, known in order.neighbours:
            pair = study.model_copy(update={"builds": (build, *study.builds)})
            if manifest_if_no_code(pair, "", Progress()):
                return replace(known, borrowed=True)
        with open_run(_without_metrics(study), progress) as run:
            progress.status(f"counting {run.builds[0].name}")
            return _count(run, order)
    except PgweighError as error:
        return Count(failure=str(error).splitlines()[0], broken=isinstance(error, CompileFailed))


def _without_metrics(study: Study) -> Study:
    """The user's own `instructions` would bring a second probe."""
    workloads = {name: w.model_copy(update={"metrics": ()}) for name, w in study.workloads.items()}
    options = study.options.model_copy(update={"metrics": (), "profile": False})
    return study.model_copy(update={"workloads": workloads, "options": options})


def _count(run: RunContext, order: Order) -> Count:
    (point,) = points(run.study)
    context = run.at(point, Deadline())
    if "instructions" not in context.spec.gives:
        raise RunFailed("this kind of workload gives no count")
    if any(group.is_busy for group in context.spec.background):
        raise RunFailed("the work of busy background sessions cannot be told apart")
    method = quick_method()

    def probes() -> list[Probe]:
        return [method.probe(context.sides[0].build, run.workspace)]

    probes()[0].close()  # links the counting build, which no time limit is meant for
    started = time.monotonic()
    workload = workload_class(context.spec.kind)(run.at(point, Deadline(order.seconds)))
    workload.set_up()
    rehearsal = workload.rehearse()
    if rehearsal.failed_steps or order.step not in rehearsal.rows:
        raise RunFailed("the script failed")
    plans, _ = choose_plans(rehearsal.steps, Conditions(builds=1, requested="solo"))
    plans = plans_for(context, plans, NextRound("instructions", [order.step], 0.0))
    spec = RoundSpec(point, 0, "instructions", run.study.options.seed)
    performance = run_round(workload, plans, spec, run.claim.cpu, probes)
    if performance.cut_by:
        raise performance.cut_by
    for sample in performance.runners[0].samples(["instructions"]):
        if sample.step == order.step and not performance.round.failed_steps:
            return Count(sample.value, method.name, time.monotonic() - started)
    raise RunFailed("the step gave no count")
