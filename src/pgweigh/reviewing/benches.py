"""Makes a review's builds ready to count."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from pgweigh.builds import Build
from pgweigh.builds.preloading import to_preload
from pgweigh.counting.build import CountingBuild, counting_build
from pgweigh.counting.counter import Counter
from pgweigh.counting.module import compile_module
from pgweigh.counting.objects import CannotCount
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.model import Note
from pgweigh.reviewing.bench import Bench
from pgweigh.search.contrast import Yardstick
from pgweigh.together import together


def benches(run: RunContext, note: Callable[[Note], None]) -> Iterator[Bench]:
    """One for each build but the baseline. What one build cannot count, none does."""
    scratch, baseline = run.workspace.path, run.builds[0]
    run.progress.status("making the counting builds")
    plain = [CountingBuild(build, {}, "", {}) for build in run.builds]
    counting, modules = plain, None
    try:
        calls = [functools.partial(compile_module, build, scratch) for build in run.builds]
        modules = together(calls, Deadline())
        counting = [counting_build(build, scratch) for build in run.builds]
    except CannotCount as error:
        what = "Instructions were" if modules else "Instructions, memory, WAL and plans were"
        note(Note(f"{what} not counted, since {error.message}."))
        run.progress.say(f"{error.message}\n{error.detail or ''}".strip())
    if len({each.is_whole for each in counting}) > 1:
        counting = plain

    def counter(number: int, build: Build) -> Counter:
        change = run.code.changes.get(build.name)
        own = run.builds[number]
        return Counter(
            counting[number],
            modules[number] if modules else None,
            run.client,
            run.workspace,
            run.snapshots.initial(own),
            functools.partial(run.snapshots.copy, deadline=Deadline(), recycle=True),
            {**run.study.options.settings, **own.spec.settings},
            to_preload(own, (), run.point_contexts.by_hand),
            change.fingerprints if change else (),
        )

    yardstick = Yardstick(run.study.options.threshold or 0, by_cpu=not counting[0].is_whole)
    for number, build in enumerate(run.builds):
        if build is not baseline:
            yield Bench(
                counter(0, build),
                counter(number, build),
                yardstick,
                run.code.changes.get(build.name),
            )
