"""Instrumented object files, each made once and kept in the cache under its assembly's digest.

Run as a program, it instruments the objects that it is given: Python has no parallel threads.
"""

from __future__ import annotations

import contextlib
import functools
import gzip
import hashlib
import os
import pickle
import platform
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from pgweigh import hardware, process
from pgweigh.builds.cache import Entry, digest, note_use
from pgweigh.builds.kept_assembly import kept_in
from pgweigh.counting.assembly import Unit, instrument
from pgweigh.counting.dialects import DIALECTS
from pgweigh.errors import RunFailed

SOURCES = Path(__file__).parent
_MAKERS = ("assembly.py", "dialects.py", "binary.c", "counting.h")
_VERSION = digest([(SOURCES / name).read_text() for name in _MAKERS])[:12]
"""Changes with the way of counting, so that nothing is mixed with what another way has stored."""
_PER_PROCESS = 12


class CannotCount(RunFailed):
    """This build's code cannot be given counters."""


@dataclass(frozen=True)
class Objects:
    folder: Path

    def instrumented(self, paths: Iterable[Path]) -> dict[Path, Path]:
        """For each object file that holds its assembly, its twin with counters."""
        if platform.machine() not in DIALECTS:
            raise CannotCount(f"pgweigh cannot count instructions on {platform.machine()}")
        twins = {path: self.folder / f"{key}.o" for path in paths if (key := assembly_digest(path))}
        missing = sorted({twin: path for path, twin in twins.items() if not twin.exists()}.items())
        workers = min(hardware.usable_cpus(), -(-len(missing) // _PER_PROCESS))

        def work(number: int) -> None:
            own = [each for pair in missing[number::workers] for each in pair]
            finished = process.run([sys.executable, "-Pm", __name__, *own], check=False)
            if finished.status:
                raise CannotCount("the counting build does not assemble", finished.errors[-600:])

        with ThreadPoolExecutor(workers or 1) as pool:
            list(pool.map(work, range(workers)))
        for twin in twins.values():
            note_use(twin)
            note_use(twin.with_suffix(".unit"))
        return twins

    @staticmethod
    def unit(twin: Path, *, with_lines: bool = False) -> Unit:
        with twin.with_suffix(".unit").open("rb") as file:
            unit: Unit = pickle.load(file)
            return replace(unit, lines=pickle.load(file)) if with_lines else unit


@contextlib.contextmanager
def open_objects() -> Iterator[Objects]:
    with Entry(f"counting-{_VERSION}").use_as_folder("objects with counters") as folder:
        yield Objects(folder)


@functools.lru_cache(20_000)
def assembly_digest(path: Path) -> str | None:
    """An object file of a finished build never changes."""
    kept = path.exists() and kept_in(path)
    return hashlib.sha256(kept).hexdigest()[:24] if kept else None


def _make(twin: Path, path: Path) -> None:
    text = gzip.decompress(kept_in(path) or b"").decode("latin-1")
    text, unit = instrument(text, DIALECTS[platform.machine()])
    draft = twin.with_suffix(f".{os.getpid()}")
    draft.write_bytes(pickle.dumps(replace(unit, lines={})) + pickle.dumps(unit.lines))
    draft.replace(twin.with_suffix(".unit"))
    if subprocess.run(["as", "-o", draft], input=text.encode("latin-1"), check=False).returncode:
        sys.exit(f"That was in {path.name}.")
    draft.replace(twin)


if __name__ == "__main__":
    for made, given in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        _make(Path(made), Path(given))
