"""Where runs are kept, and the names that they go by."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import time
from pathlib import Path

import platformdirs

from pgweigh.builds import cache_dir
from pgweigh.engine.bundles import SUFFIXES, unpack_bundle
from pgweigh.errors import BadInput

LAST = "last"
_MARKS = ("manifest.json", "bisect.json")
_LONGEST_BUILD_SECONDS = 24 * 3600


def runs_home() -> Path:
    """Not under the current directory, which may be a source tree."""
    own_cache = "PGWEIGH_CACHE" in os.environ
    return (cache_dir() if own_cache else platformdirs.user_data_path("pgweigh")) / "runs"


def new_run_path(subject: str, out: str | os.PathLike[str] | None) -> Path:
    """A run that goes elsewhere gets a link here, so that it is listed too."""
    name = re.sub(r"[^\w.-]+", "-", subject, flags=re.ASCII)
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name[:40]}-{os.getpid()}"
    paths = (runs_home() / (f"{stem}-{n}" if n else stem) for n in itertools.count())
    path = next(path for path in paths if not os.path.lexists(path))
    if out is None:
        return path
    with contextlib.suppress(OSError):  # a home that cannot be written to must not stop the run
        path.parent.mkdir(parents=True, exist_ok=True)
        for link in filter(Path.is_symlink, path.parent.iterdir()):
            if not link.exists() and time.time() - link.lstat().st_mtime > _LONGEST_BUILD_SECONDS:
                link.unlink()
        path.symlink_to(Path(out).absolute())
    return Path(out).absolute()


def _mark(path: Path) -> Path | None:
    return next(filter(os.path.isfile, (path / name for name in _MARKS)), None)


def earlier_runs() -> list[Path]:
    """The newest first."""
    marks = filter(None, map(_mark, sorted(runs_home().glob("*"))))
    newest = {mark.resolve(): mark for mark in marks}.values()
    return [mark.parent for mark in sorted(newest, key=lambda m: -m.stat().st_mtime_ns)]


def is_bundle(given: Path) -> bool:
    return given.name.endswith(SUFFIXES) and os.path.isfile(given)  # noqa: PTH113


def find_run(given: Path) -> Path | None:
    """The directory that a path, a listed name, `last` or a bundle stands for."""
    if is_bundle(given):
        return unpack_bundle(given)
    if os.path.lexists(given):
        is_study = os.path.exists(given / "study.toml")  # noqa: PTH110
        return given if _mark(given) and not is_study else None
    if str(given) == LAST:
        if not (runs := earlier_runs()):
            raise BadInput("there is no earlier run", f"They are kept in {runs_home()}.")
        return runs[0].resolve()
    listed = runs_home() / given
    return listed.resolve() if len(given.parts) == 1 and _mark(listed) else None
