"""Furnishes a sandbox with what one review needs, at the paths that they have outside."""

from __future__ import annotations

import contextlib
import dataclasses
import multiprocessing
import os
import select
import shutil
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pgweigh import process
from pgweigh.builds import BuildPlan
from pgweigh.builds.cache import RECORD, cache_dir, make_directory, read_record, write_record
from pgweigh.builds.compiling import compiled_tree
from pgweigh.builds.extensions import export
from pgweigh.builds.source_tree import SourceTree
from pgweigh.cluster import Workspace, procfs
from pgweigh.engine.cpus import claim_cpu
from pgweigh.errors import RunFailed
from pgweigh.reviewing.baseline import Needs
from pgweigh.series.workers import messages, run_files
from pgweigh.series.workers.handover import Handover
from pgweigh.series.workers.sandbox import give_away, python_in_sandbox
from pgweigh.study import Source, Study, input_files
from pgweigh.study.build_model import Extension
from pgweigh.study.model import rewritten

_RUN = Path("/pgweigh-run")
_EXTENSIONS = Path("/pgweigh-extensions")
_MOST_TALK = 16 << 20
"""Characters of progress, which may go into a log."""


def review_in_sandbox(
    handover: Handover, plans: Sequence[BuildPlan], needs: Needs, own: Path, relay: messages.Relay
) -> run_files.Files:
    """`own` is a folder on the cache's disk."""
    root = make_directory(own / "root")
    sources = {plan.spec.source: plan.compiled.base for plan in plans if plan.compiled}
    with contextlib.ExitStack() as stack:
        study = _copy_inputs(handover.study, root)
        scratch = stack.enter_context(Workspace()).client_directory("sandbox")
        env = {"PGWEIGH_CACHE": str(cache_dir()), "PGWEIGH_CACHE_SIZE": "1000000GB"}
        arguments = ["-m", "pgweigh.series.workers.sandbox_inside"]
        argv = python_in_sandbox(arguments, root, scratch, list(_show_builds(needs, root)), env)
        line, theirs = map(stack.enter_context, multiprocessing.Pipe())
        with (own / "log").open("ab") as log, theirs:
            child = process.spawn(argv, stdin=theirs.fileno(), stdout=log)
        stack.callback(process.kill, child)
        _copy_cache(needs, plans[0], root, relay)  # while its Python starts
        give_away(root)
        relay.tell("stage", "starting")
        if messages.receive(line) != ["task"]:
            raise RunFailed("the sandbox did not start", process.tail_of_file(own / "log"))
        stack.enter_context(_ended_at_exit(child))
        # The sandbox cannot see other runs' claims, nor they its own.
        claim = stack.enter_context(claim_cpu())
        outlines = [
            (source, dataclasses.replace(tree, fetch=_nothing, repository=None))
            for source, tree in sources.items()
        ]
        relay.tell("stage", "building")
        line.send((study, handover.job.scope, outlines, claim, _RUN))
        if not _serve(line, list(sources.values()), relay):
            detail = messages.printable(process.tail_of_file(own / "log"))
            raise RunFailed(f"the review of {handover.job.name} crashed", detail or None)
    return run_files.read(_within(root, _RUN))


@contextlib.contextmanager
def _ended_at_exit(bwrap: process.Process) -> Iterator[None]:
    """The first process of a namespace ends only after all others have."""
    first = os.pidfd_open(procfs.children(bwrap.pid)[0])
    try:
        yield
    finally:
        process.kill(bwrap)
        select.select([first], [], [])
        os.close(first)


def _serve(line: Connection, sources: list[SourceTree], relay: messages.Relay) -> bool:
    """Whether the review came to its end. It gets the files of its sources, but no repository."""
    talk = 0
    while message := messages.receive(line):
        match message:
            case ["read", int(number), list(paths)] if 0 <= number < len(sources):
                if not set(map(str, paths)) <= sources[number].files.keys():
                    break
                contents = dict(sources[number].contents(set(paths)))
                with contextlib.suppress(OSError):
                    line.send([contents[path] for path in paths])
            case ["stage", "measuring"]:
                relay.tell(*message)
            case ["failed", *fields]:
                error = messages.error_of(fields)
                if error.hint and str(cache_dir()) in error.hint:
                    error.hint = None  # it names a log that goes with the sandbox
                raise error
            case ["done"]:
                return True
            case _:
                if (talk := talk + len(str(message))) < _MOST_TALK:
                    messages.pass_on(message, relay)
    return False


def _nothing(_: object) -> list[bytes]:
    return []


def _within(root: Path, path: Path) -> Path:
    return root / os.path.normpath(path).lstrip("/")


def _copy(file: Path, root: Path) -> None:
    make_directory(_within(root, file).parent)
    shutil.copy(file, _within(root, file))


def _copy_inputs(study: Study, root: Path) -> Study:
    for file in filter(Path.is_file, input_files(study)):
        _copy(file, root)
    make_directory(_within(root, study.directory))

    def placed(value: Any) -> Any:
        if isinstance(value, Extension) and value.commit:
            path = _EXTENSIONS / value.commit / value.path.name
            export(value, make_directory(_within(root, path)))
            return Extension(name=value.name, path=path)
        if isinstance(value, Path):
            return Path(os.path.normpath(value))
        return value if isinstance(value, Source) else None

    moved: Study = rewritten(study, placed)
    return moved


def _show_builds(needs: Needs, root: Path) -> Iterator[Path]:
    """What is to be bound. An entry's record is a copy, since each use of it is noted there."""
    for entry in needs.entries:
        _copy(entry.path / RECORD, root)
        yield from (path for path in entry.path.iterdir() if path.name != RECORD)


def _copy_cache(needs: Needs, baseline: BuildPlan, root: Path, relay: messages.Relay) -> None:
    cache = cache_dir()
    private = make_directory(_within(root, cache))
    for memo in cache.glob("newest/*.json"):  # or it would look for a newer release
        target = make_directory(private / "newest") / memo.name
        write_record(target, {**(read_record(memo) or {}), "time": time.time()})
    names = {str(path.relative_to(cache)) for path in needs.files}
    names |= {str(Path(*Path(name).parts[:2], RECORD)) for name in names}
    copy = ["cp", "-a", "--reflink=auto", "--parents", "-t", str(private), "--"]
    # A file that has been pruned meanwhile is made again inside.
    feed = "\0".join(sorted(names)).encode()
    process.run(["xargs", "-0r", *copy], cwd=cache, feed=feed, check=False)
    if compiled := baseline.compiled:
        name = baseline.spec.name
        with compiled_tree(compiled.source, compiled.recipe, name, relay.say, relay.status) as made:
            process.run([*copy, made.tree.entry.path.relative_to(cache)], cwd=cache)
