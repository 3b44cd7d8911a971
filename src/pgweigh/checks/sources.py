"""Which C files differ between two builds, whether by a patch, a branch or an edit."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from pgweigh.builds import Tree
from pgweigh.checks.bench import Bench, Subject
from pgweigh.checks.memory import remembered

GENERATED = "(generated)/"
"""Starts the name of a file in the build directory."""


def name_of(tree: Tree, path: str | Path) -> str:
    """The same for a file in any tree. `path` may be relative to the build directory."""
    whole = os.path.normpath(os.path.join(tree.build_dir, path))  # noqa: PTH118 (called a lot)
    for top, prefix in ((tree.source, ""), (tree.build_dir, GENERATED)):
        if whole.startswith(f"{top}/"):
            return prefix + whole.removeprefix(f"{top}/")
    return whole


def c_files(tree: Tree, suffixes: tuple[str, ...] = (".c", ".h")) -> Iterator[Path]:
    for top in (tree.source, tree.build_dir):
        for part in ("src", "contrib"):
            for directory, _, names in os.walk(top / part):
                paths = (Path(directory, name) for name in names if name.endswith(suffixes))
                yield from filter(Path.is_file, paths)


def changed_files(bench: Bench, subject: Subject) -> set[str]:
    """The files that are new or differ, with those that a grammar or a catalog generates."""
    bench.require_baseline(subject)
    before, after = (_digests(bench, each) for each in (bench.baseline, subject))
    return {name for name, digest in after.items() if before.get(name) != digest}


def _digests(bench: Bench, subject: Subject) -> dict[str, str]:
    def observe() -> dict[str, str]:
        tree = bench.tree(subject)
        place = os.fsencode(os.path.commonpath([tree.source, tree.build_dir]))
        return {
            name_of(tree, path): hashlib.sha256(path.read_bytes().replace(place, b"")).hexdigest()[
                :16
            ]
            for path in c_files(tree)
        }

    return remembered(dict[str, str], ("sources", subject.twin_key), observe)
