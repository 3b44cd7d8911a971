"""When the disk of the clusters fills, say so, and not that a build or a script has failed."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from pgweigh.errors import OutOfTime, PgweighError, RunFailed

_NO_ROOM = re.compile(r".*(?:No space left on device|Disk quota exceeded).*")
_NEARLY_FULL_BYTES = 1 << 20


class ScratchFull(RunFailed):
    pass


@contextlib.contextmanager
def blaming_full_disk(workspace: Path) -> Iterator[None]:
    try:
        yield
    except (PgweighError, OSError) as error:
        raise_if_disk_is_full(error, workspace)
        raise


def raise_if_disk_is_full(error: BaseException | None, workspace: Path) -> None:
    if not isinstance(error, PgweighError | OSError) or isinstance(error, ScratchFull | OutOfTime):
        return
    # What failed may have removed its files by now. A full disk may also have cut off the log.
    ours = re.compile(rf'{re.escape(workspace.name)}|"(?:base|global|pg_\w+)/|^\S*pg_restore: ')
    lines = [line.removeprefix("detail: ").strip() for line in _NO_ROOM.findall(str(error))]
    full = shutil.disk_usage(workspace).free < _NEARLY_FULL_BYTES
    if full or any(map(ours.search, lines)):
        raise ScratchFull(
            "the disk for temporary clusters is full",
            detail=lines[0] if lines else str(error),
            hint="Make room there, or set PGWEIGH_SCRATCH to a larger disk.",
            where=str(workspace.parent),
        ) from None
