"""The process of one job. It is trusted, and reads the user's files; the sandbox is its child."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from pgweigh.builds import CompileFailed
from pgweigh.builds.plan import BuildPlan, load_source, pinned_sources
from pgweigh.engine.opening import plan_run
from pgweigh.engine.progress import Progress
from pgweigh.errors import PgweighError, RunFailed
from pgweigh.results import RunDirectory
from pgweigh.reviewing import start_review
from pgweigh.reviewing.baseline import open_baseline, prepared_baseline, try_baseline
from pgweigh.series.workers import messages, run_files
from pgweigh.series.workers.handover import Handover, handing_over
from pgweigh.series.workers.jobs import Job
from pgweigh.series.workers.sandbox_review import review_in_sandbox


def _carry_out(job: Job, final: Path, folder: Path, relay: messages.Relay) -> None:
    """`final` is where the run directory will be moved to."""
    if (first := job.study.builds[0]).asks_to_compile:
        with _getting_the_baseline(relay):
            pinned_sources[first.source] = load_source(first.source, relay.say)
    relay.tell("stage", "reading")
    with contextlib.ExitStack() as stack:
        handover = stack.enter_context(handing_over(job, relay, pin=True))
        if handover.finish_if_no_code():
            return
        relay.tell("stage", "starting")
        plans = plan_run(job.study, Progress(), measuring=True)
        with _getting_the_baseline(relay):
            stack.enter_context(open_baseline(plans[0], relay))
        # In a history, each baseline was counted as the commit before it.
        if job.sandboxed or (job.study.options.max_time and not job.scope.keeps_moves):
            needs = stack.enter_context(prepared_baseline(handover.study, plans[0], relay))
        if job.sandboxed:
            files = review_in_sandbox(handover, plans, needs, folder, relay)
        else:
            files = _review_here(handover, plans[0], folder / "run", relay)
        handover.adopt(files, plans, final)


def _review_here(
    handover: Handover, baseline: BuildPlan, path: Path, relay: messages.Relay
) -> run_files.Files:
    relay.run = path
    relay.tell("stage", "building")
    try:
        start_review(handover.study, path, relay, scope=handover.job.scope)
    except PgweighError:
        if not RunDirectory.exists(path):
            relay.tell("stage", "preparing its baseline")
            try_baseline(handover.study, baseline, relay)
            relay.tell("stage", "building")
        raise
    return run_files.read(path)


@contextlib.contextmanager
def _getting_the_baseline(relay: messages.Relay) -> Iterator[None]:
    relay.tell("stage", "preparing its baseline")
    try:
        yield
    except RunFailed as error:
        if not isinstance(error, CompileFailed):  # a download failed, or a compiler was killed
            relay.tell("stage", "starting")
        raise


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with contextlib.suppress(OSError):  # should memory run out, the kernel picks this job
        Path("/proc/self/oom_score_adj").write_text("1000")
    relay = messages.Relay()
    job, final, folder = relay.ask("task")
    try:
        _carry_out(job, final, folder, relay)
    except (PgweighError, OSError) as error:
        shown = error if isinstance(error, PgweighError) else RunFailed(str(error))
        is_machines = isinstance(error, OSError) or isinstance(error.__cause__, OSError)
        relay.tell("failed", "machine" if is_machines else None, *messages.fields_of(shown))
    else:
        relay.tell("done")
    os._exit(0)  # the parent removes its files, and a thread may be stuck


if __name__ == "__main__":
    main()
