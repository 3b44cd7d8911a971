"""Counts that are kept in the cache, and hold for every build that executes the same code.

A batch that ran through the same functions, with the same data, catalogs and settings, would do so
again. So a patch, or a base a few commits later, is counted only where it differs.
"""

from __future__ import annotations

import contextlib
import functools
import gzip
import pickle
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pgweigh.builds.cache import Entry, digest, file_digest, note_use
from pgweigh.cases.batch import Batch
from pgweigh.counting.counter import STEADY, Counter
from pgweigh.counting.counts import BatchCounts
from pgweigh.counting.objects import SOURCES

_KEPT = 6
"""For each batch. A count that is used again becomes the newest."""
_NEVER_READ = ("extension", "timezone", "doc", "man", "locale")


def open_folder() -> contextlib.AbstractContextManager[Path]:
    """Another way of counting has another folder."""
    makers = [*SOURCES.glob("*.[ch]"), SOURCES / "counter.py", SOURCES / "counts.py"]
    way = digest([path.read_text() for path in sorted(makers)])
    return Entry(f"counts-{way[:12]}").use_as_folder("counts of cases")


@dataclass
class Store:
    """As one build sees it."""

    folder: Path
    counter: Counter
    checksums: bool

    @functools.cached_property
    def _surroundings(self) -> str:
        counting = self.counter.counting
        build = counting.build
        share = (build.prefix / "share").resolve()
        paths = (p for p in share.rglob("*") if p.relative_to(share).parts[0] not in _NEVER_READ)
        files = sorted((path.name, file_digest(path)) for path in paths if path.is_file())
        settings = {**STEADY, **self.counter.settings}, self.counter.preloads
        client = self.counter.client.info.version
        return digest(
            counting.variables,
            files,
            settings,
            build.spec.initdb,
            build.spec.env,
            self.checksums,
            client,
        )

    @functools.cached_property
    def _extensions(self) -> dict[str, tuple[list[str], set[str]]]:
        """By name, the digests of its scripts, and the words of its control file."""
        found = {}
        for control in self.counter.counting.build.prefix.glob("share/extension/*.control"):
            scripts = [control, *sorted(control.parent.glob(f"{control.stem}--*"))]
            words = set(re.findall(r"[\w-]+", control.read_text(errors="replace")))
            found[control.stem] = list(map(file_digest, scripts)), words
        return found

    def _place(self, batch: Batch) -> Path:
        made = (p.sql for p in batch.parts if "extension" in p.sql[:200].lower())
        named = set(re.findall(r"[\w-]+", " ".join(made))) & self._extensions.keys()
        named = named.union(*(self._extensions[name][1] for name in named))
        scripts = [self._extensions[name][0] for name in sorted(named & self._extensions.keys())]
        return self.folder / digest(batch.key, self._surroundings, scripts)[:24]

    def found(self, batch: Batch) -> dict[Path, bool]:
        """The counts that hold for this build, and whether they tell of its changed functions."""
        functions, found = self.counter.counting.functions.keys(), {}
        for path in self._place(batch).glob("*.counts"):
            with contextlib.suppress(FileNotFoundError), gzip.open(path) as file:
                executed, watched = pickle.load(file)
                if functions >= executed:
                    note_use(path)
                    found[path] = executed.intersection(self.counter.changed) == watched
        return found

    @staticmethod
    def load(path: Path) -> BatchCounts:
        with gzip.open(path) as file:
            pickle.load(file)
            counts: BatchCounts = pickle.load(file)
        return counts

    def keep(self, batch: Batch, counts: BatchCounts) -> Path:
        place, watched = self._place(batch), set(self.counter.changed) & counts.functions
        place.mkdir(exist_ok=True)
        content = pickle.dumps((counts.functions, watched)) + pickle.dumps(counts)
        with tempfile.NamedTemporaryFile(dir=place, delete=False) as file:
            file.write(gzip.compress(content, 1))
        path = place / f"{digest(sorted(counts.functions), sorted(watched))[:16]}.counts"
        Path(file.name).replace(path)
        note_use(path)
        for old in sorted(place.glob("*.counts"), key=lambda p: p.stat().st_mtime)[:-_KEPT]:
            old.unlink(missing_ok=True)
        return path
