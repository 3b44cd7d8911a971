"""Makes a baseline ready for many reviews, by compiling it and counting it against itself."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds import BuildPlan, open_builds, prebuilt
from pgweigh.builds.cache import (
    Entry,
    cache_dir,
    digest,
    file_digest,
    lock,
    note_use,
    read_record,
    recording_uses,
    write_record,
)
from pgweigh.cases.suite import load_suite
from pgweigh.cluster import Workspace
from pgweigh.counting.store import open_folder
from pgweigh.deadline import Deadline
from pgweigh.engine.context import open_run
from pgweigh.engine.opening import CLIENT_RELEASE
from pgweigh.engine.progress import Progress
from pgweigh.errors import PgweighError
from pgweigh.reviewing.benches import benches
from pgweigh.reviewing.planning import plan_corpus
from pgweigh.reviewing.sources import batches_for
from pgweigh.reviewing.sweep import sweep
from pgweigh.study import Study, input_files

_NEVER_CHANGED = ("build", "release", "assembler")


@dataclass(frozen=True)
class Needs:
    """What a review takes from the cache for its baseline, besides a work tree."""

    entries: list[Entry]
    files: list[Path]
    """Stored counts, instrumented objects and split tests."""


@contextlib.contextmanager
def prepared_baseline(study: Study, plan: BuildPlan, progress: Progress) -> Iterator[Needs]:
    """The work is done once. Its entries are kept from being pruned."""
    alone = _against_itself(study, plan)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(
            Entry("baselines-prepared").use_as_folder("prepared baselines")
        )
        memo, cache = folder / _key(alone, plan), cache_dir()
        paths = [cache / name for name in (read_record(memo) or {}).get("paths", ())]
        if not paths or not all(map(Path.exists, paths)):
            progress.say(
                f"Preparing the baseline {plan.spec.name}, once for all that start from it"
            )
            with recording_uses() as used:
                _count(alone, progress)
            paths = sorted(path for path in used if path.exists())
            write_record(memo, {"paths": [str(path.relative_to(cache)) for path in paths]})
        entries = [Entry(p.name) for p in paths if p.parent == cache / "entries"]
        files = [path for path in paths if path.parent != cache / "entries"]
        for entry in entries:
            stack.enter_context(lock(f"{entry.name}.use", shared=True))
        for path in (memo, *files, *(entry.record_file for entry in entries)):
            note_use(path)
        yield Needs([e for e in entries if e.name.startswith(_NEVER_CHANGED)], files)


@contextlib.contextmanager
def open_baseline(plan: BuildPlan, progress: Progress) -> Iterator[None]:
    """Only compile it, but for its extensions, and keep it from being pruned."""
    bare = BuildPlan(plan.spec.model_copy(update={"extensions": ()}), plan.version, plan.compiled)
    with (
        Workspace() as workspace,
        open_builds([bare], workspace.path, progress.say, progress.status),
    ):
        yield


def try_baseline(study: Study, plan: BuildPlan, progress: Progress) -> None:
    """Raises if its extensions do not compile, or its server does not start."""
    with open_run(_against_itself(study, plan), progress):
        pass


def _against_itself(study: Study, plan: BuildPlan) -> Study:
    """The plan has the optional parts that the other build called for."""
    own = study.builds[0]
    options = plan.spec.build_options
    # A release is compiled if the other build is.
    cflags = own.cflags or ("-O2" if plan.compiled and not own.asks_to_compile else None)
    first = own.model_copy(update={"build_options": options, "cflags": cflags})
    builds = first, first.model_copy(update={"name": f"{first.name} again"})
    return study.model_copy(update={"builds": builds, "checks": {}})


def _key(study: Study, plan: BuildPlan) -> str:
    build, options = study.builds[0], study.options
    files = (file for file in input_files(study) if file not in options.setup and file.is_file())
    code = (path for path in Path(__file__).parents[1].rglob("*.*") if path.suffix != ".pyc")
    client = None
    with contextlib.suppress(PgweighError):
        client = prebuilt.resolve(CLIENT_RELEASE)
    return digest(
        [plan.identity, plan.version, client, bool(options.setup)],
        build.model_dump(mode="json", include={"settings", "initdb", "env", "extensions"}),
        options.model_dump(mode="json", include={"settings", "topics", "seed"}),
        list(map(file_digest, files)),
        sorted((path.name, path.stat().st_mtime) for path in code),
    )[:24]


def _count(study: Study, progress: Progress) -> None:
    with open_run(study, progress) as run:
        for bench in benches(run, lambda _: None):
            batches = batches_for(run, 1, load_suite(study.options.topics))
            if not bench.yardstick.by_cpu:  # or nothing would be stored
                with open_folder() as folder:
                    sweep(bench, batches, (folder, run.snapshots.checksums), Deadline(), progress)
            if not study.options.setup:
                unused = run.workspace.new_path("statistics")
                plan_corpus(run, bench, (), unused, Deadline(), lambda _: None)
