"""The functions and lines in which two builds differ, and the blocks that tell if they ran."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pgweigh.builds import Build, BuildPlan, parts
from pgweigh.builds.link_kit import links_of, objects_of
from pgweigh.counting.assembly import Unit
from pgweigh.counting.counts import Block
from pgweigh.counting.edits import Edits, find_edits
from pgweigh.counting.objects import CannotCount, assembly_digest, open_objects

_CODE = (".c", ".h", ".cc", ".cpp", ".hpp", ".y", ".l")


@dataclass
class Change:
    edits: Edits
    sites: dict[str, set[Block]] = field(default_factory=lambda: defaultdict(set))
    """By changed function, blocks of which one runs whenever it does."""
    lines: dict[tuple[str, int], set[Block]] = field(default_factory=lambda: defaultdict(set))
    """The same for each changed line that has code."""
    fingerprints: set[int] = field(default_factory=set)
    """Of all the functions that only one of the builds has."""
    removed: set[Block] = field(default_factory=set)
    """The baseline's blocks of the lines that the later build lacks."""
    objects: set[Path] = field(default_factory=set)
    """The later build's object files that hold them."""

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(sorted(self.sites))

    @property
    def edited(self) -> set[Block]:
        """Both builds' blocks of the very lines that differ."""
        return self.removed.union(*self.lines.values())

    def functions_in(self, executed: Collection[Block]) -> tuple[str, ...]:
        return tuple(name for name in self.functions if not self.sites[name].isdisjoint(executed))


def function_of(symbol: str) -> str:
    return symbol.partition(".")[0]


def source_path(file: str) -> str:
    """As much of a path in the source as the compiler's name for the file tells."""
    return re.sub(r"^(\.\.?/)*(source/)?", "", os.path.normpath(file))


def find_change(before: tuple[BuildPlan, Build], after: tuple[BuildPlan, Build]) -> Change | None:
    """None unless both were compiled alike, from sources that differ by no more than a patch."""
    (old_plan, old), (new_plan, new) = before, after
    versions = list(_extension_versions(old, new))
    if old_plan.compiled and new_plan.compiled:
        sources = old_plan.compiled.source, new_plan.compiled.source
        alike = old_plan.compiled.recipe.key == new_plan.compiled.recipe.key
        if not (alike and old.link_kit and new.link_kit and parts.differ_by_a_patch(*sources)):
            return None
        versions += parts.versions(*sources)
    elif len({each.info.server_identity or each.info.identity for each in (old, new)}) > 1:
        return None
    earlier, later = (
        {assembly_digest(path): path for path in objects_of(links_of(b).values())}
        for b in (old, new)
    )
    if None in later:
        return None
    try:
        with open_objects() as objects:
            gone = objects.instrumented(earlier[key] for key in earlier.keys() - later.keys())
            come = objects.instrumented(later[key] for key in later.keys() - earlier.keys())
            known = {f.fingerprint for twin in gone.values() for f in objects.unit(twin).functions}
            change = Change(find_edits(versions), fingerprints=set(known))
            for path, twin in come.items():
                _add(change, path, objects.unit(twin, with_lines=True), known)
            revert = Change(find_edits((path, after, before) for path, before, after in versions))
            for path, twin in gone.items() if revert.edits.lines else ():
                _add(revert, path, objects.unit(twin, with_lines=True), known - change.fingerprints)
            change.removed = revert.edited
            is_code = any(objects.unit(twin).functions for twin in come.values())
    except CannotCount:
        return None
    # Under link-time optimisation, objects hold no machine code.
    return None if change.edits.functions and come and not is_code else change


def _extension_versions(old: Build, new: Build) -> Iterator[tuple[str, str, str]]:
    before, after = (
        {
            str(path.relative_to(source)): path.read_text(errors="replace")
            for source in build.added_sources
            for path in source.rglob("*")
            if path.suffix in _CODE and path.is_file()
        }
        for build in (old, new)
    )
    return ((p, before.get(p, ""), text) for p, text in after.items() if before.get(p) != text)


def _add(change: Change, path: Path, unit: Unit, known: set[int]) -> None:
    edits, own = change.edits, {each.fingerprint for each in unit.functions}
    change.fingerprints.difference_update(own & known)
    change.fingerprints.update(own - known)
    if not own - known:
        return
    change.objects.add(path)
    hosts = set()
    for file, lines in unit.lines.items():
        for name, (source, span) in edits.functions.items():
            if not f"/{source}".endswith(f"/{source_path(file)}"):
                continue
            for line in (line for line in span if line in lines):
                blocks = {(unit.functions[n].fingerprint, block) for n, block in lines[line]}
                if blocks := {block for block in blocks if block[0] not in known}:
                    change.sites[name] |= blocks
                    if (source, line) in edits.lines:
                        change.lines[source, line] |= blocks
                    if source.endswith(".c"):
                        hosts |= {block[0] for block in blocks} if edits.elsewhere else own
    # A function that differs only since it inlines or calls an edited one is not listed.
    for function in unit.functions:
        name, fingerprint = function_of(function.symbol), function.fingerprint
        if fingerprint not in known and (name in edits.functions or fingerprint not in hosts):
            change.sites[name].add((fingerprint, 0))
