"""The batches that a review counts."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pgweigh.builds import Build, parts
from pgweigh.builds.source_tree import SourceTree, file_id
from pgweigh.cases import catalog, tree_tests
from pgweigh.cases.batch import Batch, Part
from pgweigh.cases.statements import setting_of
from pgweigh.cases.suite import SETTINGS, script_batch
from pgweigh.cluster import Psql, Server
from pgweigh.cluster.psql import encode, quote_name
from pgweigh.deadline import Deadline
from pgweigh.engine.context import RunContext
from pgweigh.errors import RunFailed
from pgweigh.search.text import statements_in

_CATALOG_BATCHES = 6


def is_extension_review(run: RunContext, build: Build) -> bool:
    """Whether nothing but its own extensions sets this build apart from the baseline."""
    servers = {b.info.server_identity or b.info.identity for b in (run.builds[0], build)}
    return len(servers) == 1 and bool(build.extensions) and bool(run.builds[0].extensions)


def batches_for(run: RunContext, number: int, suite: Sequence[Batch]) -> list[Batch]:
    """For the build at this position. With --only, there are just the suite and --with."""
    options, build = run.study.options, run.builds[number]
    batches = [script_batch(path) for path in options.scripts]
    if options.topics or not is_extension_review(run, build):
        batches += suite
    if not options.topics:
        batches += [*_of_extensions(run, build), *_of_the_tree(run, number)]
    given = {*options.settings, *(name for each in run.builds for name in each.spec.settings)}
    return [each for batch in batches if (each := _without_settings(batch, given)).size]


def _of_the_tree(run: RunContext, number: int) -> Iterator[Batch]:
    """Between releases, most tests would only show that the older one lacks a feature."""
    before, after, build = run.plans[0].compiled, run.plans[number].compiled, run.builds[number]
    if is_extension_review(run, build) or not (before and after):
        return
    if not parts.differ_by_a_patch(before.source, after.source):
        return
    changed = {path for path, _ in before.source.files.items() ^ after.source.files.items()}
    yield from tree_tests.core_batches(after.source, changed)
    yield from tree_tests.module_batches(after.source, changed)
    change = run.code.changes.get(build.name)
    edited = change.functions if change else ()
    functions = _functions(run, build, ())
    steady = [each for each in functions if each.volatility != "v"]
    for share in range(_CATALOG_BATCHES):
        own = (f for f in steady if zlib.crc32(f.name.encode()) % _CATALOG_BATCHES == share)
        yield Batch("catalog", tuple(catalog.calls(own, {})), SETTINGS)
    volatile = (each for each in functions if each.volatility == "v" and each.symbol in edited)
    yield Batch("catalog", tuple(catalog.conversions()), SETTINGS)
    yield Batch("catalog", tuple(catalog.calls(volatile, {})), SETTINGS)
    for home in {"/".join(path.split("/")[:2]) for path in changed if path.startswith("contrib/")}:
        own_files = [path for path in after.source.files if path.startswith(f"{home}/")]
        names = [Path(path).stem for path in own_files if path.endswith(".control")]
        tests = after.source.contents(path for path in own_files if "/sql/" in path)
        yield _calls_of(run, build, names, [text.decode(errors="replace") for _, text in tests])


def _of_extensions(run: RunContext, build: Build) -> Iterator[Batch]:
    earlier = {
        item for folder in run.builds[0].added_sources for item in _tree(folder).files.items()
    }
    texts = []
    for folder, extension in zip(build.added_sources, build.spec.extensions, strict=True):
        tree = _tree(folder)
        changed = {path for path, _ in tree.files.items() - earlier}
        batch = tree_tests.batch_of_module(f"tests of {extension.path.name}", tree, "", changed)
        texts += [part.sql for part in batch.parts]
        creates = not any(re.match(r"(?i)create\s+extension", text) for text in texts)
        yield replace(
            batch, parts=(*map(Part, _creating(build.extensions) * creates), *batch.parts)
        )
    if build.extensions:
        yield _calls_of(run, build, build.extensions, texts)


def _tree(folder: Path) -> SourceTree:
    paths = (
        path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".o", ".so")
    )
    held = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
    return SourceTree(
        {p: file_id(text) for p, text in held.items()}, lambda _: (), folder.name, held
    )


def _creating(extensions: Collection[str]) -> list[str]:
    return [f"create extension if not exists {quote_name(name)} cascade;" for name in extensions]


def _calls_of(
    run: RunContext, build: Build, extensions: Collection[str], tests: Sequence[str]
) -> Batch:
    """Many extensions leave all their functions volatile, so those are called too."""
    setup, values = _creating(extensions), catalog.literals_in(tests)
    own = (each for each in _functions(run, build, setup) if each.is_extensions == "t")
    cases = (*catalog.calls(own, values), *catalog.conversions(values))
    return Batch(f"functions of {', '.join(extensions)}", (*map(Part, setup), *cases), SETTINGS)


def _functions(run: RunContext, build: Build, setup: Sequence[str]) -> list[catalog.Function]:
    settings = {"fsync": "off", **run.study.options.settings, **build.spec.settings}
    with (
        run.snapshots.copy(run.snapshots.initial(build), Deadline(), recycle=True) as datadir,
        Server(build, datadir, run.workspace, settings, Deadline()) as server,
    ):
        server.start()
        with Psql(run.client, server) as psql:
            psql.send([encode(f"{each}\n") for each in setup], "the creation of extensions")
            try:
                return [catalog.Function(*row) for row in psql.ask(catalog.FUNCTIONS)]
            except RunFailed:  # before 11; or a crash, which counting will report
                return []


def _without_settings(batch: Batch, names: Collection[str]) -> Batch:
    """Less the parts whose own SET would hide a setting that the user has given."""

    def hides(sql: str) -> bool:
        named = any(name in sql.lower() for name in names)
        return named and any(setting_of(each) in names for each in statements_in(sql))

    if not names:
        return batch
    parts = tuple(part for part in batch.parts if not hides(part.sql))
    return replace(batch, parts=parts, common=tuple(s for s in batch.common if not hides(s)))
